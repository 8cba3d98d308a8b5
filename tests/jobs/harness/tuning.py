"""What the tests of weft-tune and of files of settings share."""

import re

BAD = {"envelope_size": 256, "envelope_count": 16, "eager_limit": 128, "tcp_threshold": "1024m",
       "pin_threshold": 0}

# Answers as a trial does (tools/tune/measure.h), but starts no job, so that the outcome of a search
# is certain. More envelopes are quicker, and envelope_size=4k fails.
_MODEL = r"""#!/bin/sh
echo "$*" >>"$0.log"
say() { printf 'weft-tune-trial: %s\n' "$@"; }
case "$* " in
*" check ") say "setting envelope_size 512" "setting envelope_count 16" carried \
    "setting eager_limit 4096" "setting tcp_threshold 0" "setting pin_threshold 1m" \
    "setting if_include 'r0, 10.1.0.0/24' # quick" "setting report 1" "setting wait spin" \
    "setting backends auto # for now" ;;
*" envelope_size=4k "* | *" envelope_size=4096 "*) echo "no such luck"; exit 3 ;;
esac
case "$* " in
*" envelope_count=4096 "*) time=1000 ;;
*" envelope_count=1024 "*) time=2000 ;;
*) time=4000 ;;
esac
echo '[1,0]<stdout>:weft-tun[1,0]<stdout>:e-trial: hosts a b' # as --tag-output may cut it
for load in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18; do say "time $load $time"; done
"""


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def model_launcher(folder):
    """It keeps the arguments of each call in mpirun.log, beside itself."""
    return write_script(folder / "bin/mpirun", _MODEL)


def write_settings(path, **settings):
    path.write_text("".join(f"btl_weft_{name}={value}\n" for name, value in settings.items()))
    return path


def settings_in(path):
    """It must keep to the form that both series of Open MPI read."""
    text = path.read_text()
    assert re.fullmatch(r"((#[ -~]*|\w+=\S+)\n)+", text)
    return dict(re.findall(r"^(\w+)=(.*)", text, re.M))
