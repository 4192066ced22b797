"""A proofreading run: a text's units, and the edits that each pass made to them."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, takewhile
from typing import ClassVar

from pydantic import with_config
from typing_extensions import override

from engine.core.documents import JSON_RULES
from engine.core.frames import Canvas, Frame
from engine.core.runs import FinishReason, Run
from engine.uses.proofread.text.draft import interleaved
from engine.uses.proofread.text.units import JAVASCRIPT, PROSE, PYTHON


@dataclass(frozen=True)
class TextEdit:
    """A text to put in place of the prompt's characters from `start` up to `end`."""

    start: int
    end: int
    text: str
    confidence: float


@with_config(JSON_RULES)
@dataclass(kw_only=True, repr=False)
class ProofreadRun(Run):
    """Its ids stand for texts of its own, and `prompt_ids` are the units of the prompt.

    `text/draft.py` explains the positions. Only those that differ from the prompt are settled.
    A draft is a gap that a later pass will fill, and a guess is a doubt that led to no edit.
    """

    canvas_kind: ClassVar[str] = "edits"
    has_fixed_canvas: ClassVar[bool] = True

    text_tokens: int = 0  # the prompt's length, in the model's tokens
    clean: str | None = None  # what the user gave, if mistakes were added to it

    @override
    def validate_start(self) -> None:
        if not self.messages or {*self.prompt_ids} - self.pieces.keys():
            raise ValueError("the prompt is missing, or a unit has no text")
        if self.decode(self.prompt_ids) != self.original:
            raise ValueError("the units do not add up to the prompt")

    @override
    def can_follow(self, frame: Frame, canvas: Canvas) -> bool:
        return (
            all(0 <= token.position < 2 * len(self.prompt_ids) for token in frame.tokens)
            and all(at in canvas.drafts or at in canvas.settled for at in frame.taken_back)
            and frame.block == 0
        )

    @override
    def block_of(self, position: int) -> int:
        return 0

    @override
    def reason_to_finish(self, canvas: Canvas, end_ids: Container[int]) -> FinishReason | None:
        return self.finish_reason  # the loop sets it, once a pass finds nothing more

    @override
    def rows(self, canvas: Canvas) -> list[tuple[str, Sequence[int]]]:
        return [("", sorted(canvas.settled | canvas.drafts))]

    @property
    @override
    def original(self) -> str:
        return self.messages[-1].content

    @property
    def language(self) -> str:
        """The language whose units the text was split in."""
        return {"": PROSE, PYTHON: PYTHON}.get(self.edits.language, JAVASCRIPT)

    def texts(self, canvas: Canvas | None = None) -> list[str]:
        """The text at each position: on this canvas, or else before any edit."""
        texts = interleaved([self.decode([id_]) for id_ in self.prompt_ids])
        for position, token in canvas.settled.items() if canvas else ():
            texts[position] = self.decode([token.id])
        return texts

    @override
    def preview(self, canvas: Canvas) -> str:
        return "".join(self.texts(canvas))

    @property
    @override
    def text(self) -> str:
        return self.preview(self.canvas())

    @property
    @override
    def output_ids(self) -> list[int]:
        settled = self.canvas().settled
        return [settled[position].id for position in sorted(settled)]

    def changes(self) -> Iterator[TextEdit]:
        """The edits, in reading order. None takes in a space that it leaves as it was."""
        before = self.texts()
        starts = [0, *accumulate(map(len, before))]
        for position, token in sorted(self.canvas().settled.items()):
            old, new = before[position], self.decode([token.id])
            pairs = zip(old, new, strict=False)
            skipped = len(
                [*takewhile(lambda pair: pair[0] == pair[1] and pair[0].isspace(), pairs)]
            )
            start, end = starts[position] + skipped, starts[position + 1]
            yield TextEdit(start, end, new[skipped:], token.confidence)

    @override
    def tokens_written(self, canvas: Canvas) -> int:
        """The whole text counts, since a left-to-right model would have to write all of it."""
        return self.text_tokens if self.frames else 0

    @override
    def lead_over(self, baseline: Run) -> float:
        """Both did the same job, so the times compare, even if the baseline left some text out."""
        return baseline.seconds / self.seconds

    @property
    @override
    def pass_budget(self) -> int:
        return self.forward_passes if self.baseline else self.settings.steps_per_block

    @override
    def particular_figures(self) -> dict[str, object]:
        found = {"prompt_tokens": self.text_tokens, "edits": list(map(asdict, self.changes()))}
        return found | ({"noised": self.original} if self.clean else {})
