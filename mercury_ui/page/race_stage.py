"""Two lanes on one clock, with the result card, the chart and the cost panel under them."""

from contextlib import aclosing
from functools import partial

import gradio as gr
from anyio import to_thread

from engine.generation import Writer
from engine.measure.compare import run_race
from engine.measure.race import Race
from mercury_ui import library
from mercury_ui.page.charts import tokens_over_time
from mercury_ui.page.feed import LiveFeed, replay
from mercury_ui.page.jobs import Jobs, Outcome
from mercury_ui.page.messages import Update, message
from mercury_ui.page.race_card import describe_race
from mercury_ui.page.stage import stream
from mercury_ui.page.widgets import Updates, widget

_DRAW_SECONDS = 0.3  # lanes are being timed, and the replay shows every frame


class RaceStage:
    def __init__(self, jobs: Jobs, prefix: str, viewer: bool = False) -> None:
        self.jobs = jobs
        self.player = widget("player/race", f"{prefix}player", value=message(hidden=viewer))
        self._card = widget("page/race-card", f"{prefix}result")
        with gr.Row(elem_classes="charts", visible=False) as self._charts:
            self._chart = gr.Plot(show_label=False)
        self._cost = widget("page/cost", f"{prefix}cost")
        self.outputs = [self.player, self._card, self._charts, self._chart, self._cost]

    async def play(
        self, request: gr.Request, model: Writer, rival: Writer, race: Race, notice: gr.HTML
    ) -> Updates:
        outcome, work = Outcome(), partial(run_race, model, rival, race)
        yield self._without_result() | {self.player: message(reset=True, status="Warming up")}
        live = stream(self.jobs, request, work, outcome, LiveFeed(), self.player, _DRAW_SECONDS)
        async with aclosing(live) as updates:
            async for update in updates:
                yield update
        if outcome.problem:
            yield {notice: message(error=outcome.problem)}
        if not outcome.replaced and race.diffusion.frames:
            yield await to_thread.run_sync(self.show, race)

    def show(self, race: Race) -> Update:
        card = describe_race(race)
        return {
            self.player: replay([race.diffusion, race.baseline], from_start=race.finished),
            self._card: message(**card, **library.downloads(race)),
            self._cost: message(speeds=card["speeds"]),
            self._charts: gr.update(visible=True),
            self._chart: tokens_over_time(race),
        }

    def hidden(self) -> Update:
        return self._without_result() | {self.player: message(reset=True, hidden=True)}

    def _without_result(self) -> Update:
        return {
            self._card: message(),
            self._cost: message(),
            self._charts: gr.update(visible=False),
        }
