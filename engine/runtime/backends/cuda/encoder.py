"""Replays ModernBERT's passes as CUDA graphs, one for each power of two of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event, Lock

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from engine.runtime.backends.cuda.decoder import announce_fallback
from engine.runtime.backends.cuda.recording import Recorder, record_on_gpu
from engine.runtime.encoder import Encoder, fill_passes

_LEAST_ROWS, _MOST_ROWS = 64, 2048  # a longer pass spends little of its time starting kernels
_MOST_ERROR = 0.05  # of a replay, against an eager pass


@dataclass(frozen=True)
class CudaEncoder(Encoder):
    """An encoder whose texts lie end to end in a recorded pass. It passes no gradients.

    All that varies between passes is a table [4, rows]. It holds each row's id, its position, and
    the start and stop of the rows that it sees.
    """

    record: Recorder = record_on_gpu
    _replays: dict[int, Callable[[Tensor], Tensor]] = field(default_factory=dict)  # by rows
    _lock: Lock = field(default_factory=Lock)
    _failed: Event = field(default_factory=Event)

    @override
    def reader(self, prompt_ids: Sequence[int]) -> Callable[[Sequence[int]], Tensor]:
        return lambda ids: self._read([[*prompt_ids, *ids]], len(prompt_ids))[0]

    @override
    def read_batch(self, texts: Sequence[Sequence[int]]) -> list[Tensor]:
        return [states for group in fill_passes(texts, _MOST_ROWS) for states in self._read(group)]

    def _read(self, texts: Sequence[Sequence[int]], prompt_rows: int = 0) -> Sequence[Tensor]:
        lengths = [len(ids) for ids in texts]
        used = sum(lengths)
        rows = used if used > _MOST_ROWS else max(_LEAST_ROWS, 1 << (used - 1).bit_length())
        table, start = np.zeros((4, rows), np.int64), 0
        table[3] = 1  # spare rows see the first, since a row that saw nothing would be NaN
        for ids in texts:
            columns = table[:, start : start + len(ids)]
            columns[0], columns[1] = ids, np.arange(len(ids))
            columns[2], columns[3] = start, start + len(ids)
            start += len(ids)
        table[3, :prompt_rows] = prompt_rows
        with self._lock:
            hidden = self._pass_for(rows)(torch.from_numpy(table))
        return hidden[:used].split_with_sizes(lengths)

    def _pass_for(self, rows: int) -> Callable[[Tensor], Tensor]:
        if rows <= _MOST_ROWS and rows not in self._replays and not self._failed.is_set():
            try:
                # Its tensors outlive this pass, which may be running in inference mode.
                with torch.inference_mode(False), torch.no_grad():
                    self._replays[rows] = self._recorded(rows)
            except RuntimeError as error:  # out of memory, too
                self._failed.set()
                announce_fallback("CUDA graphs", error)
        return self._replays.get(rows, self._run)

    def _recorded(self, rows: int) -> Callable[[Tensor], Tensor]:
        fixed_table = torch.zeros(4, rows, dtype=torch.int64, device=self.device)
        fixed_table[3] = rows
        hidden = self.final_norm.new_zeros(rows, len(self.final_norm))
        graph = self.record(lambda: hidden.copy_(self._run(fixed_table)), self.device)

        def replay(table: Tensor) -> Tensor:
            fixed_table.copy_(table, non_blocking=True)
            graph()
            return hidden.clone()

        # A faulty capture can be silent, so try it on rows that it has not seen.
        trial = fixed_table.clone()
        trial[:2] = torch.arange(rows) % len(self.embedding)
        expected = self._run(trial).float()
        if not (replay(trial) - expected).norm() <= _MOST_ERROR * expected.norm():
            raise RuntimeError("a replayed pass gave other numbers than an eager one")
        return replay

    def _run(self, table: Tensor) -> Tensor:
        ids, positions, starts, stops = table.to(self.device)
        keys = torch.arange(len(ids), device=self.device)
        in_reach = (keys >= starts[:, None]) & (keys < stops[:, None])
        return self.run_layers(ids[None], positions, in_reach[None])[0]
