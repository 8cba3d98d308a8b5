EXTRA_DIST += \
    benchmarks/verbs/__init__.py \
    benchmarks/verbs/baselines.py \
    benchmarks/verbs/compare \
    benchmarks/verbs/jobs.py \
    benchmarks/verbs/options.py \
    benchmarks/verbs/pinning.py
