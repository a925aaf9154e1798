"""Evaluating leaves with torch: any architecture, on any device.

Positions travel to the device as bits, and only the legal actions' logits come back.
"""

import threading
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from ..features import encode_rows
from ..network import Model
from ..search.batched import Evaluator, most_moves
from ..search.memory import DELAY, Leaves

_MPS_TURN = threading.Lock()  # all threads share one Metal command buffer, which is not safe


class TorchEvaluator(Evaluator):
    """Takes up to `capacity` leaves at a time. Each search thread needs one of its own."""

    def __init__(self, network: Model, device: str, capacity: int) -> None:
        self._network, self._device = network.to(device).eval(), device
        self._moves = most_moves(network.layout.rules)
        pinned = device.startswith("cuda")
        self._words = torch.zeros((capacity, network.layout.words), dtype=torch.int64, pin_memory=pinned)
        self._actions = torch.zeros((capacity, self._moves), dtype=torch.int16, pin_memory=pinned)
        self._outputs = torch.zeros((capacity, self._moves + DELAY + 1), pin_memory=pinned)
        self._bit_values = torch.tensor([1 << bit for bit in range(8)], dtype=torch.uint8, device=device)

    def evaluate(self, leaves: Leaves, count: int) -> None:
        encode_rows(self._network.layout.rules.tables, leaves.positions[:count], self._words.numpy())
        self._actions.numpy()[:count] = leaves.actions[:count, : self._moves]
        self._run(count)
        outputs = self._outputs.numpy()[:count]
        leaves.logits[:count, : self._moves], leaves.outcomes[:count] = np.hsplit(outputs, [self._moves])

    def _run(self, count: int) -> None:
        is_mps = self._device == "mps"
        count = len(self._words) if is_mps else count  # it compiles anew for every shape
        with _MPS_TURN if is_mps else nullcontext():
            words, actions = self._words[:count].to(self._device), self._actions[:count].to(self._device)
            self._outputs[:count] = self._forward(words, actions)

    @torch.no_grad()
    def _forward(self, words: Tensor, actions: Tensor) -> Tensor:
        bits = (words.view(torch.uint8)[:, :, None] & self._bit_values).clamp_(max=1).flatten(1)
        logits, outcomes = self._network.for_search(bits[:, : self._network.layout.size].float())
        return torch.cat([logits.gather(1, actions.long()), outcomes], dim=1).float()


class CudaEvaluator(TorchEvaluator):
    """Replays one captured graph, in half precision, on a stream of its own.

    A thread that waits here holds neither the GIL nor a core, so other threads search meanwhile. Capturing
    is not safe beside other CUDA work, so make all of a process's evaluators before using any.
    """

    def __init__(self, network: Model, device: str, capacity: int) -> None:
        with torch.cuda.device(device):  # streams, graphs and pinned memory belong to the current device
            super().__init__(network, device, capacity)
            self._capture()

    def _capture(self) -> None:
        self._stream, self._done = torch.cuda.Stream(), torch.cuda.Event(blocking=True)
        self._device_words, self._device_actions = self._words.cuda(), self._actions.cuda()
        self._graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            with torch.cuda.stream(self._stream):
                for _ in range(3):  # libraries set themselves up on first use, which a graph cannot record
                    self._forward(self._device_words, self._device_actions)
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._device_outputs = self._forward(self._device_words, self._device_actions)

    def _run(self, count: int) -> None:
        with torch.cuda.stream(self._stream):
            self._device_words[:count].copy_(self._words[:count], non_blocking=True)
            self._device_actions[:count].copy_(self._actions[:count], non_blocking=True)
            self._graph.replay()  # always the whole capacity: stale rows cost little, and are not read
            self._outputs[:count].copy_(self._device_outputs[:count], non_blocking=True)
            self._done.record()
        self._done.synchronize()
