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
from mercury_ui.views.answer import describe_answer, describe_request
from mercury_ui.views.charts.runs import confidence_map, settled_per_step
from mercury_ui.views.feed import LiveFeed, replay
from mercury_ui.views.messages import Update, chart_message, message

# It yields each run as it starts, then its frames.
RunWork = Callable[[Event], Work[Run | Frame]]

_SLOW_DRAW_SECONDS = 0.6
_ACTIONS = ("extend", "repair", "revise", "noise")  # of an answer card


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
                is_watched_later = outcome.runs[-1].candidates > 1  # slow motion lags far behind
                await anyio.sleep(_SLOW_DRAW_SECONDS if is_watched_later else self.draw_seconds)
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
            self.answer = widget("page/answer", f"{prefix}answer", _ACTIONS)
        self._charts = widget("page/charts", f"{prefix}charts")
        self.outputs = [self.player, self.answer, self._charts]

    def replay(self, run: Run, from_start: bool = True) -> Update:
        """Shows a finished run."""
        return {self.player: replay([run], from_start, can_ask=True)}

    def blank(self) -> Update:
        """Returns it to how it was before any run."""
        return self.without_result() | {self.player: message(reset=True, hidden=self._viewer)}

    @override
    def without_result(self) -> Update:
        return {self.answer: message(), self._charts: chart_message()}

    def result(self, run: Run, repair: dict[str, Any] | None = None, keep: bool = True) -> Update:
        """Shows a finished run's answer card and charts.

        `keep`: list it among the saved runs, which is also where its downloads come from.
        """
        card = describe_answer(run, with_actions=self._is_studio) | {"repair": repair}
        card |= {"request": describe_request(run)} if self._viewer else {}
        card |= library.downloads(run) if keep else {}
        chosen, charts = run.candidate(), (confidence_map, settled_per_step)
        drawn = [chart(chosen) for chart in charts if run.has_passes and run.token_count]
        return {self.answer: message(**card), self._charts: chart_message(*drawn)}
