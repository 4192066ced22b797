"""A run: prompt, settings, model identity and all frames. It opens without its model."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from engine.errors import PlaygroundError
from engine.files import read_versioned_json, write_atomically
from engine.frames import Canvas, Check, Frame
from engine.messages import Message
from engine.settings import Settings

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


@with_config(ConfigDict(ser_json_bytes="hex", val_json_bytes="hex"))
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
            "prompt_tokens": len(self.prompt_ids),
            "settings": asdict(self.settings),
            "model": asdict(self.model),
        }


def save_run(run: Run, path: Path | str) -> None:
    fields = TypeAdapter(Run).dump_python(run, mode="json")
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "text": run.text, **fields},
        ensure_ascii=False,
        separators=(",", ":"),
    )
    write_atomically(Path(path), f"{text}\n".encode())


def load_run(path: Path | str) -> Run:
    fields = read_versioned_json(Path(path), FORMAT, VERSION)
    try:
        run = TypeAdapter(Run).validate_json(json.dumps(fields))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise PlaygroundError(f"{path} is damaged at {place}. Use an intact copy.") from error
    if set(run.prefix_ids).union(*(frame.token_ids for frame in run.frames)) - run.pieces.keys():
        raise PlaygroundError(f"{path} is damaged: a token has no text. Use an intact copy.")
    return run
