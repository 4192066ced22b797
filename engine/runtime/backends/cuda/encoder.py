"""Replays ModernBERT's passes as CUDA graphs, one for each power of two of rows.

Texts lie end to end in a pass. All that varies between passes is a table [4, rows], which holds
each row's id, its position, and the start and stop of the rows that it sees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from engine.runtime.backends.cuda.decoder import announce_fallback
from engine.runtime.backends.cuda.recording import Recorder, record_on_gpu
from engine.runtime.encoder import Encoder, PromptReader, fill_passes

_ROWS = (64, 128, 256, 512, 1024, 2048)  # a longer pass spends little time starting kernels
_MOST_ERROR = 0.05  # of a replay, against an eager pass

Replay = Callable[[Tensor], Tensor]  # from a table to hidden states


@dataclass(frozen=True)
class CudaEncoder(Encoder):
    """An encoder whose passes are replayed as CUDA graphs. It passes no gradients."""

    replays: dict[int, Replay]  # by their rows, in rising order

    @override
    def read_together(
        self, readers: Sequence[PromptReader], texts: Sequence[Sequence[int]]
    ) -> list[Tensor]:
        wholes = [[*reader.prompt_ids, *ids] for reader, ids in zip(readers, texts, strict=True)]
        states: list[Tensor] = []
        for group in fill_passes(wholes, max(self.replays)):
            lengths = [len(ids) for ids in group]
            used = sum(lengths)
            rows = next((rows for rows in self.replays if rows >= used), used)
            table = _table(group, [len(r.prompt_ids) for r in readers[len(states) :]], rows)
            hidden = self.replays[rows](table) if rows in self.replays else _run(self, table)
            states += hidden[:used].split_with_sizes(lengths)
        return states


def cuda_encoder(encoder: Encoder, record: Recorder = record_on_gpu) -> Encoder:
    """An encoder that replays CUDA graphs, or else that one."""
    try:
        with torch.inference_mode(False), torch.no_grad():  # the graphs' tensors outlive this call
            replays = {rows: _recorded(encoder, rows, record) for rows in _ROWS}
    except RuntimeError as error:  # out of memory, too
        announce_fallback("CUDA graphs", error)
        return encoder
    return CudaEncoder(**encoder.parts(), replays=replays)


def _recorded(encoder: Encoder, rows: int, record: Recorder) -> Replay:
    fixed_table, lock = _table([], [], rows).to(encoder.device), Lock()
    hidden = encoder.final_norm.new_zeros(rows, len(encoder.final_norm))
    graph = record(lambda: hidden.copy_(_run(encoder, fixed_table)), encoder.device)

    def replay(table: Tensor) -> Tensor:
        with lock:
            fixed_table.copy_(table, non_blocking=True)
            graph()
            return hidden.clone()

    # A faulty capture can be silent, so try it on rows that it has not seen.
    trial = _table([[n % len(encoder.embedding) for n in range(rows)]], [0], rows)
    expected = _run(encoder, trial).float()
    if not (replay(trial) - expected).norm() <= _MOST_ERROR * expected.norm():
        raise RuntimeError("a replayed pass gave other numbers than an eager one")
    return replay


def _table(texts: Sequence[Sequence[int]], prompt_rows: Sequence[int], rows: int) -> Tensor:
    table, start = np.zeros((4, rows), np.int64), 0
    table[3] = 1  # spare rows see the first, since a row that saw nothing could be NaN
    for ids, prompt in zip(texts, prompt_rows, strict=False):
        columns = table[:, start : start + len(ids)]
        columns[0], columns[1] = ids, np.arange(len(ids))
        columns[2], columns[3] = start, start + len(ids)
        columns[3, :prompt] = start + prompt
        start += len(ids)
    return torch.from_numpy(table)


def _run(encoder: Encoder, table: Tensor) -> Tensor:
    ids, positions, starts, stops = table.to(encoder.device)
    keys = torch.arange(len(ids), device=encoder.device)
    in_reach = (keys >= starts[:, None]) & (keys < stops[:, None])
    return encoder.run_layers(ids[None], positions, in_reach[None])[0]
