"""An optimiser and a learning-rate schedule of one's own.

python examples/own_optimizer.py [PRESET or FILE]
"""

import sys
from functools import partial

import torch

from baghzero.training import train
from baghzero.training.learning import register_optimizer, register_schedule


def in_steps(progress: float) -> float:
    """The share of `learner.learning_rate` to use, as the run goes from 0 to 1."""
    return 1.0 if progress < 0.5 else 0.1


register_optimizer("rmsprop", partial(torch.optim.RMSprop, momentum=0.5))
register_schedule("steps", in_steps)

if __name__ == "__main__":
    learner = {"optimizer": "rmsprop", "schedule": "steps", "learning_rate": 0.001, "weight_decay": 0}
    print(train(sys.argv[1] if len(sys.argv) > 1 else "smoke", overrides={"learner": learner}))
