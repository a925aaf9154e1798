"""From the discounted outcome that search and learning use to the chances of a win, a draw and a loss.

A result that is t plies away counts for discount^t, and the rest of it as a draw. That makes the winning side
hurry, and lets endless play come to nothing. The share so lost, 1 - discount^t, is the position's `delay`.
A head of its own predicts it, so that "how soon" can be taken out of "what result".
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...support.compiled import subkernel

_MAX_DELAY = 0.8
_MAX_LOGIT = np.float32(40)


@subkernel
def expected_value(logits: np.ndarray) -> np.float32:
    """The chance of a win less that of a loss, from the logits of a win, a draw and a loss."""
    win = math.exp(min(logits[0] - logits[1], _MAX_LOGIT))
    loss = math.exp(min(logits[2] - logits[1], _MAX_LOGIT))
    return (win - loss) / (win + loss + np.float32(1))


def undiscounted(chances: Iterable[Any], delay: Any) -> tuple[Any, Any, Any]:
    """The chances of a win, a draw and a loss, from the discounted ones. It takes arrays or tensors.

    >>> sure_in_30 = np.array([0.99**30, 1 - 0.99**30, 0])
    >>> np.round(undiscounted(sure_in_30, delay=sure_in_30[1]), 6).tolist()
    [1.0, 0.0, 0.0]
    """
    win, draw, loss = chances
    delay = delay.clip(0, _MAX_DELAY)
    decisive = (win + loss).clip(1e-20, None)
    remaining = (draw - decisive * delay / (1 - delay)).clip(0, None)
    growth = 1 + (draw - remaining) / decisive
    return win * growth, remaining, loss * growth
