"""The trunk of a pattern network in plain torch: the definition that the kernels are tested against."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...support.lanes import BLOCK
from ..features import InputLayout
from ..settings import NetworkSettings
from .layout import SYMMETRY_BITS, TOP_WIDTH, pattern_layout, pattern_shapes, place_values, windows_of


class PatternTrunk(nn.Module):
    """Maps inputs to the policy's `width` features, followed by the value's TOP_WIDTH.

    Each half begins with the ReLU of a sum of rows from a table of its own (as in NNUE and Rapfi). The
    value's goes on through a *top* of small layers, one for each side, stage of placement and count of
    captures.
    """

    place_values: Tensor
    first_patterns: Tensor
    entries: Tensor
    count_entries: Tensor
    tops: Tensor
    unit_orders: Tensor

    def __init__(self, inputs: InputLayout, width: int, blocks: int) -> None:
        super().__init__()
        rules, layout = inputs.rules, pattern_layout(inputs.rules, width)
        self._points, self._plane_bits = rules.board.points, inputs.plane_bits
        self._policy_entries = layout.policy_entries
        lookups = {
            name: getattr(layout, name) for name in ("first_patterns", "entries", "count_entries", "tops")
        }
        lookups["place_values"] = place_values(windows_of(rules.board), self._points)
        lookups["unit_orders"] = (layout.orders[:, :, None] + np.arange(BLOCK)).reshape(-1, width)
        for name, array in lookups.items():
            self.register_buffer(name, torch.tensor(array.astype(np.int64)), persistent=False)

        shapes = pattern_shapes(rules, NetworkSettings(architecture="patterns", width=width, blocks=blocks))
        # The rows of the largest windows start small, so that a pattern which was never seen adds little.
        sizes = np.diff(layout.first_patterns, append=len(layout.entries))
        last_small_row = layout.entries[: sizes[sizes == sizes[0]].sum()].max() >> SYMMETRY_BITS
        spread = torch.full((shapes["trunk.value_table"][0], 1), 0.1)
        spread[: last_small_row + 1] = 0.01
        self.value_table = nn.Parameter(spread * torch.randn(shapes["trunk.value_table"]))
        self.policy_table = nn.Parameter(spread * torch.randn(shapes["trunk.policy_table"]))
        tops, *top_shape = shapes["trunk.top_weights"]
        fan_in = torch.where(torch.arange(top_shape[0]) < width, width, TOP_WIDTH)[:, None]
        self.top_weights = nn.Parameter((torch.randn(top_shape) * (2 / fan_in).sqrt()).repeat(tops, 1, 1))
        self.top_biases = nn.Parameter(torch.zeros(shapes["trunk.top_biases"]))

    def forward(self, inputs: Tensor) -> Tensor:
        entries, top = self.look_up(inputs)
        units, first = self._add_rows(self.value_table, entries), 0
        for bias in self.top_biases.split(TOP_WIDTH, dim=1):
            size = TOP_WIDTH if first else self.value_table.shape[1]
            matrices = self.top_weights[:, first : first + size].index_select(0, top)
            units = ((units[:, None] @ matrices)[:, 0] + bias.index_select(0, top)).relu()
            first += size
        return torch.cat(
            [self._add_rows(self.policy_table, entries[:, : self._policy_entries]), units], dim=1
        )

    def look_up(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's entries, and its top."""
        tigers, goats = inputs[:, : self._points], inputs[:, self._points : 2 * self._points]
        # In integers, since a product of matrices in TF32 or bfloat16 would round a pattern's number.
        patterns = ((2 * tigers + goats).long()[:, :, None] * self.place_values).sum(dim=1)
        counts = self._counts(inputs[:, self._plane_bits :])
        entries = [self.count_entries.flatten()[counts, None], self.entries[self.first_patterns + patterns]]
        return torch.cat(entries, dim=1), self.tops.flatten()[counts]

    def _counts(self, one_hot: Tensor) -> Tensor:
        """Goats in hand, captures and side to move as one index."""
        hands, captures, sides = self.tops.shape
        side, in_hand, captured = one_hot[:, : sides + hands + captures].split(
            [sides, hands, captures], dim=1
        )
        return (in_hand.argmax(dim=1) * captures + captured.argmax(dim=1)) * sides + side.argmax(dim=1)

    def _add_rows(self, table: Tensor, entries: Tensor) -> Tensor:
        rows, symmetries = entries // 2**SYMMETRY_BITS, entries % 2**SYMMETRY_BITS
        orders = functional.embedding(symmetries, self.unit_orders)
        return functional.embedding(rows, table).gather(2, orders).sum(dim=1).relu()
