"""How the final suite was drawn. It is frozen: grades on another one would not compare with those quoted.

python benchmarks/make_final_suite.py [SUITE ...]

It shares no position, under symmetry, with the default suite or with the SUITEs, on which settings are tuned.
"""

import lzma
import sys

from baghzero.arena.grading.fresh import SHIPPED_SEED, draw_suite
from baghzero.arena.grading.suites import FINAL_FILE, format_suite, read_suite, shipped_suite
from baghzero.env.rules import STANDARD

SIZE = 20_000

if __name__ == "__main__":
    tuned_on = [
        *shipped_suite(),
        *(problem for path in sys.argv[1:] for problem in read_suite(path, STANDARD)),
    ]
    suite = draw_suite(SIZE, seed=SHIPPED_SEED, avoid=tuned_on)
    FINAL_FILE.write_bytes(lzma.compress(format_suite(suite, STANDARD).encode()))
