"""Each browser tab's current piece of work, for one part of the page."""

import logging
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from threading import Event
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr

from engine import PlaygroundError, Run
from engine.decoding.scheduler import Work
from mercury_ui.server.worker import BusyError, Job, Worker

_log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """How a piece of work went."""

    runs: list[Run] = field(default_factory=list)
    problem: str | None = None
    replaced: bool = False  # by a newer request from the same browser tab


class Jobs:
    """One job at a time for each browser tab. A new one replaces the old."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._by_tab: dict[str | None, Job[Any]] = {}
        self._stop_signals: WeakValueDictionary[str | None, Event] = WeakValueDictionary()

    def is_busy(self, request: gr.Request) -> bool:
        """Whether this browser tab has a job here."""
        return request.session_hash in self._by_tab

    def must_wait(self, request: gr.Request) -> bool:
        """Whether anyone else's work is ahead in the queue."""
        return self._worker.load > self.is_busy(request)

    def new_stop_signal(self, request: gr.Request) -> Event:
        """What Stop sets, for slow work that comes before the queue."""
        self._stop_signals[request.session_hash] = stopped = Event()
        return stopped

    def stop(self, request: gr.Request) -> None:
        """What the Stop button does."""
        self._stop_signals.pop(request.session_hash, Event()).set()
        if job := self._by_tab.get(request.session_hash):
            job.cancel()

    def abandon(self, request: gr.Request) -> None:
        """Stops the tab's work, and shows no more of it."""
        if job := self._by_tab.pop(request.session_hash, None):
            job.cancel()

    async def batches(
        self,
        request: gr.Request,
        work: Callable[[Event], Work[Any]],
        outcome: Outcome,
        takes_turns: bool = False,
    ) -> AsyncGenerator[list[Any], None]:
        """What `work` yields, as it arrives. Closing this frees the model."""
        tab = request.session_hash
        self.abandon(request)
        try:
            self._by_tab[tab] = job = self._worker.submit(work, takes_turns=takes_turns)
        except BusyError as error:
            outcome.problem = str(error)
            return
        try:
            async for batch in job.batches():
                if self._by_tab.get(tab) is job:
                    yield batch
        except PlaygroundError as error:
            outcome.problem = str(error)
        except Exception:
            _log.exception("A run failed")
            outcome.problem = "The run failed unexpectedly; the server's log says why."
        finally:
            job.cancel()
            outcome.replaced = self._by_tab.get(tab) is not job
            if not outcome.replaced:
                del self._by_tab[tab]
