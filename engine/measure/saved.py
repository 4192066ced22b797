"""Saves and opens a run, a race, a sweep or runs side by side, whichever it is."""

from pathlib import Path
from typing import Any

from engine.actions import run_files
from engine.core.documents import decode_fields, encode_document, read_fields
from engine.core.errors import PlaygroundError
from engine.core.runs import Run
from engine.measure import side_by_side, tour
from engine.measure.race import result as races
from engine.measure.sweep import plan as sweeps

Saved = Run | races.Race | sweeps.Sweep | side_by_side.SideBySide

_KINDS: dict[str, Any] = {
    run_files.FORMAT: run_files.AnyRun,
    races.FORMAT: races.Race,
    sweeps.FORMAT: sweeps.Sweep,
    side_by_side.FORMAT: side_by_side.SideBySide,
}
_VERSIONS = dict.fromkeys(_KINDS, run_files.VERSION) | {side_by_side.FORMAT: side_by_side.VERSION}


def encode_saved(saved: Saved) -> bytes:
    """The bytes of its file."""
    if isinstance(saved, Run):
        return run_files.encode_run(saved)
    file_format = next(name for name, kind in _KINDS.items() if kind is type(saved))
    return encode_document(saved, file_format, _VERSIONS[file_format])


def encode_tour(saved: tour.Tour) -> bytes:
    """The bytes of its file."""
    return encode_document(saved, tour.FORMAT, tour.VERSION)


def open_saved_or_tour(path: Path) -> Saved | tour.Tour:
    """Reads a file of any of these formats."""
    fields = read_fields(path, _VERSIONS | {tour.FORMAT: tour.VERSION}, run_files.upgrade)
    found: Saved | tour.Tour = decode_fields(_KINDS.get(fields["format"], tour.Tour), fields, path)
    if isinstance(found, tour.Tour) and fields["version"] < tour.VERSION:
        for scene in found.scenes:
            scene.sweep = scene.sweep and scene.sweep.upgraded()
    is_older = fields["version"] < run_files.VERSION
    return found.upgraded() if isinstance(found, sweeps.Sweep) and is_older else found


def open_saved(path: Path) -> Saved:
    """Reads any of them, from this or an earlier release."""
    if isinstance(saved := open_saved_or_tour(path), tour.Tour):
        raise PlaygroundError(f"{path} is a tour. Open it in the Library, or export it.")
    return saved
