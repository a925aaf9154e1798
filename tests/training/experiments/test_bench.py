import json


def test_bench_reports_rates_that_fit_together(cli):
    result = cli("bench", "--seconds=0", "--batch=4", "--sims=8", "--json")
    report = json.loads(result.out)
    assert (report["batch"], report["sims"], report["network"]["width"]) == (4, 8, 256)
    assert all(
        report[name] > 0
        for name in (
            "default_samples_per_s",
            "network_evals_per_s",
            "torch_evals_per_s",
            "two_worker_speedup",
        )
    )
    # A move's simulations and its root each need at most one evaluation, and most need one.
    assert 0.7 < report["selfplay_evals_per_s"] / report["selfplay_sims_per_s"] <= 9 / 8
    assert report["default_learner_share"] > 0
    assert 0 < report["network_share"] < 1
