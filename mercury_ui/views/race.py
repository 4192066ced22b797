"""What the result card says about a race."""

from typing import Any

from engine import Run
from engine.measure.race.result import Race, word_diff
from mercury_ui.views.answer import describe_answer


def race_table(race: Race) -> list[tuple[str, str, str]]:
    """Each figure's name, diffusion's value and the baseline's."""
    ours, theirs = _figures(race.diffusion), _figures(race.baseline)
    return [(name, ours[name], theirs[name]) for name in ours]


def _figures(run: Run) -> dict[str, str]:
    """A remote server tells neither its passes nor its memory, and may not count its tokens."""
    counted, local = run.reported_tokens is not None or not run.is_remote, not run.is_remote
    first = next((frame.seconds for frame in run.frames if frame.settled), None)
    return {
        "Total time": f"{run.seconds:.2f} s",
        "Time to first token": "–" if first is None else f"{first:.2f} s",
        "Tokens": str(run.token_count) if counted else "–",
        "Tokens a second": f"{run.tokens_per_second:.1f}" if counted else "–",
        "Passes": str(run.forward_passes) if local else "–",
        "Peak memory of the process": f"{run.peak_memory_bytes / 1e9:.2f} GB" if local else "–",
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
