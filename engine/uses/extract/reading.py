"""Reads a document a window at a time, and joins what the windows say of each blank."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from engine.core.errors import NotFiniteError
from engine.decoding.predictor import EncoderRequest
from engine.runtime.encoder import Encoder, PromptReader
from engine.uses.extract.fields import FieldState
from engine.uses.extract.layout import DocumentWindow, FormLayout
from engine.uses.extract.pointer import NEVER, ItemScores, Pointer, Scores, ValueScores

_LIKELY_VALUES = 32  # for each blank, in each window; the rest count only in the total
_NOTHING_HERE = 0.02  # odds that a window holds a value, below which it is not read again


class DocumentReading:
    """The passes over one document. Each takes one request from `ask_next` for each window."""

    def __init__(
        self, encoder: Encoder, weights: Mapping[str, Tensor], layout: FormLayout, window_size: int
    ) -> None:
        self._encoder, self._weights, self._layout = encoder, weights, layout
        self._windows = layout.windows(window_size)
        self._unread: list[DocumentWindow] = []
        self._found: dict[DocumentWindow, dict[int, Scores]] = {}  # in the pass that is under way
        self._lacking: dict[DocumentWindow, set[int]] = {}  # the blanks that each has nothing for
        self._reader: tuple[DocumentWindow, PromptReader, Pointer] | None = None

    def ask_next(self, states: Sequence[FieldState], wanted: Sequence[int]) -> EncoderRequest:
        """Asks for one window. The answer to a pass's last has the scores of the wanted blanks."""
        if not self._unread:
            self._found = {}
            self._unread = [w for w in self._windows if self._is_worth(w, states, wanted)]
            self._unread = self._unread or self._windows[:1]
        window = self._unread.pop(0)
        # One window's keys and values are kept. Those of a long document would take gigabytes.
        if not self._reader or self._reader[0] != window:
            pointer = Pointer(self._weights, self._encoder, self._layout, window)
            self._reader = window, self._encoder.reader(self._layout.prompt_ids(window)), pointer
        _, reader, pointer = self._reader
        rows = self._layout.rows(states, window)

        def finish(hidden: list[Tensor]) -> dict[int, Scores] | None:
            scores = pointer.score(hidden[0], rows, {blank: states[blank] for blank in wanted})
            self._found[window] = kept = {b: _kept(found, window) for b, found in scores.items()}
            self._lacking[window] = {blank for blank, found in kept.items() if _is_empty(found)}
            return None if self._unread else {blank: self._joined(blank) for blank in wanted}

        return EncoderRequest(self._encoder, [reader], [rows.ids], finish)

    def _is_worth(
        self, window: DocumentWindow, states: Sequence[FieldState], wanted: Sequence[int]
    ) -> bool:
        return any(
            blank not in self._lacking.get(window, ())
            or self._layout.blanks[blank].required
            or (states[blank].tokens and states[blank].first in self._layout.places_in(window))
            for blank in wanted
        )

    def _joined(self, blank: int) -> Scores:
        """Each window gives odds against null, so they can be set side by side, with one null."""
        parts = {window: found[blank] for window, found in self._found.items()}
        values = [part for part in parts.values() if isinstance(part, ValueScores)]
        if not values:
            logits = torch.full((3, self._layout.document_tokens), NEVER)
            for window, part in parts.items():
                assert isinstance(part, ItemScores)
                logits[:, window.starts.start : window.starts.stop] = part.logits
            return ItemScores(logits)
        firsts, lengths, scores = (
            torch.cat([getattr(part, name) for part in values])
            for name in ("firsts", "lengths", "scores")
        )
        is_null = lengths == 0
        kept = ~is_null | (is_null.cumsum(0) == 1)
        if self._layout.blanks[blank].required and (lengths > 0).any():
            # Null cannot be chosen, but its odds make the choice unsure. The first edition of the
            # layout was never taught when a choice is null.
            kept &= ~is_null | (self._layout.edition > 1)
            lengths = lengths.where(~is_null, -1)
        return ValueScores(firsts[kept], lengths[kept], scores[kept], torch.empty(0))


def _kept(scores: Scores, window: DocumentWindow) -> Scores:
    """What is worth keeping of a window's scores. Unlikely values become one, of length -1."""
    if isinstance(scores, ItemScores):
        kept: Scores = ItemScores(scores.logits[:, window.starts.start : window.starts.stop])
    else:
        kept, is_kept = scores, scores.lengths == 0
        is_kept[scores.scores.topk(min(_LIKELY_VALUES, len(is_kept))).indices] = True
        rest = scores.scores[~is_kept].logsumexp(0, keepdim=True)
        kept = ValueScores(
            torch.cat([scores.firsts[is_kept], torch.tensor([0])]),
            torch.cat([scores.lengths[is_kept], torch.tensor([-1])]),
            torch.cat([scores.scores[is_kept], rest]),
            torch.empty(0),
        )
    if (kept.logits if isinstance(kept, ItemScores) else kept.scores).isnan().any():
        raise NotFiniteError
    return kept


def _is_empty(scores: Scores) -> bool:
    if isinstance(scores, ItemScores):
        return bool(scores.log_totals()[-1] < _NOTHING_HERE)
    return bool(scores.scores[scores.lengths != 0].exp().sum() < _NOTHING_HERE)
