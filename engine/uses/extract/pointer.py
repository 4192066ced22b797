"""Scores a field's possible values: a pointer network (arXiv 1506.03134) under a span model.

Each mask points at the place that it should copy, or at padding. The line's last row points at the
value's last place, and rates each place as inside the value or not. A value's score is the sum of
those, and only unbroken runs of places are scored, so a value cannot be spliced from two.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.runtime.encoder import Encoder
from engine.uses.extract.fields import FieldState
from engine.uses.extract.layout import FormLayout, FormRows

_KEYS, _QUERIES, _ABSENCE = "pointer.keys.a", "pointer.queries", "pointer.absence"
_POINTERS = 3  # to a mask's own token, to the last token, and to all inside the value
_POINTER_SIZE = 64
_LATER_MASK_WEIGHT = 0.25  # they mostly repeat what the first mask and the end say
_INSIDE_BIAS = 3.0  # so that, before training, a long value costs little
_ITEM_COST, _PLACE_COST = 2.0, 0.3  # so that, before training, a list has a few short items
_NEVER = -1e4


def pointer_shapes(width: int) -> dict[str, tuple[int, ...]]:
    """The shape of each tensor that the pointer learns."""
    both = (_POINTERS * _POINTER_SIZE, width)
    return {_KEYS: both, _QUERIES: both, _ABSENCE: (2, width)}


@dataclass(frozen=True)
class ValueScores:
    """The values that agree with what has settled of one field. Null is a span of no places."""

    firsts: Tensor  # [values]: each one's first place
    lengths: Tensor  # [values]
    scores: Tensor  # [values]: logits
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
        alone = F.softplus(start + inside + end)
        steps = torch.stack([alone, start + inside, inside + end, inside], 1).view(-1, 2, 2)
        reach = 1
        while reach < len(steps):  # a parallel scan, in which each round doubles the reach
            joined = (steps[:-reach, :, :, None] + steps[reach:, None]).logsumexp(2)
            steps, reach = torch.cat([steps[:reach], joined]), 2 * reach
        return F.pad(steps[:, 0, 0], (1, 0))


class Pointer:
    """Turns one pass's hidden states into scores for each field's values."""

    def __init__(self, weights: Mapping[str, Tensor], encoder: Encoder, layout: FormLayout) -> None:
        self._weights, self._encoder, self._layout = weights, encoder, layout
        ids = torch.tensor(layout.place_ids, device=encoder.device)
        self._output_layer = Encoder.output_layer(encoder, ids)

    def score(
        self, hidden: Tensor, rows: FormRows, states: Mapping[int, FieldState]
    ) -> dict[int, ValueScores | ItemScores]:
        """For each of these open fields. `hidden` is [rows, width], the prompt's rows included."""
        weights, slots = self._weights, [rows.slots[field] for field in states]
        at_slots = hidden[[row for own in slots for row in own]]
        at_ends = (hidden[[own.start for own in slots]] + hidden[[own.stop for own in slots]]) / 2
        keys = F.linear(hidden[rows.place_rows].float(), weights[_KEYS]).chunk(_POINTERS, -1)
        queries = (weights[_QUERIES] / _POINTER_SIZE**0.5).chunk(_POINTERS)

        def pointing(kind: int, asking: Tensor) -> Tensor:
            return F.linear(asking.float(), queries[kind]) @ keys[kind].T

        def with_absence(kind: int, asking: Tensor, logits: Tensor) -> Tensor:
            absent = asking.float() @ weights[_ABSENCE][kind]
            return torch.cat([logits, absent[:, None]], 1).log_softmax(-1).cpu()

        # The masked LM already knows how to copy a word, so its own guess is the starting point.
        copying = self._output_layer(self._encoder.head_features(at_slots)).float().log_softmax(-1)
        own_tokens = with_absence(0, at_slots, pointing(0, at_slots) + copying)
        last_tokens = with_absence(1, at_ends, pointing(1, at_ends))
        inside_logits = pointing(2, at_ends).cpu()
        inside = F.logsigmoid(inside_logits + _INSIDE_BIAS)
        inside_before = F.pad(inside.cumsum(1), (1, 0))
        by_field, found = own_tokens.split(list(map(len, slots))), {}
        first_tokens = with_absence(0, at_ends, pointing(0, at_ends))
        for row, (field, state) in enumerate(states.items()):
            if self._layout.fields[field].is_list:
                # A place starts or ends an item as far as it is preferred to padding.
                start, end = (p[row, :-1] - p[row, -1] - _ITEM_COST for p in (first_tokens, last_tokens))
                logits = torch.stack([start, inside_logits[row] - _PLACE_COST, end])
                allowed = self._layout.edges(field)
                found[field] = ItemScores(logits[:, : allowed.shape[1]].where(allowed, _NEVER))
            else:
                found[field] = self._score_values(
                    field, state, by_field[row], last_tokens[row], inside_before[row]
                )
        return found

    def _score_values(
        self,
        field: int,
        state: FieldState,
        pointers: Tensor,
        last_token: Tensor,
        inside_before: Tensor,
    ) -> ValueScores:
        firsts, lengths = self._agreeing_values(field, state)
        slots, padding = torch.arange(len(pointers)), pointers.shape[1] - 1
        weight = torch.where(slots == 0, 1.0, _LATER_MASK_WEIGHT)
        weight[: state.tokens] = 0
        # copied[n, first]: the first n slots copy the places from `first` on. The rest are padding.
        ahead = (torch.arange(padding) + slots[:, None]).clamp_max(padding)
        copied = F.pad((weight[:, None] * pointers.gather(1, ahead)).cumsum(0), (0, 0, 1, 0))
        padded = F.pad((weight * pointers[:, padding]).flip(0).cumsum(0).flip(0), (0, 1))
        shown, stops = lengths.clamp_max(len(slots)), firsts + lengths
        scores = (
            copied[shown, firsts]
            + padded[shown]
            + last_token[torch.where(lengths > 0, stops - 1, padding)]
            + (inside_before[stops] - inside_before[firsts])
        )
        return ValueScores(firsts, lengths, scores, pointers)

    def _agreeing_values(self, field: int, state: FieldState) -> tuple[Tensor, Tensor]:
        firsts, lasts = self._layout.candidates(field)
        lengths = lasts - firsts + 1
        if not (self._layout.fields[field].required and len(firsts)):
            firsts, lengths = F.pad(firsts, (0, 1)), F.pad(lengths, (0, 1))  # null
        if not state.tokens:
            return firsts, lengths
        agrees = (firsts == state.first) & (lengths >= state.tokens)
        return firsts[agrees], lengths[agrees]
