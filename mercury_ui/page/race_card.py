"""What the result card says about a race."""

from typing import Any

from engine import Run
from engine.measure.race import Race, word_diff
from mercury_ui.page.answer_view import describe_answer


def race_table(race: Race) -> list[tuple[str, str, str]]:
    """Each figure's name, diffusion's value and the baseline's."""
    ours, theirs = _figures(race.diffusion), _figures(race.baseline)
    return [(name, ours[name], theirs[name]) for name in ours]


def _figures(run: Run) -> dict[str, str]:
    return {
        "Total time": f"{run.seconds:.2f} s",
        "Time to first token": f"{run.first_frame_seconds or 0:.2f} s" if run.frames else "–",
        "Tokens": str(len(run.canvas().settled)),
        "Tokens a second": f"{run.tokens_per_second:.1f}",
        "Passes": str(run.forward_passes),
        "Peak memory of the process": f"{run.peak_memory_bytes / 1e9:.2f} GB",
    }


def describe_race(race: Race) -> dict[str, Any]:
    lanes = race.diffusion, race.baseline
    return {
        "verdict": race.verdict(),
        "won": round(race.speedup or 0, 2) > 1,
        "explanations": race.explanations(),
        "table": race_table(race),
        "diff": None if race.identical else word_diff(race.baseline.text, race.diffusion.text),
        "answers": [
            describe_answer(run) | {"can_continue": False, "can_repair": False} for run in lanes
        ],
        "speeds": [run.tokens_per_second for run in lanes] if race.speedup else None,
    }
