"""What one forward pass changed, and the canvas that those changes add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

# How a token came to settle. "exact": it is the base model's own choice at that place.
# "lenient": the base preferred another, but not by much. "unchecked": the base was not asked.
# "pinned": the user put it there.
Check = Literal["exact", "lenient", "unchecked", "pinned"]


@dataclass(frozen=True, slots=True)
class Token:
    """A token at one position, with what the model thought of it."""

    position: int  # in the answer, from 0
    id: int
    confidence: float  # the model's probability of it, before creativity
    alternatives: tuple[tuple[int, float], ...]  # the five likeliest ids, with probabilities
    check: Check | None = None  # on settled tokens only


@dataclass(frozen=True, slots=True)
class Frame:
    """Changes apply in the order of the fields. Guesses replace all earlier guesses."""

    block: int  # whose budget paid for the pass
    taken_back: tuple[int, ...] = ()  # positions
    settled: tuple[Token, ...] = ()
    drafted: tuple[Token, ...] = ()
    guesses: tuple[Token, ...] = ()
    seconds: float = 0.0  # since the run began, prompt included
    memory_bytes: int = 0
    candidate: int = 0  # which canvas it is about, in a best-of-N run
    shares_pass: bool = False  # it came from the same pass as the frame before it
    score: float | None = None  # on the chooser's pass over a finished canvas; lower is better

    @property
    def tokens(self) -> tuple[Token, ...]:
        """Every token that the pass settled, drafted or guessed."""
        return (*self.settled, *self.drafted, *self.guesses)

    @property
    def token_ids(self) -> set[int]:
        """Every id that the frame names, alternatives included."""
        others = {id_ for token in self.tokens for id_, _ in token.alternatives}
        return others | {token.id for token in self.tokens}


@dataclass
class Canvas:
    """The answer's positions as they stand. Any that is not listed is masked."""

    settled: dict[int, Token] = field(default_factory=dict)
    drafts: dict[int, Token] = field(default_factory=dict)
    guesses: dict[int, Token] = field(default_factory=dict)
    front: int = 0  # the first position that is not settled
    candidate: int = 0

    def apply(self, frame: Frame) -> None:
        """Moves on by one pass, unless that was another canvas's."""
        if frame.candidate != self.candidate:
            return
        for position in frame.taken_back:
            self.drafts.pop(position, None)
            self.settled.pop(position, None)
            self.front = min(self.front, position)
        for token in frame.settled:
            self.drafts.pop(token.position, None)
            self.settled[token.position] = token
        self.drafts.update({token.position: token for token in frame.drafted})
        self.guesses = {token.position: token for token in frame.guesses}
        while self.front in self.settled:
            self.front += 1

    def frame_toward(
        self,
        block: int,
        settled: Sequence[Token] = (),
        drafts: Sequence[Token] = (),
        guesses: Sequence[Token] = (),
    ) -> Frame:
        """The frame that settles these tokens, and leaves exactly these drafts and guesses."""
        standing = {token.position: token.id for token in (*settled, *drafts)}
        return Frame(
            block,
            taken_back=tuple(sorted(p for p, d in self.drafts.items() if standing.get(p) != d.id)),
            settled=tuple(settled),
            drafted=tuple(draft for draft in drafts if self.drafts.get(draft.position) != draft),
            guesses=tuple(guesses),
        )

    def settled_ids(self, start: int = 0) -> list[int]:
        """The unbroken settled text from `start` to the front."""
        return [self.settled[position].id for position in range(start, self.front)]
