"""One pass over causal text followed by any number of denoising windows.

Text rows go through the untouched base model. A window's rows go through the adapter, and see
the text before the window and each other. Every row predicts the position after its own.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder, Rows, Window
from engine.runtime.lora import Lora

# The columns of a row table. A row attends to the slots before TEXT_SEEN, and to its window's.
COLUMNS = 6
ID, POSITION, TEXT_SEEN, WINDOW_START, WINDOW_STOP, SLOT = range(COLUMNS)
_MASK = -1


def row_table(cached: int, text: Sequence[int], windows: Sequence[Window], rows: int = 0) -> Tensor:
    """Describes each row of a pass: first the text's, then the windows', then padding to `rows`."""
    table = [(id_, at, at + 1, 0, 0, at) for at, id_ in enumerate(text, cached)]
    for window in windows:
        first, start = cached + len(table), window.start
        stop = first + len(window.tokens)
        table += [
            (_MASK if token is None else token, start + n, start, first, stop, first + n)
            for n, token in enumerate(window.tokens)
        ]
    table += [(0, 0, 1, 0, 0, cached + n) for n in range(len(table), rows)]
    return torch.from_numpy(np.array(table, np.int64))


def visible_keys(table: Tensor, count: int) -> Tensor:
    """The attention mask [rows, count]: which keys each row of the table sees."""
    keys, columns = torch.arange(count, device=table.device), table.t()[:, :, None]
    in_window = (keys >= columns[WINDOW_START]) & (keys < columns[WINDOW_STOP])
    return in_window | (keys < columns[TEXT_SEEN])


def embed_table(decoder: Decoder, table: Tensor, lora: Lora | None) -> Tensor:
    """The embedding of each row of a table. Masks get the adapter's own."""
    x = decoder.embed(table[:, ID].clamp_min(0))
    return x if lora is None else torch.where(table[:, ID, None] == _MASK, lora.mask_embedding, x)


def rows_of(
    decoder: Decoder,
    lora: Lora | None,
    cache: Cache,
    text: Sequence[int],
    windows: Sequence[Window],
) -> Rows:
    """The rows of one pass: the text that is not cached yet, and then the windows."""
    table = row_table(cache.length, text, windows).to(decoder.device)
    x = embed_table(decoder, table, lora if len(table) > len(text) else None)
    visible = visible_keys(table, cache.length + len(table))
    return Rows(x, table[:, POSITION].contiguous(), visible, cache, len(text))


def run_windows(
    decoder: Decoder,
    lora: Lora | None,
    cache: Cache,
    text: Sequence[int],
    windows: Sequence[Window],
) -> Tensor:
    """Runs one pass, and returns hidden states [rows, width]. It keeps nothing cached."""
    if (hidden := decoder.recorded_pass(lora, cache, text, windows)) is not None:
        return hidden
    rows = rows_of(decoder, lora, cache, text, windows)
    return decoder.forward_together([rows], lora if len(rows.x) > len(text) else None)[0]
