"""Saves and opens a run, a race or a sweep, whichever it is."""

from pathlib import Path

from engine.core import runs
from engine.core.documents import decode_fields, encode_document, read_fields
from engine.measure.race import result as race
from engine.measure.sweep import plan as sweeps

Saved = runs.Run | race.Race | sweeps.Sweep

_KINDS: dict[str, tuple[type[Saved], int]] = {
    runs.FORMAT: (runs.Run, runs.VERSION),
    race.FORMAT: (race.Race, race.VERSION),
    sweeps.FORMAT: (sweeps.Sweep, sweeps.VERSION),
}


def encode_saved(saved: Saved) -> bytes:
    """The bytes of its file."""
    if isinstance(saved, runs.Run):
        return runs.encode_run(saved)
    file_format = next(name for name, (kind, _) in _KINDS.items() if isinstance(saved, kind))
    return encode_document(saved, file_format, _KINDS[file_format][1])


def open_saved(path: Path) -> Saved:
    """Reads any of the three, from this or an earlier release."""
    fields = read_fields(path, {name: version for name, (_, version) in _KINDS.items()})
    return decode_fields(_KINDS[fields["format"]][0], fields, path)
