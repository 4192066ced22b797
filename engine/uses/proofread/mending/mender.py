"""The reverse process: read, make the edits that are sure, and read again what they changed."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor

from engine.decoding.predictor import EncoderRequest, run_pass
from engine.runtime.encoder import Encoder
from engine.uses.proofread.choices.kinds import OPEN_GAP
from engine.uses.proofread.mending import policy
from engine.uses.proofread.mending.code_policy import Program, choose_in_code, is_safe_in_sound_code
from engine.uses.proofread.mending.proposals import Proposal, proposals_of
from engine.uses.proofread.mending.scorer import TextWindow, WindowMaker, chooser_for, score
from engine.uses.proofread.text.draft import EditedText, interleaved
from engine.uses.proofread.text.language import first_fault, grammar_of
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import PROSE, split_units, windows_of

# Edits that leave a word the same word. After any other, a real word is not edited again, or it
# could drift through a chain of confusions.
_HARMLESS = ("capital", "join", "space", "delete")


@dataclass(frozen=True)
class Weights:
    """All that a proofreader needs in memory."""

    encoder: Encoder  # with the adapter's updates merged in
    head: Mapping[str, Tensor]
    lexicon: Lexicon
    maker: WindowMaker


class Mender:
    """Mends one text. A pass is `ask` until the answer is True, then `choose`, then `apply`."""

    def __init__(self, weights: Weights, text: str, language: str, pins: Collection[str]) -> None:
        self._weights, self._language, self._pins = weights, language, pins
        units = split_units(text, language)
        self.original = interleaved([unit.text for unit in units])
        self.draft = EditedText(self.original)
        # The position of each window's first unit, and of the text's end.
        windows = windows_of(units, language)
        self._edges = [2 * place + 1 for place in (*(w.start for w in windows), len(units) - 1)]
        self._proposals: dict[int, list[Proposal]] = {}  # of the windows that are as last read
        self._unread: list[tuple[int, TextWindow]] = []
        self._mended = Counter[int]()  # edits in each window
        self._tried: set[tuple[int, str]] = set()  # each text that a position has been given
        self._reworded: set[int] = set()
        self._grammar = grammar_of(text, language)
        self._began_sound = language != PROSE and not first_fault(text, self._grammar)

    def ask(self, most_tokens: int) -> EncoderRequest:
        """Asks for more of the windows that have changed. The answer is True once all are read."""
        self._unread = self._unread or self._changed_windows()
        batch: list[tuple[int, TextWindow]] = []
        while self._unread and most_tokens > 0:
            batch.append(self._unread.pop())
            most_tokens -= len(batch[-1][1].ids)
        weights, windows = self._weights, [window for _, window in batch]

        def finish(states: list[Tensor]) -> bool:
            if windows:
                scores = score(weights.head, weights.encoder, weights.maker, windows, states)
                numbers = (number for number, _ in batch)
                self._proposals |= zip(numbers, proposals_of(windows, scores), strict=True)
            return not self._unread

        readers = [weights.encoder.reader([])] * len(windows)
        return EncoderRequest(weights.encoder, readers, [window.ids for window in windows], finish)

    def read_around(self, position: int) -> None:
        """Reads only the window that holds this position."""
        others = {*range(len(self._edges) - 1)} - {self._window_of(position)}
        self._proposals = {number: [] for number in others}
        run_pass([self.ask(1)])

    def _changed_windows(self) -> list[tuple[int, TextWindow]]:
        weights, units = self._weights, split_units(self.draft.text, self._language)
        chooser = chooser_for(units, self._language, weights.lexicon, self._pins)
        starts = [unit.start for unit in units]
        edges = [bisect_left(starts, self.draft.starts[edge]) for edge in self._edges]
        edges = [0, *(min(edge, len(units) - 1) for edge in edges[1:-1]), len(units) - 1]
        self._origins = [starts[edge] for edge in edges]
        return [
            (number, weights.maker.window(units, chooser, range(*span), self._pins))
            for number, span in enumerate(pairwise(edges))
            if number not in self._proposals and span[0] < span[1]
        ]

    def doubts(self) -> dict[int, list[Proposal]]:
        """Each window's proposals, at their places in the text as it stands."""
        found = {}
        for number, proposals in self._proposals.items():
            moved = (proposal.moved(self._origins[number]) for proposal in proposals)
            found[number] = [proposal for proposal in moved if self._is_allowed(proposal)]
        return found

    def _is_allowed(self, proposal: Proposal) -> bool:
        position = self.draft.position_of(proposal.change)
        if proposal.best.kind == OPEN_GAP and self.draft.texts[position]:
            return False  # a gap has a position to itself
        if position not in self._reworded and self.draft.texts[position] == self.original[position]:
            return (position, proposal.best.text) not in self._tried
        if "gap" in proposal.clues:
            return True
        texts = self.draft.rewritten([proposal.change])
        undoes = texts.get(position) == self.original[position]
        drifts = position in self._reworded and proposal.best.kind not in _HARMLESS
        return undoes or not (drifts or self._tried & texts.items())

    def choose(
        self,
        doubts: Mapping[int, Sequence[Proposal]],
        threshold: float,
        creativity: float,
        generator: random.Random,
        is_last: bool,
    ) -> list[Proposal]:
        """This pass's edits. A gap is always filled or closed, and the last pass opens none."""
        sure = []
        for number, proposals in doubts.items():
            needed = threshold
            if self._language == PROSE:
                needed = policy.prose_threshold(proposals, self._mended[number], threshold)
            for proposal in proposals:
                drawn = policy.sampled(proposal, creativity, generator) if creativity else proposal
                is_sure = drawn and policy.sureness(drawn) >= needed * max(1 - creativity, 0)
                if drawn and is_sure and not (is_last and drawn.best.kind == OPEN_GAP):
                    sure.append(drawn)
                elif "gap" in proposal.clues:
                    sure.append(proposal)
        if self._language == PROSE:
            return policy.independent(sure, is_last)
        if self._began_sound:
            is_trained = self._grammar == self._language
            sure = [edit for edit in sure if is_trained and is_safe_in_sound_code(edit)]
        everything = [proposal for proposals in doubts.values() for proposal in proposals]
        program = Program(self.draft.text, self._grammar)
        return choose_in_code(program, everything, sure, threshold, is_last)

    def apply(
        self, edits: Sequence[Proposal], doubts: Mapping[int, Sequence[Proposal]]
    ) -> dict[int, str]:
        """Makes the edits. Returns the new text at each position that they changed."""
        texts = self.draft.rewritten([edit.change for edit in edits])
        for edit in edits:
            is_real_word = edit.word and {"prose", "in dictionary"} <= {*edit.clues}
            if is_real_word and edit.best.kind not in _HARMLESS:
                self._reworded.add(self.draft.position_of(edit.change))
        self.rewrite(texts)
        made = set(edits)
        for number in doubts.keys() - self._proposals.keys() if self._language == PROSE else ():
            if policy.leaves_no_doubt(doubts[number], made, self._weights.lexicon.confused_with):
                self._proposals[number] = []
        return texts

    @property
    def has_more_to_read(self) -> bool:
        """Whether the last edits left any window to be read again."""
        return len(self._proposals) < len(self._edges) - 1

    def rewrite(self, texts: Mapping[int, str]) -> None:
        """Puts these texts at their positions, and so leaves their windows to be read again."""
        for number in map(self._window_of, texts):
            self._proposals.pop(number, None)
            self._mended[number] += 1
        self._tried |= texts.items()
        self.draft = self.draft.with_texts(texts)

    def _window_of(self, position: int) -> int:
        return max(bisect_left(self._edges, position + 1) - 1, 0)
