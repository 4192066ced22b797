"""One thread runs the model, for the page and the API alike, in order of arrival.

Neighbours in the queue that can share their passes run together: continuous batching.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from threading import Condition, Event, Thread
from typing import Any, Generic, Self, TypeVar

from engine import Model, PlaygroundError, Run
from engine.decoding.scheduler import Decoding, Network, Work, step

Item = TypeVar("Item")

MOST_WAITING = 32


class BusyError(PlaygroundError):
    """The queue is full."""


@dataclass(frozen=True)
class BatchShare:
    """What the worker must know of work that can share its passes."""

    model: Model
    run: Run

    @property
    def room(self) -> float:
        """How much of a batch it takes up by now. A batch has 1 in all."""
        return self.model.batch_share(self.run) or 1.0


class _Pause(Enum):
    TURN_OVER = auto()
    ENDED = auto()


class Job(Generic[Item]):
    """Work that yields items. It never waits for its reader, so its timings are the model's."""

    def __init__(
        self,
        work: Callable[[Event], Work[Item]],
        withdraw: Callable[["Job[Any]"], bool],
        share: BatchShare | None,
        takes_turns: bool,
    ) -> None:
        self.share, self.takes_turns = share, takes_turns
        self.cancelled = Event()
        self._work, self._withdraw = work(self.cancelled), withdraw
        self._items: deque[Item] = deque()
        self._done = False
        self._error: Exception | None = None
        self._news = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def cancel(self) -> None:
        """Ends running work after its current pass, and waiting work at once."""
        self.cancelled.set()
        if self._withdraw(self):
            self.finish()

    async def batches(self) -> AsyncGenerator[list[Item], None]:
        """Whatever has arrived since the last batch. Raises what the work raised."""
        done = False
        while not done:
            await self._news.wait()
            self._news.clear()
            done = self._done
            if count := len(self._items):
                yield [self._items.popleft() for _ in range(count)]
        if self._error:
            raise self._error

    def advance(self, gives_way: Callable[[], bool]) -> Decoding | Network | _Pause:
        """Hands the work's items to the reader, until it needs something or has ended."""
        try:
            for item in self._work:
                if isinstance(item, Decoding | Network):
                    return item
                self._items.append(item)
                self._announce()
                if self.takes_turns and gives_way() and not self.cancelled.is_set():
                    return _Pause.TURN_OVER
        except Exception as error:
            self._error = error
        return _Pause.ENDED

    def finish(self) -> None:
        """Tells the reader that there will be no more items."""
        self._work.close()
        self._done = True
        self._announce()

    def _announce(self) -> None:
        with suppress(RuntimeError):  # the server has shut down
            self._loop.call_soon_threadsafe(self._news.set)


class Worker:
    """The queue, and the thread that steps whatever is at its head."""

    def __init__(self) -> None:
        self._waiting: deque[Job[Any]] = deque()
        self._running: list[Job[Any]] = []
        self._on_network: list[Job[Any]] = []
        self._changed = Condition()
        self._closed = False
        self._thread = Thread(target=self._serve, name="model", daemon=True)
        self._thread.start()

    @property
    def load(self) -> int:
        """Requests running or waiting."""
        with self._changed:
            return len(self._waiting) + len(self._running) + len(self._on_network)

    def submit(
        self,
        work: Callable[[Event], Work[Item]],
        *,
        takes_turns: bool = False,
        admitted: bool = False,
        share: BatchShare | None = None,
    ) -> Job[Item]:
        """Queues work for the model's thread. It is a generator, given the event that cancels it.

        With `takes_turns`, it goes to the back after each item. With `admitted`, it continues a
        request, and so is never refused.
        """
        with self._changed:
            if len(self._waiting) + bool(self._running) > MOST_WAITING and not admitted:
                raise BusyError(f"{MOST_WAITING} requests are waiting already. Try again shortly.")
            self._waiting.append(job := Job(work, self._withdraw, share, takes_turns))
            self._changed.notify()
        return job

    def _withdraw(self, job: Job[Any]) -> bool:
        with self._changed:
            if is_waiting := job in self._waiting:
                self._waiting.remove(job)
        return is_waiting

    def _serve(self) -> None:
        """Schedule, let each job say what it needs, and step them together."""
        while jobs := self._schedule():
            decodings = []
            for job in jobs:
                need = job.advance(lambda: bool(self._waiting))
                if isinstance(need, Decoding):
                    decodings.append(need)
                else:
                    self._move(job, self._running, need)
            if decodings:
                step(decodings)

    def _schedule(self) -> list[Job[Any]]:
        """The jobs of the next step. The head of the queue joins if it fits: nobody is overtaken.

        If the runs have outgrown a batch's room, the newest wait for the oldest to end.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._running or self._waiting or self._closed)
            while self._waiting and not self._closed and _fit([*self._running, self._waiting[0]]):
                self._running.append(self._waiting.popleft())
            running = list(self._running)
        if _fit(running):
            return running
        return [
            job for n, job in enumerate(running, 1) if job.cancelled.is_set() or _fit(running[:n])
        ]

    def _move(self, job: Job[Any], place: list[Job[Any]], reason: object) -> None:
        """Takes a job out of `place`, and puts it where it must be next."""
        with self._changed:
            place.remove(job)
            if reason is Network.WAITING:  # its chunks are timed as they arrive, whoever else runs
                self._on_network.append(job)
                Thread(target=self._follow_network, args=[job], daemon=True).start()
            elif reason is _Pause.ENDED or job.cancelled.is_set():
                job.finish()
            else:
                (self._waiting.appendleft if reason is Network.DONE else self._waiting.append)(job)
                self._changed.notify()

    def _follow_network(self, job: Job[Any]) -> None:
        self._move(job, self._on_network, job.advance(lambda: False))

    def close(self) -> None:
        """Cancels all work, without waiting for the pass that is running."""
        with self._changed:
            self._closed = True
            jobs = [*self._running, *self._on_network, *self._waiting]
            self._changed.notify()
        for job in jobs:
            job.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._thread.join()


def _fit(jobs: list[Job[Any]]) -> bool:
    """Whether they can be one batch."""
    shares = [job.share for job in jobs if job.share]
    is_one_model = len(shares) == len(jobs) and len({share.model for share in shares}) == 1
    return len(jobs) <= 1 or (is_one_model and sum(share.room for share in shares) <= 1)
