"""What `bench --features` times in Chat."""

from collections.abc import Iterator

from engine.uses.use import Use
from mercury_ui.cli.timing.timer import FeatureTime, FeatureTimer

_PROMPT = "Write a long essay about the history of the bicycle."


def time_features(timer: FeatureTimer, use: Use) -> Iterator[FeatureTime]:
    """An answer and its exports, a race, runs side by side and a sweep."""
    for tokens in (32, 320):
        size, request = f"{tokens} tokens", (use, _PROMPT, {"max_tokens": tokens})
        yield timer.answer(size, use, _PROMPT, max_tokens=tokens)
        yield from timer.exports(size)
        race = timer.command("compare", *timer.flags(*request))
        yield FeatureTime("Race", size, page=timer.press("#race", *request), command_line=race)
        yield FeatureTime("Side by side", size, page=timer.press("#compare-steps", *request))
        sweep = timer.command("sweep", *timer.flags(*request), "--steps=16,32", "--seeds=1")
        yield FeatureTime("Sweep, 3 answers", size, command_line=sweep)
