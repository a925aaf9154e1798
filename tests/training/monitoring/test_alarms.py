import pytest

from baghzero.training.monitoring.alarms import Alarms

HEALTHY = {"selfplay/tiger_wins": 0.6, "selfplay/goat_wins": 0.1, "loss/policy_entropy": 1.2}


def raised_at(name, values):
    alarms = Alarms()
    rows = (HEALTHY | {"iteration": number, name: value} for number, value in enumerate(values))
    raised = {row["iteration"]: texts for row in rows if (texts := alarms.raised_by(row))}
    assert all(len(texts) == 1 and name in texts[0] for texts in raised.values())
    return list(raised)


@pytest.mark.parametrize(
    ("name", "sick", "well"),
    [("selfplay/tiger_wins", 0.97, 0.7), ("selfplay/goat_wins", 1, 0), ("loss/policy_entropy", 0.01, 1)],
)
def test_a_collapse_that_lasts_is_said_once_each_time(name, sick, well):
    assert raised_at(name, [sick] * 4 + [well] + [sick] * 9 + [well] + [sick] * 5) == [9, 19]


def test_a_long_plateau_is_said_and_a_noisy_climb_is_not():
    assert raised_at("grade/bare_policy", [min(step, 30) / 40 for step in range(60)]) == [50]
    assert raised_at("grade/bare_policy", [(step + 5 * (step % 4 == 0)) / 70 for step in range(60)]) == []
    assert raised_at("match/rating", [0, 100, 90, 80, 100, 95, 70, 60]) == [6]


def test_a_resumed_run_remembers_its_signs():
    rows = [{"iteration": number, "selfplay/tiger_wins": 1} for number in range(1, 6)]
    assert Alarms(rows[:4]).raised_by(rows[4])
