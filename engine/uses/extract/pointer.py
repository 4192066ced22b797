"""Scores a blank's possible values: a pointer network (arXiv 1506.03134) under a span model.

Each mask points at the place that it should copy, or at padding. The line's last row points at the
value's last place, and rates each place as inside the value or not. A value's score is the sum of
those, and only unbroken runs of places are scored, so a value cannot be spliced from two. A list
uses the same three pointers to mark all of its items at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.runtime.encoder import Encoder
from engine.uses.extract.fields import FieldState
from engine.uses.extract.layout import DocumentWindow, FormLayout, FormRows

_KEYS, _QUERIES, _ABSENCE = "pointer.keys.a", "pointer.queries", "pointer.absence"
_POINTERS = 3  # to a mask's own token, to the last token, and to all inside the value
_POINTER_SIZE = 64
_LATER_MASK_WEIGHT = 0.25  # they mostly repeat what the first mask and the end say
_INSIDE_BIAS = 3.0  # so that, before training, a long value costs little
_ITEM_COST, _PLACE_COST = 2.0, 0.3  # so that, before training, a list has a few short items
NEVER = -1e4  # the logit of what cannot be. Infinity would make gradients undefined.


def pointer_shapes(width: int) -> dict[str, tuple[int, ...]]:
    """The shape of each tensor that the pointer learns."""
    both = (_POINTERS * _POINTER_SIZE, width)
    return {_KEYS: both, _QUERIES: both, _ABSENCE: (2, width)}


@dataclass(frozen=True)
class ValueScores:
    """The values that agree with what has settled of one blank. Null is a span of no places."""

    firsts: Tensor  # [values]: each one's first place
    lengths: Tensor  # [values]
    scores: Tensor  # [values]: the log of its odds against null
    pointers: Tensor  # [slots, places + 1]: each slot's own log-probabilities; padding is last


@dataclass(frozen=True)
class ItemScores:
    """A list's items, as a semi-Markov CRF (Sarawagi and Cohen 2004) over the document's places.

    An item scores its first place, each of its places and its last place. A list scores the sum of
    its items, which never overlap.
    """

    logits: Tensor  # [3, places]: to start an item, to lie in one, and to end one

    def score(self, first: int, last: int) -> Tensor:
        """The score of one item."""
        starts, inside, ends = self.logits
        return starts[first] + inside[first : last + 1].sum() + ends[last]

    def log_totals(self) -> Tensor:
        """[places + 1]: the log of the summed odds of all lists within the first n places."""
        start, inside, end = self.logits.double()
        # steps[place, a, b] leads from state a to state b, where 1 is "an item is open".
        closed = F.softplus(start + inside + end)
        steps = torch.stack([closed, start + inside, inside + end, inside], 1).view(-1, 2, 2)
        reach = 1
        while reach < len(steps):  # a parallel scan, in which each round doubles the reach
            joined = (steps[:-reach, :, :, None] + steps[reach:, None]).logsumexp(2)
            steps, reach = torch.cat([steps[:reach], joined]), 2 * reach
        return F.pad(steps[:, 0, 0], (1, 0))

    def probabilities(self, longest: int) -> Tensor:
        """[places, longest]: how likely the list is to hold the item at [first, length - 1]."""
        start, inside, end = self.logits.double()
        before, after = self.log_totals(), ItemScores(self.logits.flip(0, 1)).log_totals().flip(0)

        def ahead(logits: Tensor) -> Tensor:
            return F.pad(logits, (0, longest - 1), value=NEVER).unfold(0, longest, 1)

        odds = (before[:-1] + start)[:, None] + ahead(inside).cumsum(1) + ahead(end + after[1:])
        return (odds - before[-1]).exp()


Scores = ValueScores | ItemScores


class Pointer:
    """Turns the hidden states of one pass over a window into scores for each blank."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        encoder: Encoder,
        layout: FormLayout,
        window: DocumentWindow,
    ) -> None:
        self._weights, self._encoder, self._layout, self._window = weights, encoder, layout, window
        self._places = torch.tensor(layout.places_in(window))
        ids = torch.tensor(layout.place_ids)[self._places].to(encoder.device)
        self._output_layer = Encoder.output_layer(encoder, ids)

    def score(
        self, hidden: Tensor, rows: FormRows, states: Mapping[int, FieldState]
    ) -> dict[int, Scores]:
        """For each of these open blanks. `hidden` is [rows, width], the prompt's rows included."""
        weights, slots = self._weights, [rows.slots[blank] for blank in states]
        at_slots = hidden[[row for line in slots for row in line]]
        at_ends = (hidden[[line.start for line in slots]] + hidden[[s.stop for s in slots]]) / 2
        keys = F.linear(hidden[rows.place_rows].float(), weights[_KEYS]).chunk(_POINTERS, -1)
        queries = (weights[_QUERIES] / _POINTER_SIZE**0.5).chunk(_POINTERS)

        def pointing(kind: int, asking: Tensor) -> Tensor:
            return F.linear(asking.float(), queries[kind]) @ keys[kind].T

        def with_absence(kind: int, asking: Tensor, logits: Tensor) -> Tensor:
            absent = asking.float() @ weights[_ABSENCE][kind]
            shares = torch.cat([logits, absent[:, None]], 1).log_softmax(-1).cpu()
            return torch.cat([self._at_every_place(shares[:, :-1]), shares[:, -1:]], 1)

        # The masked LM already knows how to copy a word, so its own guess is the starting point.
        copying = self._output_layer(self._encoder.head_features(at_slots)).float().log_softmax(-1)
        slot_tokens = with_absence(0, at_slots, pointing(0, at_slots) + copying)
        first_tokens, last_tokens = (with_absence(k, at_ends, pointing(k, at_ends)) for k in (0, 1))
        inside = self._at_every_place(pointing(2, at_ends).cpu(), 0.0)
        lines = zip(
            states.items(), slot_tokens.split(list(map(len, slots))), first_tokens, last_tokens,
            inside, strict=True,
        )  # fmt: skip
        return {
            blank: self._score_items(blank, first, within, last)
            if self._layout.blanks[blank].is_list
            else self._score_values(blank, state, pointers, within, last)
            for (blank, state), pointers, first, last, within in lines
        }

    def _at_every_place(self, logits: Tensor, elsewhere: float = NEVER) -> Tensor:
        spread = logits.new_full((len(logits), len(self._layout.pieces)), elsewhere)
        return spread.index_copy(1, self._places, logits)

    def _score_items(self, blank: int, first: Tensor, inside: Tensor, last: Tensor) -> ItemScores:
        # A place starts or ends an item as far as it is preferred to padding.
        start, end = (shares[:-1] - shares[-1] - _ITEM_COST for shares in (first, last))
        logits = torch.stack([start, inside - _PLACE_COST, end])[:, : self._layout.document_tokens]
        return ItemScores(logits.where(self._layout.item_edges(blank), NEVER))

    def _score_values(
        self, blank: int, state: FieldState, pointers: Tensor, inside: Tensor, last: Tensor
    ) -> ValueScores:
        firsts, lengths = self._agreeing_values(blank, state)
        slots, padding = torch.arange(len(pointers)), pointers.shape[1] - 1
        weight = torch.where(slots == 0, 1.0, _LATER_MASK_WEIGHT)
        weight[: state.tokens] = 0
        # copied[n, first]: the first n slots copy the places from `first` on. The rest are padding.
        ahead = (torch.arange(padding) + slots[:, None]).clamp_max(padding)
        copied = F.pad((weight[:, None] * pointers.gather(1, ahead)).cumsum(0), (0, 0, 1, 0))
        padded = F.pad((weight * pointers[:, padding]).flip(0).cumsum(0).flip(0), (0, 1))
        inside_before = F.pad(F.logsigmoid(inside + _INSIDE_BIAS).cumsum(0), (1, 0))
        shown, stops = lengths.clamp_max(len(slots)), firsts + lengths
        scores = (
            copied[shown, firsts]
            + padded[shown]
            + last[torch.where(lengths > 0, stops - 1, padding)]
            + (inside_before[stops] - inside_before[firsts])
        )
        return ValueScores(firsts, lengths, scores - (padded[0] + last[padding]), pointers)

    def _agreeing_values(self, blank: int, state: FieldState) -> tuple[Tensor, Tensor]:
        firsts, lasts = self._layout.candidates(blank, self._window)
        firsts, lengths = (
            F.pad(firsts, (0, 1)),
            F.pad(lasts - firsts + 1, (0, 1)),
        )  # the last is null
        if not state.tokens:
            return firsts, lengths
        agrees = (firsts == state.first) & (lengths >= state.tokens)
        return firsts[agrees], lengths[agrees]
