"""Tune the learning rate with Optuna, which prunes the runs that fall behind.

    python examples/tune_with_optuna.py [PRESET|FILE] [TRIALS]

Start it several times at once to run trials side by side: the processes share the study's file.
"""

import sys

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from baghzero.training import Iteration, train


def tune(config: str, trials: int) -> optuna.Study:
    def objective(trial: optuna.Trial) -> float:
        grades = []

        def report(iteration: Iteration) -> None:
            if "grade/bare_policy" in iteration.metrics:
                grades.append(iteration.metrics["grade/bare_policy"])
                trial.report(grades[-1], step=len(grades))
                if trial.should_prune():
                    raise optuna.TrialPruned

        rate = trial.suggest_float("learner.learning_rate", 1e-5, 1e-2, log=True)
        overrides = {"learner.learning_rate": rate, "evaluation.positions": 100}
        train(
            config, overrides=overrides, run_dir=f"runs/trial-{trial.number}", callbacks=[report], quiet=True
        )
        return grades[-1]

    study = optuna.create_study(
        study_name="learning rate",
        storage=JournalStorage(JournalFileBackend("study.log")),
        load_if_exists=True,
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2),
    )
    study.optimize(objective, n_trials=trials)
    return study


if __name__ == "__main__":
    study = tune(sys.argv[1] if sys.argv[1:] else "smoke", int(sys.argv[2]) if sys.argv[2:] else 10)
    print(f"Best: runs/trial-{study.best_trial.number}, {study.best_value:.1%} optimal, {study.best_params}")
