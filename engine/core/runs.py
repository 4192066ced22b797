"""A run: prompt, settings, model identity and all frames. It opens without its model."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import with_config

from engine.core.documents import JSON_RULES, decode_fields, encode_document, read_fields
from engine.core.files import write_atomically
from engine.core.frames import Canvas, Check, Frame, Token
from engine.core.grid import CELLS, Grid, format_grid, is_solved
from engine.core.identity import ModelIdentity
from engine.core.messages import Message
from engine.core.settings import LONGEST_BLOCK, Settings

FORMAT = "mercury-playground-run"
VERSION = 2  # version 1 lacked the model's `canvas`, and never reopened a settled token
MOST_BLANKS = 2 * LONGEST_BLOCK  # on a canvas with pinned text
_DIGITS = range(1, 10)
_LOCAL_KEYS = (
    *("output_ids", "forward_passes", "tokens_per_pass", "pass_budget", "prompt_tokens"),
    *("lenient_tokens", "unchecked_tokens", "peak_memory_bytes"),
)

FinishReason = Literal["stop", "length", "cancelled"]


@with_config(JSON_RULES)
@dataclass(kw_only=True)
class Run:
    """One answer: what was asked, of which model, and a frame for each pass."""

    messages: list[Message]  # as the model read them
    settings: Settings
    model: ModelIdentity
    baseline: bool
    with_lookups: bool = False  # a baseline that verifies looked-up tokens too
    prompt_ids: list[int]
    prefix_ids: list[int] = field(default_factory=list)  # answer text that was given, not denoised
    unverified_prefix: list[int] = field(
        default_factory=list
    )  # places in it that were not verified
    raw: bool = False  # the prompt was continued as it stands, without a chat template
    block_offset: int = 0  # positions of the first block that the prompt takes up
    pinned: dict[int, int] = field(default_factory=dict)  # ids that never change, by position
    held: list[int] = field(default_factory=list)  # places in `answer_ids` that the user pinned
    word_starts: list[int] = field(default_factory=list)  # blanks that must begin with a space
    # Where a tokenizer would respell the user's text, a negative id holds the spelling. This
    # maps each to the id that the model reads.
    stand_ins: dict[int, int] = field(default_factory=dict)
    reported_tokens: int | None = None  # a remote server's own count; its frames are chunks
    finish_reason: FinishReason | None = None  # None until it ends
    seconds: float = 0.0
    pieces: dict[int, bytes] = field(default_factory=dict)  # the text of each id in the frames
    frames: list[Frame] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A file's frames must add up to a canvas, since players trust them."""
        canvas, seconds = self.blank_canvas(), 0.0
        if not self.messages or {*self.prefix_ids, *self.pinned.values()} - self.pieces.keys():
            raise ValueError("the prompt is missing, or a token has no text")
        size = min(self.settings.max_tokens, len(self.pinned) + MOST_BLANKS)
        if any(position not in range(size) for position in self.pinned):
            raise ValueError("a pinned token is off the canvas")
        if self.is_grid and (
            self.settings.max_tokens != CELLS
            or self.pieces.keys() - _DIGITS
            or len(self.prompt_ids) != CELLS
            or set(self.prompt_ids) - {0, *_DIGITS}
        ):
            raise ValueError("the grid does not have 81 digits")
        if self.block_offset not in range(self.settings.block_length):
            raise ValueError("the first block is off the canvas")
        for frame in self.frames:
            reach = range(min(self.settings.max_tokens, canvas.front + 4 * LONGEST_BLOCK))
            if frame.token_ids - self.pieces.keys():
                raise ValueError("a token has no text")
            if (
                any(token.position not in reach for token in frame.tokens)
                or any(
                    at not in canvas.drafts and at not in canvas.settled for at in frame.taken_back
                )
                or frame.block != self.block_of(canvas.front)
                or not seconds <= frame.seconds <= self.seconds
            ):
                raise ValueError("a frame does not follow from the one before")
            canvas.apply(frame)
            seconds = frame.seconds

    def block_of(self, position: int) -> int:
        """The block that holds a position of the canvas."""
        return (position + self.block_offset) // self.settings.block_length

    def block_span(self, block: int) -> range:
        """A block's positions."""
        return self.settings.block_span(block, self.block_offset)

    def block_budget(self, block: int) -> int:
        """The most passes that the block may take."""
        settings = self.settings
        blanks = sum(position not in self.pinned for position in self.block_span(block))
        if self.baseline:
            return blanks
        if self.has_random_noise:  # its canvas is denoised whole, however little of it is kept
            return settings.steps_per_block
        return min(settings.steps_per_block, blanks) + min(settings.refine, blanks)

    def passes_spent(self, block: int) -> int:
        """How many of the block's steps are used up."""
        return sum(frame.block == block for frame in self.frames)

    @property
    def has_random_noise(self) -> bool:
        """Whether unsettled positions hold random tokens, and not masks."""
        return self.model.canvas == "random tokens"

    @property
    def is_remote(self) -> bool:
        """Whether another server wrote it, so that its frames are only chunks of text."""
        return self.model.is_remote

    @property
    def is_grid(self) -> bool:
        """Whether it fills a Sudoku grid. Its ids are then the digits."""
        return self.model.canvas == "grid"

    @property
    def grid(self) -> Grid:
        """For a Sudoku run: the givens, and the digits that have settled."""
        settled = self.canvas().settled
        return tuple(settled[cell].id if cell in settled else 0 for cell in range(CELLS))

    @property
    def solved(self) -> bool | None:
        """Whether the grid is full and breaks no rule. None if the run is not a Sudoku."""
        return is_solved(self.grid) if self.is_grid else None

    def model_ids(self, ids: Iterable[int]) -> list[int]:
        """The ids as the model reads them, with any stand-ins replaced."""
        return [self.stand_ins.get(id_, id_) for id_ in ids]

    @property
    def given_ids(self) -> list[int]:
        """All that the model reads before the canvas: the prompt, and the answer's given start."""
        return self.prompt_ids + self.model_ids(self.prefix_ids)

    def blank_canvas(self) -> Canvas:
        """The canvas before the first pass: only the pins have settled."""
        canvas = Canvas()
        pins = (Token(position, id_, 1.0, (), "pinned") for position, id_ in self.pinned.items())
        canvas.apply(Frame(0, settled=tuple(pins)))
        return canvas

    def canvas(self, step: int | None = None) -> Canvas:
        """The canvas after `step` frames, or after all of them."""
        canvas = self.blank_canvas()
        for frame in self.frames[:step]:
            canvas.apply(frame)
        return canvas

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
        """The answer up to its first gap, or a Sudoku's nine lines."""
        return format_grid(self.grid) if self.is_grid else self.decode(self.answer_ids)

    @property
    def has_output(self) -> bool:
        """Whether there is anything to show. A fixed canvas may lack its very first token."""
        return bool(self.frames if self.model.has_fixed_canvas else self.answer_ids)

    @property
    def unverified_tokens(self) -> int:
        """How many tokens settled leniently or unchecked, those kept from an earlier run too."""
        checks = self.checks
        return checks["lenient"] + checks["unchecked"] + len(self.unverified_prefix)

    def decode(self, ids: list[int]) -> str:
        """The text of these ids. It leaves out a character whose bytes are not all there."""
        return b"".join(self.pieces[id_] for id_ in ids).decode(errors="ignore")

    @property
    def forward_passes(self) -> int:
        """How many passes it took, after the prefill."""
        return len(self.frames)

    @property
    def first_frame_seconds(self) -> float | None:
        """The wait for the first frame, prefill included."""
        return self.frames[0].seconds if self.frames else None

    @property
    def peak_memory_bytes(self) -> int:
        """The most that was in use after any pass."""
        return max((frame.memory_bytes for frame in self.frames), default=0)

    @property
    def token_count(self) -> int:
        """How many tokens the model wrote."""
        if self.is_remote:
            return self.reported_tokens or 0
        return len(self.canvas().settled) - len(self.pinned)

    @property
    def tokens_per_pass(self) -> float:
        """How many tokens settled in a pass, on average."""
        return self.token_count / max(self.forward_passes, 1)

    @property
    def tokens_per_second(self) -> float:
        """Its speed, prefill included and loading not."""
        return self.token_count / self.seconds if self.seconds else 0.0

    @property
    def pass_budget(self) -> int:
        """The passes that Steps allowed for the blocks that the answer reached."""
        last = max(self.canvas().settled.keys() - self.pinned.keys(), default=-1)
        return sum(map(self.block_budget, range(self.block_of(last) + 1)))

    @property
    def checks(self) -> Counter[Check | None]:
        """How many tokens settled in each way."""
        return Counter(token.check for token in self.canvas().settled.values())

    def summary(self) -> dict[str, object]:
        """What `generate --json` prints."""
        ids, checks = self.output_ids, self.checks
        summary: dict[str, object] = {
            "tokens": self.token_count,
            "text": self.text,
            "output_ids": ids,
            "finish_reason": self.finish_reason,
            "forward_passes": self.forward_passes,
            "seconds": self.seconds,
            "first_frame_seconds": self.first_frame_seconds,
            "tokens_per_pass": self.tokens_per_pass,
            "tokens_per_second": self.tokens_per_second,
            "pass_budget": self.pass_budget,
            "lenient_tokens": checks["lenient"],
            "unchecked_tokens": checks["unchecked"],
            "peak_memory_bytes": self.peak_memory_bytes,
            "prompt_tokens": len(self.prompt_ids),
            "settings": asdict(self.settings),
            "model": asdict(self.model),
        }
        if self.is_grid:
            summary["solved"] = self.solved
        if self.is_remote:  # a server does not tell these
            summary |= dict.fromkeys(_LOCAL_KEYS) | {"tokens": self.reported_tokens}
        return summary


def encode_run(run: Run) -> bytes:
    """The bytes of its file."""
    return encode_document(run, FORMAT, VERSION, text=run.text)


def save_run(run: Run, path: Path | str) -> None:
    """Writes the run as versioned JSON."""
    write_atomically(Path(path), encode_run(run))


def load_run(path: Path | str) -> Run:
    """Reads a run that this or an earlier release saved. It needs no model."""
    return decode_fields(Run, read_fields(Path(path), {FORMAT: VERSION}), Path(path))
