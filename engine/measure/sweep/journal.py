"""Keeps a sweep's finished trials in the cache folder, so that a killed one resumes."""

import hashlib
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from engine.actions.run_files import VERSION
from engine.core.errors import PlaygroundError, notices
from engine.core.files import append, cache_folder, whole_lines
from engine.measure.sweep.plan import Sweep, Trial

_TRIAL = TypeAdapter(Trial)


class Journal:
    """An append-only file of one sweep's trials."""

    def __init__(self, sweep: Sweep) -> None:
        """Adds to `sweep` what an earlier start of the same plan, on the same model, finished."""
        key = hashlib.sha256(
            ascii((VERSION, sweep.plan, sweep.model, sweep.baseline)).encode()
        ).hexdigest()
        self._path = cache_folder() / "sweeps" / f"{key[:24]}.jsonl"
        self._is_kept = True
        try:
            sweep.trials.extend([_TRIAL.validate_json(line) for line in whole_lines(self._path)])
        except ValidationError:
            self.discard()
        except PlaygroundError as error:
            self._go_on_without(error)

    def _go_on_without(self, error: PlaygroundError) -> None:
        self._is_kept = False
        notices.warning(f"The sweep goes on, but cannot be resumed from here. {error}")

    def add(self, trial: Trial) -> None:
        """Appends a finished trial to the file."""
        try:
            if self._is_kept:
                append(self._path, _TRIAL.dump_json(trial) + b"\n")
        except PlaygroundError as error:
            self._go_on_without(error)

    def discard(self) -> None:
        """Removes the file, once the sweep is whole."""
        with suppress(OSError):
            self._path.unlink()
