"""What the result card says about a race."""

from typing import Any

from engine import Run
from engine.measure.race.result import Race, word_diff
from engine.uses import use_of
from mercury_ui.views.answer import describe_answer
from mercury_ui.views.race_words import is_won, race_explanations, race_headline


def race_table(race: Race) -> list[tuple[str, ...]]:
    """A header, and then each figure's name with its value in each lane."""
    lanes = list(map(_figures, race.lanes))
    return [("", *race.names), *((name, *(lane[name] for lane in lanes)) for name in lanes[0])]


def _figures(run: Run) -> dict[str, str]:
    """A remote server tells neither its passes nor its memory, and may not count its tokens."""
    counted, local = run.summary()["tokens"] is not None, run.has_passes
    first = next((frame.seconds for frame in run.frames if frame.settled), None)
    figures = {
        "Total time": f"{run.seconds:.{2 + (run.seconds < 0.2)}f} s",
        "Time to first token": "–" if first is None else f"{first:.2f} s",
        "Tokens": str(run.token_count) if counted else "–",
        "Tokens a second": f"{run.tokens_per_second:.1f}" if counted else "–",
        "Passes": str(run.forward_passes) if local else "–",
        "Peak memory of the process": f"{run.peak_memory_bytes / 1e9:.2f} GB" if local else "–",
    }
    return figures if run.frames else dict.fromkeys(figures, "–")  # that lane never ran


def describe_race(race: Race) -> dict[str, Any]:
    """The result card's message."""
    lanes = race.diffusion, race.baseline
    is_text = not race.diffusion.has_fixed_canvas
    is_comparable = is_text and race.finished and not race.identical
    return {
        "headline": {"text": race_headline(race), "won": is_won(race)},
        "identical": race.identical and race.finished,
        "explanations": race_explanations(race),
        "table": race_table(race),
        "diff": word_diff(race.baseline.text, race.diffusion.text) if is_comparable else None,
        "answers": [describe_answer(run, raced=race.diffusion) for run in lanes],
        "speeds": {
            name: run.tokens_per_second for name, run in zip(race.names, race.lanes, strict=True)
        }
        if race.speedup and use_of(race.diffusion.model).writes_text
        else None,
    }
