"""A sweep's trials as CSV, one a row."""

import csv
import io
import math

from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.points import MEASURES

_COLUMNS = (
    *("prompt", "sampler", "creativity", "steps", "options"),
    *("seed", "tokens", "passes", "seconds"),
)


def sweep_csv(sweep: Sweep) -> bytes:
    """The file's bytes."""
    text = io.StringIO()
    writer = csv.writer(text)
    measures = {name: measure for name, measure in MEASURES.items() if name not in _COLUMNS}
    writer.writerow([*_COLUMNS, *measures, "text", "expected"])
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
        ]
        writer.writerow(map(_cell, row))
    return text.getvalue().encode("utf-8-sig")  # the mark tells Excel that it is UTF-8


def _cell(value: object) -> object:
    if isinstance(value, str):  # an apostrophe keeps a spreadsheet from reading a formula
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, bool):
        return int(value)
    return f"{value:.6g}" if isinstance(value, float) else value
