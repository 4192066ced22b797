"""A sweep's trials as CSV, one a row."""

import math
from collections.abc import Iterable

from engine.core.files import csv_bytes
from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.points import MEASURES

_COLUMNS = (
    *("prompt", "sampler", "creativity", "steps", "options"),
    *("seed", "tokens", "passes", "seconds"),
)


def sweep_csv(sweep: Sweep) -> bytes:
    """Returns the bytes of a CSV file with a row for each trial."""
    measures = {name: measure for name, measure in MEASURES.items() if name not in _COLUMNS}
    rows: list[Iterable[object]] = [[*_COLUMNS, *measures, "text", "expected", "in_doubt"]]
    for trial in sweep.trials:
        order, cell = trial.order, trial.order.cell
        figures = {name: measure.of(trial) for name, measure in measures.items()}
        if trial.log_perplexity is not None:
            figures["perplexity"] = math.exp(trial.log_perplexity)
        row = [sweep.plan.prompt_for(order), cell.sampler, cell.creativity, cell.steps or None]
        row += [
            cell.options,
            order.seed,
            trial.tokens,
            trial.passes,
            trial.seconds,
            *figures.values(),
            trial.text,
            sweep.plan.tasks[order.task].answer,
            trial.in_doubt,
        ]
        rows.append(map(_cell, row))
    return csv_bytes(rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return f"{value:.6g}" if isinstance(value, float) else value
