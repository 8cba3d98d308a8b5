# shellcheck shell=bash
# Counts what passed and what failed, so that one failure does not hide the steps after it.

TALLY_PASSED=0
TALLY_FAILED=0
TALLY_FAILURES=()
TALLY_RECALLED=()

tally_heading()
{
    printf '== %s (%d:%02d)\n' "$1" $((SECONDS / 60)) $((SECONDS % 60))
}

# tally_add NAME STATUS [PASSED FAILED]: a step that failed counts, even if none of its tests did.
tally_add()
{
    local passed=${3-$(($2 == 0))} failed=${4-0}
    ((failed > 0 || ($2 == 0 && passed > 0))) || failed=1
    TALLY_PASSED=$((TALLY_PASSED + passed))
    TALLY_FAILED=$((TALLY_FAILED + failed))
    ((failed == 0)) || TALLY_FAILURES+=("$1")
}

# tally_step NAME COMMAND...
tally_step()
{
    local status=0
    tally_heading "$1"
    "${@:2}" || status=$?
    tally_add "$1" $status
}

# tally_recall PATTERN LOG...: lines to repeat at the end, where they are seen if the output is cut.
tally_recall()
{
    mapfile -t -O ${#TALLY_RECALLED[@]} TALLY_RECALLED < <(grep -ahE "$@" /dev/null | head -n 20)
}

# Fails if anything did.
tally_conclude()
{
    ((${#TALLY_RECALLED[@]} == 0)) || printf '%s\n' "${TALLY_RECALLED[@]}"
    ((TALLY_FAILED == 0)) || printf 'FAILED: %s\n' "${TALLY_FAILURES[@]}"
    echo "$TALLY_PASSED passed, $TALLY_FAILED failed"
    ((TALLY_FAILED == 0))
}
