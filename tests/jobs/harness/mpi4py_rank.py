"""One rank of mpi4py's test suite: mpi4py_rank.py FOLDER MODULES [LEFT-OUT...]

The suite's own runner cannot leave out a single test, and mixes the output of all ranks.
"""

import re
import sys
import unittest
from pathlib import Path

from mpi4py import MPI


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def main(folder, modules, *left_out):
    sys.path.insert(0, folder)
    # Unless it is told that these are absent, the suite assumes a GPU and spawns nothing.
    sys.modules.update(cupy=None, numba=None)
    names = sorted(path.stem for path in Path(folder).glob("test_*.py")
                   if re.match(modules, path.stem))
    every = list(cases(unittest.defaultTestLoader.loadTestsFromNames(names)))
    chosen = [case for case in every
              if not any(re.fullmatch(pattern, case.id()) for pattern in left_out)]
    with open(f"rank-{MPI.COMM_WORLD.rank}.log", "w", buffering=1) as log:
        result = unittest.TextTestRunner(log, verbosity=2).run(unittest.TestSuite(chosen))
        print(f"Left out {len(every) - len(chosen)}", file=log)
    return not result.wasSuccessful()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
