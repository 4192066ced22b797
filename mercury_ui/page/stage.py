"""A player with the answer and charts under it, and the streaming of runs into them."""

import logging
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from threading import Event
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import Frame, PlaygroundError, Run
from engine.revision import REPAIR_TRIES
from mercury_ui.page.answer_view import describe_answer
from mercury_ui.page.charts import confidence_map, settled_per_step
from mercury_ui.page.feed import Feed
from mercury_ui.page.widgets import message, static, widget
from mercury_ui.worker import Job, Worker

Update = dict[Any, Any]
Work = Callable[[Event], Iterator[Run | Frame]]  # yields each run as it starts, then its frames

_log = logging.getLogger(__name__)


@dataclass
class Outcome:
    runs: list[Run] = field(default_factory=list)
    problem: str | None = None
    replaced: bool = False  # by a newer request from the same browser tab


class Stage:
    def __init__(self, worker: Worker, prefix: str, note: str) -> None:
        self._worker = worker
        self._jobs: dict[str | None, Job[Run | Frame]] = {}  # by browser tab
        self.player = widget("player/player", f"{prefix}player")
        self.answer = widget("page/answer", f"{prefix}answer", ("extend", "repair"))
        with gr.Row(elem_classes="charts", visible=False) as self._charts:
            self._heat_map = gr.Plot(show_label=False, min_width=280)
            self._bars = gr.Plot(show_label=False, min_width=280)
        static(f'<p class="footnote">{escape(note)}</p>')
        self.outputs = [self.player, self.answer, self._charts, self._heat_map, self._bars]

    def is_busy(self, request: gr.Request) -> bool:
        return request.session_hash in self._jobs

    def stop(self, request: gr.Request) -> None:
        if job := self._jobs.get(request.session_hash):
            job.cancel()

    def abandon(self, request: gr.Request) -> None:
        """Stops the tab's work, and shows no more of it."""
        if job := self._jobs.pop(request.session_hash, None):
            job.cancel()

    async def play(
        self, request: gr.Request, work: Work, outcome: Outcome, repairing: Run | None = None
    ) -> AsyncGenerator[Update, None]:
        """Streams `work` into the player, and fills in `outcome`. Closing it frees the model."""
        tab = request.session_hash
        waiting = self._worker.load > self.is_busy(request)
        self.abandon(request)
        self._jobs[tab] = job = self._worker.submit(work)
        feed: Feed | None = None
        try:
            if waiting:
                yield {self.player: message(status="Waiting for the model")}
            try:
                async for batch in job.batches():
                    for is_frame, items in groupby(batch, lambda item: isinstance(item, Frame)):
                        if self._jobs.get(tab) is not job:
                            break
                        if feed and is_frame:
                            frames = [item for item in items if isinstance(item, Frame)]
                            yield {self.player: await to_thread.run_sync(feed.frames, frames)}
                            continue
                        outcome.runs += [item for item in items if isinstance(item, Run)]
                        feed = Feed(outcome.runs[-1])
                        title = f"Repair, try {len(outcome.runs)} of {REPAIR_TRIES}"
                        start = feed.start(title if repairing else "", repairing)
                        yield self.without_result() | {self.player: start}
            except PlaygroundError as error:
                outcome.problem = str(error)
            except Exception:
                _log.exception("A run failed")
                outcome.problem = "The run failed unexpectedly; the server's log says why."
            outcome.replaced = self._jobs.get(tab) is not job
        finally:
            job.cancel()
            if self._jobs.get(tab) is job:
                del self._jobs[tab]
        if not outcome.replaced:
            yield {self.player: feed.end() if feed else message(status="Stopped")}

    async def replay(self, run: Run, from_start: bool) -> AsyncGenerator[Update, None]:
        feed = Feed(run)
        yield {self.player: feed.start()}
        yield {self.player: await to_thread.run_sync(feed.frames, run.frames, from_start)}
        yield {self.player: feed.end()}

    def without_result(self) -> Update:
        return {self.answer: message(), self._charts: gr.update(visible=False)}

    def result(self, run: Run, repair: dict[str, Any] | None = None) -> Update:
        if not run.answer_ids and not run.frames:
            return self.without_result()
        answer = {self.answer: message(**describe_answer(run), repair=repair)}
        if not run.frames:
            return self.without_result() | answer
        return answer | {
            self._charts: gr.update(visible=True),
            self._heat_map: confidence_map(run),
            self._bars: settled_per_step(run),
        }
