"""Keeps a sweep's finished trials in the cache folder, so that a killed one resumes."""

import hashlib

from pydantic import TypeAdapter, ValidationError

from engine.actions.run_files import VERSION
from engine.core.files import cache_folder, whole_lines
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
        try:
            sweep.trials.extend([_TRIAL.validate_json(line) for line in whole_lines(self._path)])
        except ValidationError:
            self.discard()

    def add(self, trial: Trial) -> None:
        """Notes a trial that is done."""
        with self._path.open("ab") as file:
            file.write(_TRIAL.dump_json(trial) + b"\n")

    def discard(self) -> None:
        """Removes the file, once the sweep is whole."""
        self._path.unlink(missing_ok=True)
