"""One prompt at several values of one setting. It opens without its model."""

import difflib
from dataclasses import dataclass
from typing import Any

from pydantic import with_config

from engine.actions.run_files import AnyRun
from engine.core.documents import JSON_RULES, ShownInNotebooks
from engine.core.errors import PlaygroundError
from engine.core.runs import Run
from engine.core.settings import LARGEST_SEED, Settings
from engine.core.words import counted
from engine.uses import use_of
from engine.uses.use import Use

FORMAT = "mercury-playground-side-by-side"
VERSION = 2
VARIED = ("steps", "creativity", "sampler", "seed")

_LANES = 4
_CREATIVITIES = (0.0, 0.5, 1.0, 1.5)
_CREATIVITY_FOR_SEEDS = 0.7  # at 0, every seed gives the same answer


@with_config(JSON_RULES)
@dataclass(frozen=True, repr=False)
class SideBySide(ShownInNotebooks):
    """Runs that differ in the setting `varies`, and in nothing else."""

    varies: str
    runs: list[AnyRun]

    def __post_init__(self) -> None:
        if self.varies not in VARIED or len(self.runs) not in range(1, _LANES + 1):
            raise ValueError("it has an unknown setting, or a wrong number of runs")

    def __repr__(self) -> str:
        return f"<Side by side: {', '.join(map(self.label, self.runs))}>"

    @property
    def careful(self) -> Run:
        """The run that the others are compared with: the most steps, or else the first."""
        return self.runs[-1 if self.varies == "steps" else 0]

    def value(self, run: Run) -> Any:
        """What the varied setting is in this run."""
        return getattr(run.settings, self.varies)

    def label(self, run: Run) -> str:
        """A run's name among the others."""
        value = self.value(run)
        if self.varies == "steps":
            return counted(int(value), "step")
        return f"{self.varies} {value:g}" if isinstance(value, float) else f"{self.varies} {value}"

    def differences(self, run: Run) -> list[int]:
        """The run's positions that are not as in the careful one."""
        if use_of(run.model).writes_text:  # a text may have shifted
            matcher = difflib.SequenceMatcher(None, self.careful.output_ids, run.output_ids, False)
            same = {at + n for _, at, size in matcher.get_matching_blocks() for n in range(size)}
            return sorted(set(range(len(run.output_ids))) - same)
        ours, theirs = _values(run), _values(self.careful)
        differing = {group for group, value in ours.items() if value != theirs.get(group)}
        return sorted(at for at in run.canvas().settled if run.group_of(at) in differing)


def _values(run: Run) -> dict[int, bytes]:
    values: dict[int, bytes] = {}
    for position, token in sorted(run.canvas().settled.items()):
        group = run.group_of(position)
        values[group] = values.get(group, b"") + run.pieces[token.id].strip()
    return values


def variations(use: Use, settings: Settings, varies: str) -> list[dict[str, Any]]:
    """The changes to `settings` for each run. Each has one canvas, so that only `varies` tells."""
    if varies not in VARIED:
        raise PlaygroundError(f"Only {', '.join(VARIED)} can be shown side by side.")
    values: dict[str, list[Any]] = {
        "steps": [min(steps, settings.block_length) for steps in use.sweeps.compared_steps],
        "creativity": list(_CREATIVITIES),
        "sampler": [settings.sampler, *use.limits.samplers],
        "seed": [(settings.seed + number) & LARGEST_SEED for number in range(_LANES)],
    }
    shared: dict[str, Any] = {"best_of": 1}
    if varies == "seed":
        shared["creativity"] = settings.creativity or _CREATIVITY_FOR_SEEDS
    return [shared | {varies: value} for value in list(dict.fromkeys(values[varies]))[:_LANES]]
