"""A run: prompt, settings, model identity and all frames. It opens without its model."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from textwrap import shorten
from typing import ClassVar, Literal

from pydantic import with_config

from engine.core.documents import JSON_RULES, ShownInNotebooks
from engine.core.frames import Canvas, Frame, Token
from engine.core.identity import ModelIdentity
from engine.core.insights import Insights
from engine.core.messages import Message
from engine.core.settings import LARGEST_SEED, LONGEST_BLOCK, Settings
from engine.core.words import counted

MOST_BLANKS = 2 * LONGEST_BLOCK  # on a canvas with pinned text
_SEED_STRIDE = 1_000_003  # between a run's canvases, so that runs with nearby seeds share none

FinishReason = Literal["stop", "length", "cancelled"]


@dataclass(frozen=True)
class Edits:
    """What a run that was made by editing or continuing another must remember."""

    unverified_prefix: list[int] = field(default_factory=list)  # places in `prefix_ids`
    held: list[int] = field(default_factory=list)  # places in `answer_ids` that the user pinned
    word_starts: list[int] = field(default_factory=list)  # blanks that must begin with a space
    word_ends: list[int] = field(default_factory=list)  # the position after each pinned word
    # Where a tokenizer would respell the user's text, a negative id holds the spelling. This
    # maps each to the id that the model reads.
    stand_ins: dict[int, int] = field(default_factory=dict)
    noised: dict[int, int] = field(default_factory=dict)  # in a restored text: what each mask hid
    language: str = ""  # of a restored text that is code

    @property
    def fences(self) -> tuple[str, str]:
        """The Markdown to put before and after the text. Only restored bare code needs any."""
        return (f"````{self.language}\n", "\n````") if self.language else ("", "")


@with_config(JSON_RULES)
@dataclass(kw_only=True, repr=False)
class Run(ShownInNotebooks):
    """One answer: what was asked, of which model, and a frame for each pass.

    This is text that grows until an end token. A use with another kind of canvas subclasses it.
    `engine.core.figures` computes the figures that are not public names here, and what the front
    ends say of a run is in `mercury_ui.views.run`.
    """

    canvas_kind: ClassVar[str] = "masks"
    has_fixed_canvas: ClassVar[bool] = False  # it is denoised all at once, and ends when it is full
    has_random_noise: ClassVar[bool] = False  # unsettled positions hold random tokens, not masks
    has_passes: ClassVar[bool] = True  # each frame is a pass, and holds the model's own tokens

    messages: list[Message]  # as the model read them
    settings: Settings
    model: ModelIdentity
    baseline: bool
    with_lookups: bool = False  # a baseline that verifies looked-up tokens too
    prompt_ids: list[int]
    prefix_ids: list[int] = field(default_factory=list)  # answer text that was given, not denoised
    raw: bool = False  # the prompt was continued as it stands, without a chat template
    block_offset: int = 0  # positions of the first block that the prompt takes up
    pinned: dict[int, int] = field(default_factory=dict)  # ids that never change, by position
    edits: Edits = field(default_factory=Edits)
    retired_settings: dict[str, int] = field(default_factory=dict)  # that an old file was made with
    finish_reason: FinishReason | None = None  # None until it ends
    seconds: float = 0.0
    pieces: dict[int, bytes] = field(default_factory=dict)  # the text of each id in the frames
    frames: list[Frame] = field(default_factory=list)
    insights: Insights = field(default_factory=Insights)  # about the chosen canvas

    def __repr__(self) -> str:
        text = shorten(self.text, 60, placeholder=" …")
        passes = f"{counted(self.forward_passes, 'pass')}, " if self.has_passes else ""
        figures = f"{counted(self.token_count, 'token')} in {passes}{self.seconds:.2f} s"
        return f"<Run of {self.model.name}: {figures}: {text!r}>"

    def __post_init__(self) -> None:
        """A file's frames must add up to a canvas, since players trust them."""
        self.validate_start()
        canvases, seconds = {n: self.blank_canvas(n) for n in range(self.candidates)}, 0.0
        for frame in self.frames:
            if frame.token_ids - self.pieces.keys():
                raise ValueError("a token has no text")
            canvas = canvases.get(frame.candidate)
            is_in_time = seconds <= frame.seconds <= self.seconds
            if not (canvas and self.can_follow(frame, canvas) and is_in_time):
                raise ValueError("a frame does not follow from the one before")
            canvas.apply(frame)
            seconds = frame.seconds

    def validate_start(self) -> None:
        """Raises `ValueError` unless what it was given makes a blank canvas."""
        given = {*self.prefix_ids, *self.pinned.values(), *self.edits.noised.values()}
        if not self.messages or given - self.pieces.keys():
            raise ValueError("the prompt is missing, or a token has no text")
        size = min(self.settings.max_tokens, len(self.pinned) + MOST_BLANKS)
        if self.has_fixed_canvas and size < self.settings.max_tokens:
            raise ValueError("the canvas is larger than any model's")
        if any(position not in range(size) for position in self.pinned):
            raise ValueError("a pinned token is off the canvas")
        if self.block_offset not in range(self.settings.block_length):
            raise ValueError("the first block is off the canvas")

    def can_follow(self, frame: Frame, canvas: Canvas) -> bool:
        """Whether a pass could have made this frame from this canvas."""
        reach = range(min(self.settings.max_tokens, canvas.front + 4 * LONGEST_BLOCK))
        return (
            all(token.position in reach for token in frame.tokens)
            and all(at in canvas.drafts or at in canvas.settled for at in frame.taken_back)
            and frame.block == (self.block_of(canvas.front) if frame.score is None else 0)
        )

    # The canvas.

    def block_of(self, position: int) -> int:
        """The block that holds a position of the canvas."""
        return (position + self.block_offset) // self.settings.block_length

    def block_span(self, block: int) -> range:
        """A block's positions."""
        return self.settings.block_span(block, self.block_offset)

    def block_budget(self, block: int) -> int:
        """The most passes that the block may take."""
        blanks = sum(position not in self.pinned for position in self.block_span(block))
        if self.baseline:
            return blanks
        extra = self.retired_settings.get("refine", 0)
        return min(self.settings.steps_per_block, blanks) + min(extra, blanks)

    def blank_canvas(self, candidate: int | None = None) -> Canvas:
        """The canvas before the first pass: only the pins have settled."""
        canvas = Canvas(candidate=self.chosen if candidate is None else candidate)
        pins = (Token(position, id_, 1.0, (), "pinned") for position, id_ in self.pinned.items())
        canvas.apply(Frame(0, settled=tuple(pins), candidate=canvas.candidate))
        return canvas

    def canvas(self, step: int | None = None) -> Canvas:
        """The canvas after `step` frames, or after all of them."""
        canvas = self.blank_canvas()
        for frame in self.frames[:step]:
            canvas.apply(frame)
        return canvas

    def reason_to_finish(self, canvas: Canvas, end_ids: Container[int]) -> FinishReason | None:
        """Why the answer ends with this canvas, if it does."""
        if canvas.front and canvas.settled[canvas.front - 1].id in end_ids:
            return "stop"
        if canvas.front < self.settings.max_tokens:
            return None
        return "stop" if self.has_fixed_canvas else "length"

    def rows(self, canvas: Canvas) -> list[tuple[str, Sequence[int]]]:
        """The positions in reading order, in rows that may have a heading."""
        return [("", range(max([*canvas.settled, *canvas.drafts, *canvas.guesses, -1]) + 1))]

    def group_of(self, position: int) -> int:
        """Positions of one group are guessed as one value. In text, each is alone."""
        return position

    # Best of N.

    @property
    def candidates(self) -> int:
        """How many canvases it denoises. Each has a frame of its own for every pass."""
        return 1 if self.baseline else self.settings.best_of

    @property
    def scores(self) -> dict[int, float]:
        """The score that the chooser gave to each canvas that it has read."""
        frames = self.frames if self.candidates > 1 else ()
        return {frame.candidate: frame.score for frame in frames if frame.score is not None}

    @property
    def chosen(self) -> int:
        """The canvas that is the answer. Until the chooser has read any, that is the first."""
        scores = self.scores
        return min(scores, key=scores.__getitem__, default=0)

    def candidate(self, index: int | None = None) -> "Run":
        """Returns one canvas, or else the chosen one, as the plain run that its seed gives."""
        if self.candidates == 1:
            return self
        index = self.chosen if index is None else index
        seed = (self.settings.seed + index * _SEED_STRIDE) & LARGEST_SEED
        frames = [
            frame for frame in self.frames if frame.candidate == index and frame.score is None
        ]
        return replace(
            self,
            settings=replace(self.settings, best_of=1, seed=seed),
            frames=[replace(frame, candidate=0, shares_pass=False) for frame in frames],
            insights=Insights(),
        )

    # The text.

    def model_ids(self, ids: Iterable[int]) -> list[int]:
        """The ids as the model reads them, with any stand-ins replaced."""
        return [self.edits.stand_ins.get(id_, id_) for id_ in ids]

    @property
    def given_ids(self) -> list[int]:
        """All that the model reads before the canvas: the prompt, and the answer's given start."""
        return self.prompt_ids + self.model_ids(self.prefix_ids)

    @property
    def output_ids(self) -> list[int]:
        """The settled answer up to its first gap, with the end token if there is one."""
        return self.canvas().settled_ids()

    @property
    def answer_ids(self) -> list[int]:
        """The answer's given start, and then `output_ids`."""
        return self.prefix_ids + self.output_ids

    @property
    def text(self) -> str:
        """The answer up to its first gap."""
        return self.decode(self.answer_ids)

    def decode(self, ids: list[int]) -> str:
        """The text of these ids. It leaves out a character whose bytes are not all there."""
        return b"".join(self.pieces[id_] for id_ in ids).decode(errors="ignore")

    @property
    def original(self) -> str:
        """A restored text, as it was before the noise."""
        ids = self.pinned | self.edits.noised
        return self.decode([*self.prefix_ids, *(ids[position] for position in sorted(ids))])

    def spell(self, ids: list[int]) -> str:
        """Returns the text that an API client is sent for these first ids of the answer."""
        return self.decode(ids)

    def preview(self, canvas: Canvas) -> str | None:
        """Returns the whole text as it reads now, if none of it is final until the run ends."""
        return None

    # Figures.

    @property
    def solved(self) -> bool | None:
        """Whether the answer is right, if this kind of run can tell by itself."""
        return None

    def lead_over(self, baseline: "Run") -> float:
        """How many times as fast it was. Answers differ in length, so it goes by the token."""
        return self.tokens_per_second / baseline.tokens_per_second

    @property
    def forward_passes(self) -> int:
        """How many passes it took, after the prefill. The chooser's count too."""
        return sum(not frame.shares_pass for frame in self.frames)

    @property
    def token_count(self) -> int:
        """How many tokens the model wrote."""
        return self.tokens_written(self.canvas())

    def tokens_written(self, canvas: Canvas) -> int:
        """How many tokens the model had written, when this was the canvas."""
        return len(canvas.settled) - len(self.pinned)

    @property
    def tokens_per_pass(self) -> float:
        """How many tokens settled in a pass, on average."""
        return self.token_count / max(self.forward_passes, 1)

    @property
    def tokens_per_second(self) -> float:
        """The speed. It counts the time to read the prompt, but not to load the model."""
        return self.token_count / self.seconds if self.seconds else 0.0

    @property
    def pass_budget(self) -> int:
        """The passes that Steps allowed for the blocks that the answer reached."""
        last = max(self.canvas().settled.keys() - self.pinned.keys(), default=-1)
        steps = sum(map(self.block_budget, range(self.block_of(last) + 1)))
        in_turn = not any(frame.shares_pass for frame in self.frames)  # as older runs were made
        return steps * (self.candidates if in_turn else 1) + len(self.scores)

    def particular_figures(self) -> dict[str, object]:
        """What this kind of run adds to `figures.summary`, or changes there."""
        return {}
