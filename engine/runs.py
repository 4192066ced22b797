"""A run: prompt, settings, model identity and all frames. It opens without its model."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import with_config

from engine.documents import JSON_RULES, decode_fields, encode_document, read_fields
from engine.files import write_atomically
from engine.frames import Canvas, Check, Frame
from engine.messages import Message
from engine.settings import LONGEST_BLOCK, Settings

FORMAT = "mercury-playground-run"
VERSION = 1

FinishReason = Literal["stop", "length", "cancelled"]


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    family: str
    base_model: str
    base_fingerprint: str
    adapter_fingerprint: str | None
    device: str
    precision: str


@with_config(JSON_RULES)
@dataclass(kw_only=True)
class Run:
    messages: list[Message]  # as the model read them
    settings: Settings
    model: ModelIdentity
    baseline: bool
    prompt_ids: list[int]
    prefix_ids: list[int] = field(default_factory=list)  # answer text that was given, not denoised
    finish_reason: FinishReason | None = None  # None until it ends
    seconds: float = 0.0
    pieces: dict[int, bytes] = field(default_factory=dict)  # the text of each id in the frames
    frames: list[Frame] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A file's frames must add up to a canvas, since players trust them."""
        canvas, seconds = Canvas(), 0.0
        if not self.messages or set(self.prefix_ids) - self.pieces.keys():
            raise ValueError("the prompt is missing, or a token has no text")
        for frame in self.frames:
            reach = range(min(self.settings.max_tokens, canvas.front + 3 * LONGEST_BLOCK))
            if frame.token_ids - self.pieces.keys():
                raise ValueError("a token has no text")
            if (
                any(token.position not in reach for token in frame.tokens)
                or any(
                    at not in canvas.drafts and at not in canvas.settled for at in frame.taken_back
                )
                or frame.block != canvas.front // self.settings.block_length
                or not seconds <= frame.seconds <= self.seconds
            ):
                raise ValueError("a frame does not follow from the one before")
            canvas.apply(frame)
            seconds = frame.seconds

    def canvas(self) -> Canvas:
        canvas = Canvas()
        for frame in self.frames:
            canvas.apply(frame)
        return canvas

    @property
    def output_ids(self) -> list[int]:
        """The settled answer up to its first gap, with the end token if there is one."""
        return self.canvas().settled_ids()

    @property
    def answer_ids(self) -> list[int]:
        return self.prefix_ids + self.output_ids

    @property
    def text(self) -> str:
        return self.decode(self.answer_ids)

    def decode(self, ids: list[int]) -> str:
        """Leaves out a character whose bytes are not all there."""
        return b"".join(self.pieces[id_] for id_ in ids).decode(errors="ignore")

    @property
    def forward_passes(self) -> int:
        return len(self.frames)

    @property
    def first_frame_seconds(self) -> float | None:
        return self.frames[0].seconds if self.frames else None

    @property
    def peak_memory_bytes(self) -> int:
        return max((frame.memory_bytes for frame in self.frames), default=0)

    @property
    def tokens_per_pass(self) -> float:
        return len(self.canvas().settled) / max(self.forward_passes, 1)

    @property
    def tokens_per_second(self) -> float:
        return len(self.canvas().settled) / self.seconds if self.seconds else 0.0

    @property
    def pass_budget(self) -> int:
        """The passes that Steps allowed for the blocks that the answer reached."""
        settings = self.settings
        last = max(self.canvas().settled, default=-1) // settings.block_length
        spans = map(settings.block_span, range(last + 1))
        steps = settings.block_length if self.baseline else settings.steps_per_block
        return sum(min(steps, len(span)) for span in spans)

    @property
    def checks(self) -> Counter[Check | None]:
        return Counter(token.check for token in self.canvas().settled.values())

    def summary(self) -> dict[str, object]:
        """What `generate --json` prints."""
        ids, checks = self.output_ids, self.checks
        return {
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


def encode_run(run: Run) -> bytes:
    return encode_document(run, FORMAT, VERSION, text=run.text)


def save_run(run: Run, path: Path | str) -> None:
    write_atomically(Path(path), encode_run(run))


def load_run(path: Path | str) -> Run:
    return decode_fields(Run, read_fields(Path(path), {FORMAT: VERSION}), Path(path))
