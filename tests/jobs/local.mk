EXTRA_DIST += \
    tests/jobs/conftest.py \
    tests/jobs/harness/__init__.py \
    tests/jobs/harness/cluster.py \
    tests/jobs/harness/gate.py \
    tests/jobs/harness/job.py \
    tests/jobs/harness/programs.py \
    tests/jobs/harness/traffic.py \
    tests/jobs/pytest.ini \
    tests/jobs/test_checksum.py \
    tests/jobs/test_economy.py \
    tests/jobs/test_failover.py \
    tests/jobs/test_hardship.py \
    tests/jobs/test_layouts.py \
    tests/jobs/test_messages.py \
    tests/jobs/test_mtu.py \
    tests/jobs/test_odd_networks.py \
    tests/jobs/test_osu.py \
    tests/jobs/test_outages.py \
    tests/jobs/test_packaging.py \
    tests/jobs/test_paths.py \
    tests/jobs/test_programs.py \
    tests/jobs/test_progress.py \
    tests/jobs/test_selection.py \
    tests/jobs/test_settings.py \
    tests/jobs/test_striping.py \
    tests/jobs/test_tcp.py
