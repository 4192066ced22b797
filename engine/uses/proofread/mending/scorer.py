"""The proofreader's head: from the encoder's states to a probability for each choice.

A candidate's score is the sum of three parts: how likely its kind of edit is here, how much the
masked LM prefers it to the word that stands there, and how alike the two are. That is the posterior
under noise that prefers similar words. Tagging edits in place of writing text follows GECToR
(arXiv 2005.12592), and gaps that a later pass fills follow the Levenshtein Transformer
(arXiv 1905.11006).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engine.models.tokenizer import Tokenizer
from engine.runtime.encoder import Encoder
from engine.uses.proofread.choices.code import CodeChooser
from engine.uses.proofread.choices.kinds import (
    CLUES,
    INSERTIONS,
    KEEP,
    REPLACEMENTS,
    Candidate,
    Choices,
    Chooser,
    Likeness,
)
from engine.uses.proofread.choices.prose import ProseChooser
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import GAP, PROSE, Unit

_HIDDEN = 192
_EVIDENCE = 2 + len(Likeness._fields)  # the LM's preference at a word's first and last token
_KIND, _INSERTION, _CLUE = (
    {name: index for index, name in enumerate(names)} for names in (REPLACEMENTS, INSERTIONS, CLUES)
)
# The optimiser moves every weight by about the same step. These set what a step does to a score.
_STATE_GAIN, _CLUE_GAIN = 0.25, 4.0
# What the evidence counts for before any training. The trained weights are added to it.
_PRIOR = (0.4, 0.1, *Likeness(-1.2, -0.7, 0.7, 0.5, 0.7, 0.5))
_KEEP_PRIOR = 5.0
_LONGEST_UNIT = 8  # tokens. The middle of a longer one, such as a link, is not read.
_PIN_MARK = " §"


def head_shapes(width: int) -> dict[str, tuple[int, ...]]:
    """The shape of each of the head's tensors."""
    outputs = len(REPLACEMENTS) + len(INSERTIONS)
    return {
        "head.states.a": (_HIDDEN, 3 * width),
        "head.clues": (_HIDDEN + outputs, len(CLUES)),
        "head.outputs": (outputs, _HIDDEN),
        "head.evidence": (1 + len(REPLACEMENTS), _EVIDENCE),  # shared, and then for each kind
    }


def chooser_for(
    units: Sequence[Unit], language: str, lexicon: Lexicon, pins: Collection[str]
) -> Chooser:
    """The choices at each of these units."""
    if language == PROSE:
        return ProseChooser(units, lexicon, pins)
    return CodeChooser(units, lexicon, pins, language)


@dataclass(frozen=True)
class TextWindow:
    """A stretch of text as the model reads it. Its last unit only marks where it ends."""

    units: Sequence[Unit]
    choices: Sequence[Choices]  # the first of each unit's candidates is the unit itself
    ids: list[int]
    rows: list[tuple[int, int, int]]  # for each unit: the token before it, its first and its last


class WindowMaker:
    """Tokenises each unit by itself, so that no token straddles two of them."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._opening = tokenizer, tokenizer.encode_document("")[0]
        self.ids = lru_cache(maxsize=100_000)(self._ids)

    def window(
        self, units: Sequence[Unit], chooser: Chooser, places: range, pins: Collection[str]
    ) -> TextWindow:
        """The window over these places. What goes before its first unit is another's to say."""
        ids, rows, choices = [self._opening], [], []
        for place in places:
            unit, before, found = units[place], len(ids) - 1, chooser(place)
            ids += self.ids(_PIN_MARK) if unit.word in pins else ()
            tokens = self.ids(unit.text)
            rows.append((before, len(ids), len(ids) + len(tokens) - 1))
            ids += tokens
            if place == places.start:
                others = () if unit.kind == "break" else found.candidates
                found = found._replace(candidates=others, insertions={})
            choices.append(
                found._replace(candidates=(Candidate(unit.text, KEEP), *found.candidates))
            )
        rows.append((len(ids) - 1, len(ids), len(ids)))
        choices.append(chooser(places.stop)._replace(candidates=(Candidate("", KEEP),)))
        ids.append(self._tokenizer.closing_id or 0)
        return TextWindow(units[places.start : places.stop + 1], choices, ids, rows)

    def _ids(self, text: str) -> list[int]:
        if text.endswith(GAP):
            return [self._tokenizer.mask_id or 0]
        if text.isspace():
            text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip(" ").expandtabs(4)
        ids = self._tokenizer.encode(text[:60] + text[60:][-20:])
        if not self._tokenizer.special_ids.isdisjoint(ids):
            ids = self._tokenizer.encode_plain(text[:60])
        ids = ids if len(ids) <= _LONGEST_UNIT else ids[: _LONGEST_UNIT - 2] + ids[-2:]
        return ids or [self._tokenizer.closing_id or 0]


@dataclass(frozen=True)
class Scores:
    """Log-probabilities for the units of some windows, in order."""

    candidates: Tensor  # [units, most candidates]
    insertions: Tensor  # [units, INSERTIONS]


def score(
    head: Mapping[str, Tensor],
    encoder: Encoder,
    maker: WindowMaker,
    windows: Sequence[TextWindow],
    states: Sequence[Tensor],
) -> Scores:
    """`states` has each window's hidden states, [tokens, width]."""
    hidden, device = torch.cat(list(states)), encoder.device
    starts = np.cumsum([0, *map(len, states)])
    rows = np.concatenate(
        [np.add(w.rows, start) for w, start in zip(windows, starts, strict=False)]
    )
    choices = [choice for window in windows for choice in window.choices]
    clues = np.zeros((len(choices), len(CLUES)), np.float32)
    allowed = np.zeros((len(choices), len(INSERTIONS)), bool)
    listed, likenesses = [], []
    for place, choice in enumerate(choices):
        clues[place, [_CLUE[clue] for clue in choice.clues]] = _CLUE_GAIN
        allowed[place, [0, *(_INSERTION[kind] for kind in choice.insertions)]] = True
        present = maker.ids(choice.candidates[0].text)
        for column, (text, kind, likeness) in enumerate(choice.candidates):
            ids = maker.ids(text) if text else present
            listed.append((place, column, _KIND[kind], ids[0], ids[-1]))
            likenesses.append(likeness)
    places, columns, kinds, *tokens = torch.tensor(np.array(listed), device=device).T
    unit_rows = torch.tensor(rows, device=device)

    from_clues = F.linear(torch.tensor(clues, device=device), head["head.clues"])
    around = (_STATE_GAIN * (hidden.float() / 2).tanh())[unit_rows].flatten(1)
    inner = F.gelu(F.linear(around, head["head.states.a"]) + from_clues[:, :_HIDDEN])
    logits = F.linear(inner, head["head.outputs"]) + from_clues[:, _HIDDEN:]
    by_kind, insertions = logits.split([len(REPLACEMENTS), len(INSERTIONS)], 1)

    features, evidence = encoder.head_features(hidden).float(), []
    for end, ids in enumerate(tokens, 1):
        at = features.index_select(0, unit_rows[places, end])
        logit = (at * encoder.embedding[ids].float()).sum(1) + encoder.output_bias[ids]
        evidence.append(logit - logit[columns == 0][places])
    alike = torch.tensor(np.array(likenesses, np.float32), device=device)
    trained = _CLUE_GAIN * head["head.evidence"]
    # The LM's logits are several times as large as the other evidence, so they learn more slowly.
    trained = torch.cat([trained[:, :2] / 8, trained[:, 2:]], 1)
    weights = trained.new_tensor(_PRIOR) + trained[0] + trained[1:][kinds]
    flat = (torch.cat([torch.stack(evidence, 1), alike], 1) * weights).sum(1)
    flat = flat + by_kind[places, kinds] + _KEEP_PRIOR * (columns == 0)

    table = flat.new_full((len(choices), int(columns.max()) + 1), -torch.inf)
    insertions = insertions + _KEEP_PRIOR * (torch.arange(len(INSERTIONS), device=device) == 0)
    return Scores(
        table.index_put((places, columns), flat).log_softmax(1),
        insertions.masked_fill(~torch.tensor(allowed, device=device), -torch.inf).log_softmax(1),
    )
