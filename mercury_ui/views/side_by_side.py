"""What is said of runs that are shown side by side."""

from dataclasses import asdict
from typing import Any

from engine import Run
from engine.core.words import counted
from engine.measure.side_by_side import SideBySide
from engine.uses import use_of
from mercury_ui.views.answer import byline, describe_answer


def describe_shared(side_by_side: SideBySide) -> str:
    """The model, and the settings that all the runs have in common."""
    first = side_by_side.runs[0]
    shared = {
        "steps": counted(first.settings.steps_per_block, "step"),
        "creativity": f"creativity {first.settings.creativity:g}",
        "seed": f"seed {first.settings.seed}",
    }
    shared.pop(side_by_side.varies, None)
    return ", ".join([byline(first.model), *shared.values()])


def describe_results(side_by_side: SideBySide) -> list[dict[str, Any]]:
    """For each run: its verdict, how it differs from the most careful one, and its clashes."""
    return [
        {
            "verdict": describe_answer(run)["verdict"],
            "differences": side_by_side.differences(run),
            "compared": _compared(side_by_side, run),
            "insights": asdict(run.insights),
        }
        for run in side_by_side.runs
    ]


def _compared(side_by_side: SideBySide, run: Run) -> str:
    careful = side_by_side.careful
    if "cancelled" in (run.finish_reason, careful.finish_reason):
        return ""
    if run is careful:
        return "The others are compared with this"
    if run.text == careful.text:
        return f"The same as {side_by_side.label(careful)}"
    count = len({*map(run.group_of, side_by_side.differences(run))})
    unit = "token" if use_of(run.model).writes_text else "value"
    differ = (
        f"{count} {unit}{' differs' if count == 1 else 's differ'}"
        if count
        else "It is shorter, and differs"
    )
    return f"{differ} from {side_by_side.label(careful)}"
