"""One pass over causal text followed by any number of denoising windows.

Text rows go through the untouched base model. A window's rows go through the adapter, and see
the text before the window and each other. Every row predicts the position after its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder, Rows
from engine.runtime.lora import Lora


@dataclass(frozen=True)
class Window:
    start: int  # the sequence position of its first row
    tokens: Sequence[int | None]  # None is a mask


def lay_out(cached: int, text_rows: int, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
    """Each row's position [rows], and what it may attend to [rows, cached + rows]."""
    text_end = cached + text_rows
    positions = list(range(cached, text_end))
    text_seen = [position + 1 for position in positions]
    owners = [-1] * text_rows
    for index, window in enumerate(windows):
        width = len(window.tokens)
        positions += range(window.start, window.start + width)
        text_seen += [window.start] * width
        owners += [index] * width
    owner = torch.tensor(owners)
    sees_text = torch.arange(text_end) < torch.tensor(text_seen)[:, None]
    sees_window = owner[:, None] == owner[text_rows:]
    return torch.tensor(positions), torch.cat([sees_text, sees_window], 1)


def rows_of(
    decoder: Decoder,
    lora: Lora | None,
    cache: Cache,
    text: Sequence[int],
    windows: Sequence[Window],
) -> Rows:
    """The text's rows, then each window's."""
    tokens = [*text, *(token for window in windows for token in window.tokens)]
    ids = torch.tensor([-1 if token is None else token for token in tokens], device=decoder.device)
    x = decoder.embed(ids.clamp_min(0))
    if lora is not None and len(tokens) > len(text):
        x = torch.where(ids[:, None] < 0, lora.mask_embedding, x)
    positions, visible = lay_out(cache.length, len(text), windows)
    return Rows(x, positions.to(decoder.device), visible.to(decoder.device), cache, len(text))


def run_windows(
    decoder: Decoder,
    lora: Lora | None,
    cache: Cache,
    text: Sequence[int],
    windows: Sequence[Window],
) -> Tensor:
    """Hidden states [rows, width]. Keeps nothing cached."""
    rows = rows_of(decoder, lora, cache, text, windows)
    return decoder.forward_together([rows], lora if len(rows.x) > len(text) else None)[0]
