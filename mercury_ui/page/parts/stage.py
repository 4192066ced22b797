"""A player with the answer and charts under it, and the streaming of runs into them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import aclosing
from threading import Event
from typing import Any, Literal

import anyio
import gradio as gr
from anyio import to_thread
from typing_extensions import override

from engine import Frame, Run
from engine.decoding.scheduler import Work
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.widgets import Updates, widget
from mercury_ui.server import library
from mercury_ui.views.answer import can_edit, describe_answer, describe_request
from mercury_ui.views.charts import confidence_map, settled_per_step
from mercury_ui.views.feed import LiveFeed, replay
from mercury_ui.views.messages import Update, message

# It yields each run as it starts, then its frames.
RunWork = Callable[[Event], Work[Run | Frame]]


class LiveStage(ABC):
    """A player that runs are streamed into, and results under it."""

    draw_seconds = 0.09  # frames that come faster travel together: drawing takes cores too
    jobs: Jobs
    player: gr.HTML

    @abstractmethod
    def without_result(self) -> Update:
        """Clears what is under the player."""

    async def play(
        self, request: gr.Request, work: RunWork, outcome: Outcome, feed: LiveFeed | None = None
    ) -> Updates:
        """Queues `work` for the model's thread, streams its frames, and fills in `outcome`."""
        feed, clearing = feed or LiveFeed(), self.without_result()
        if self.jobs.must_wait(request):
            yield clearing | {self.player: message(status="Waiting for the model")}
        async with aclosing(self.jobs.batches(request, work, outcome)) as batches:
            async for batch in batches:
                outcome.runs += [item for item in batch if isinstance(item, Run)]
                yield clearing | {self.player: await to_thread.run_sync(feed.take, batch)}
                clearing = {}
                await anyio.sleep(self.draw_seconds)
        if not outcome.replaced:
            yield clearing | {self.player: feed.close()}


class Stage(LiveStage):
    """One run's player, answer card and charts.

    Only a studio's offers Continue, Repair and Edit. A viewer is hidden until it has a run.
    """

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
        with gr.Column(elem_classes="player-and-answer"):
            self.player = widget("player/player", f"{prefix}player", value=message(hidden=viewer))
            under_player()
            self.answer = widget("page/answer", f"{prefix}answer", ("extend", "repair", "revise"))
        with gr.Row(elem_classes="charts", visible=False) as self._charts:
            self._heat_map = gr.Plot(show_label=False, min_width=280)
            self._bars = gr.Plot(show_label=False, min_width=280)
        self.outputs = [self.player, self.answer, self._charts, self._heat_map, self._bars]

    def replay(self, run: Run, from_start: bool = True) -> Update:
        """Shows a finished run."""
        return {self.player: replay([run], from_start)}

    def blank(self) -> Update:
        """Returns it to how it was before any run."""
        return self.without_result() | {self.player: message(reset=True, hidden=self._viewer)}

    @override
    def without_result(self) -> Update:
        return {self.answer: message(), self._charts: gr.update(visible=False)}

    def result(self, run: Run, repair: dict[str, Any] | None = None, keep: bool = True) -> Update:
        """Shows a finished run's answer card and charts.

        `keep`: list it among the saved runs, which is also where its downloads come from.
        """
        card = describe_answer(run) | {
            "repair": repair,
            "can_edit": self._is_studio and can_edit(run),
        }
        card |= {"request": describe_request(run)} if self._viewer else {}
        if keep:
            card |= library.downloads(run)
        if not self._is_studio:
            card |= {"can_continue": False, "can_repair": False}
        answer = {self.answer: message(**card)}
        if not run.has_passes or not run.token_count:
            return self.without_result() | answer
        return answer | {
            self._charts: gr.update(visible=True),
            self._heat_map: confidence_map(run.candidate()),
            self._bars: settled_per_step(run.candidate()),
        }
