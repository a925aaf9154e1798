"""How the suite of Aadu Puli was drawn. It is frozen: grades on another would not compare with those quoted.

baghzero solve --rules aadu-puli && python benchmarks/make_aadu_puli_suite.py
"""

import lzma

from baghzero.arena.grading.fresh import SHIPPED_SEED, draw_suite
from baghzero.arena.grading.suites import DATA, SHIPPED_FILES, format_suite
from baghzero.env import load_rules

SIZE = 4000

if __name__ == "__main__":
    rules = load_rules("aadu-puli")
    suite = draw_suite(SIZE, seed=SHIPPED_SEED, rules=rules)
    (name,) = SHIPPED_FILES[rules.name]
    (DATA / name).write_bytes(lzma.compress(format_suite(suite, rules).encode()))
