"""Lanes on one clock, with the result card, the chart and the cost panel under them."""

from functools import partial

import gradio as gr
from anyio import to_thread
from typing_extensions import override

from engine.measure.race.result import Race
from engine.measure.race.runner import Rival, run_race
from engine.models.model import Responder
from mercury_ui.page.parts.stage import LiveStage
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.widgets import Updates, widget
from mercury_ui.server import library
from mercury_ui.views.charts.runs import tokens_over_time
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import Update, chart_message, message
from mercury_ui.views.race import describe_race


class RaceStage(LiveStage):
    """Plays a race live, and then shows its result."""

    draw_seconds = 0.3  # lanes are being timed, and the replay shows every frame

    def __init__(self, jobs: Jobs, prefix: str, viewer: bool = False) -> None:
        self.jobs = jobs
        self._headline = widget("page/headline", f"{prefix}headline", value=message(hidden=viewer))
        self.player = widget("player/race", f"{prefix}player", value=message(hidden=viewer))
        self._card = widget("page/race-card", f"{prefix}result")
        self._charts = widget("page/charts", f"{prefix}charts")
        self._cost = widget("page/cost", f"{prefix}cost")
        self.outputs = [self.player, self._card, self._charts, self._cost, self._headline]

    async def race(
        self, request: gr.Request, model: Responder, rival: Rival, race: Race, notice: gr.HTML
    ) -> Updates:
        """Runs both lanes in turn, and then replays them on one clock."""
        outcome, work = Outcome(), partial(run_race, model, rival, race)
        started = message(reset=True, status="Warming up", lanes=len(race.lanes))
        yield self.without_result() | {self.player: started}
        yield self.play(request, work, outcome)
        if outcome.problem:
            yield {notice: message(error=outcome.problem)}
        if not outcome.replaced and race.diffusion.frames:
            yield await to_thread.run_sync(self.show, race)

    def show(self, race: Race) -> Update:
        """A race that has ended."""
        card = describe_race(race)
        return {
            self.player: replay(race.lanes, from_start=race.finished),
            self._headline: message(**card["headline"]),
            self._card: message(**card, **library.downloads(race)),
            self._cost: message(speeds=card["speeds"]),
            self._charts: chart_message(tokens_over_time(race)),
        }

    def hidden(self) -> Update:
        """Puts it out of sight, while a viewer shows something else."""
        gone = message(reset=True, hidden=True)
        return self.without_result() | {self.player: gone, self._headline: gone}

    @override
    def without_result(self) -> Update:
        return {
            self._headline: message(),
            self._card: message(),
            self._cost: message(),
            self._charts: chart_message(),
        }
