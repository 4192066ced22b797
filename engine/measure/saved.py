"""Saves and opens a run, a race or a sweep, whichever it is."""

from pathlib import Path
from typing import Any

from engine.actions import run_files
from engine.core.documents import decode_fields, encode_document, read_fields
from engine.core.runs import Run
from engine.measure.race import result as races
from engine.measure.sweep import plan as sweeps

Saved = Run | races.Race | sweeps.Sweep

_KINDS: dict[str, Any] = {
    run_files.FORMAT: run_files.AnyRun,
    races.FORMAT: races.Race,
    sweeps.FORMAT: sweeps.Sweep,
}


def encode_saved(saved: Saved) -> bytes:
    """The bytes of its file."""
    if isinstance(saved, Run):
        return run_files.encode_run(saved)
    file_format = races.FORMAT if isinstance(saved, races.Race) else sweeps.FORMAT
    return encode_document(saved, file_format, run_files.VERSION)


def open_saved(path: Path) -> Saved:
    """Reads any of the three, from this or an earlier release."""
    fields = read_fields(path, dict.fromkeys(_KINDS, run_files.VERSION), run_files.upgrade)
    saved: Saved = decode_fields(_KINDS[fields["format"]], fields, path)
    return saved.upgraded() if isinstance(saved, sweeps.Sweep) else saved
