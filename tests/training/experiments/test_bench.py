import json

import pytest


def test_bench_reports_rates_that_fit_together(cli):
    result = cli("bench", "--seconds=0", "--batch=4", "--sims=8", "--json")
    report = json.loads(result.out)
    assert (report["batch"], report["sims"], report["network"]["width"]) == (4, 8, 256)
    assert all(
        report[name] > 0 for name in ("network_evals_per_s", "torch_evals_per_s", "two_worker_speedup")
    )
    # A move's simulations and its root each need at most one lookup, and most need exactly one.
    lookups = report["selfplay_evals_per_s"] + report["selfplay_cache_hits_per_s"]
    assert lookups / report["selfplay_sims_per_s"] == pytest.approx(9 / 8, abs=0.15)
    assert 0 < report["network_share"] < 1
