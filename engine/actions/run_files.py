"""A run's file, and how one that an earlier release wrote is brought up to date."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Union

from pydantic import Discriminator, Tag

from engine.core.documents import decode_fields, encode_document, read_fields
from engine.core.files import write_atomically
from engine.core.runs import Edits, Run
from engine.core.settings import RETIRED
from engine.uses import RUN_KINDS, USES, upgrade_in_uses

FORMAT = "mercury-playground-run"
VERSION = 4  # a race and a sweep hold runs, and so have the same version


def _canvas_kind(run: Any) -> str:
    """Names a run's kind of canvas. The brackets keep that name out of error messages."""
    if isinstance(run, Run):
        return f"({run.canvas_kind})"
    model = run.get("model") if isinstance(run, dict) else None
    return f"({model.get('canvas') if isinstance(model, dict) else Run.canvas_kind})"


if TYPE_CHECKING:
    AnyRun = Run
else:  # pydantic reads each run as the subclass that its canvas names
    _kinds = tuple(Annotated[kind, Tag(f"({name})")] for name, kind in RUN_KINDS.items())
    AnyRun = Annotated[Union[_kinds], Discriminator(_canvas_kind)]  # noqa: UP007


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """Updates one JSON object of an older run, race or sweep to the newest version."""
    if "base_fingerprint" in saved:
        tuned = (saved.get("device"), saved.get("precision")) == ("CPU", "int8")
        saved.setdefault("rounds_alike", tuned or saved.get("precision") == "float32")
    if "frames" in saved and "edits" not in saved and isinstance(saved.get("settings"), dict):
        saved["edits"] = {
            part.name: saved[part.name] for part in fields(Edits) if part.name in saved
        }
        saved["retired_settings"] = {n: v for n in RETIRED if (v := saved["settings"].get(n))}
    if "order" in saved:  # until version 3, a trial had a key for each use's score
        names = (name for use in USES.values() for name in use.sweeps.scores)
        saved["scores"] = {name: saved[name] for name in names if saved.get(name) is not None}
    return upgrade_in_uses(saved)


def encode_run(run: Run) -> bytes:
    """Returns the bytes of the run's file."""
    return encode_document(run, FORMAT, VERSION, text=run.text)


def save_run(run: Run, path: Path | str) -> None:
    """Writes the run as versioned JSON."""
    write_atomically(Path(path), encode_run(run))


def load_run(path: Path | str) -> Run:
    """Reads a run that this or an earlier release saved. It needs no model."""
    return decode_fields(AnyRun, read_fields(Path(path), {FORMAT: VERSION}, upgrade), Path(path))
