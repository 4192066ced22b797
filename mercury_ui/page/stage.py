"""A player with the answer and charts under it, and the streaming of runs into them."""

from collections.abc import Callable, Iterator
from contextlib import aclosing
from threading import Event
from typing import Any, Literal

import anyio
import gradio as gr
from anyio import to_thread

import engine
from engine import Frame, Model, Run
from engine.decoding.context import TextCache
from engine.revision import REPAIR_TRIES
from mercury_ui import library
from mercury_ui.page.answer_view import describe_answer
from mercury_ui.page.charts import confidence_map, settled_per_step
from mercury_ui.page.feed import LiveFeed, replay
from mercury_ui.page.jobs import Jobs, Outcome
from mercury_ui.page.messages import Update, message
from mercury_ui.page.widgets import Updates, widget

# Frames that come faster travel together: each drawing takes cores from the model.
_DRAW_SECONDS = 0.09

Work = Callable[[Event], Iterator[Run | Frame]]  # yields each run as it starts, then its frames


def single_run(model: Model, run: Run, cache: TextCache | None = None) -> Work:
    def work(cancel: Event) -> Iterator[Run | Frame]:
        yield run
        yield from engine.denoise(model, run, cancel, cache=cache)

    return work


async def stream(
    jobs: Jobs,
    request: gr.Request,
    work: Work,
    outcome: Outcome,
    feed: LiveFeed,
    player: gr.HTML,
    draw_seconds: float = _DRAW_SECONDS,
) -> Updates:
    """Streams `work` into a player, and fills in `outcome`."""
    if jobs.must_wait(request):
        yield {player: message(status="Waiting for the model")}
    async with aclosing(jobs.batches(request, work, outcome)) as batches:
        async for batch in batches:
            outcome.runs += [item for item in batch if isinstance(item, Run)]
            yield {player: await to_thread.run_sync(feed.take, batch)}
            await anyio.sleep(draw_seconds)
    if not outcome.replaced:
        yield {player: feed.close()}


class Stage:
    """Only a studio's offers Continue, Repair and Edit. A viewer is hidden until it has a run."""

    def __init__(
        self,
        jobs: Jobs,
        prefix: str,
        role: Literal["studio", "editor", "viewer"] = "studio",
        under_player: Callable[[], None] = lambda: None,
    ) -> None:
        self.jobs = jobs
        self._viewer = viewer = role == "viewer"
        self._is_studio = role == "studio"
        self.player = widget("player/player", f"{prefix}player", value=message(hidden=viewer))
        under_player()
        self.answer = widget("page/answer", f"{prefix}answer", ("extend", "repair", "revise"))
        with gr.Row(elem_classes="charts", visible=False) as self._charts:
            self._heat_map = gr.Plot(show_label=False, min_width=280)
            self._bars = gr.Plot(show_label=False, min_width=280)
        self.outputs = [self.player, self.answer, self._charts, self._heat_map, self._bars]

    async def play(
        self, request: gr.Request, work: Work, outcome: Outcome, repairing: Run | None = None
    ) -> Updates:
        feed = LiveFeed(f"Repair, try {{}} of {REPAIR_TRIES}" if repairing else "", repairing)
        clearing = self.without_result()
        async with aclosing(
            stream(self.jobs, request, work, outcome, feed, self.player)
        ) as updates:
            async for update in updates:
                yield clearing | update
                clearing = {}

    def replay(self, run: Run, from_start: bool = True) -> Update:
        return {self.player: replay([run], from_start)}

    def blank(self) -> Update:
        return self.without_result() | {self.player: message(reset=True, hidden=self._viewer)}

    def without_result(self) -> Update:
        return {self.answer: message(), self._charts: gr.update(visible=False)}

    def result(self, run: Run, repair: dict[str, Any] | None = None, keep: bool = True) -> Update:
        """`keep`: list it among the saved runs, which is also where its downloads come from."""
        card = describe_answer(run) | {"repair": repair, "can_edit": self._is_studio}
        if keep:
            card |= library.downloads(run)
        if not self._is_studio:
            card |= {"can_continue": False, "can_repair": False}
        answer = {self.answer: message(**card)}
        if run.is_remote or not run.token_count:
            return self.without_result() | answer
        return answer | {
            self._charts: gr.update(visible=True),
            self._heat_map: confidence_map(run),
            self._bars: settled_per_step(run),
        }
