"""One thread runs the model, for the page and the API alike, in order of arrival.

Neighbours in the queue that can share their passes run together: continuous batching.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from threading import Condition, Event, Thread
from typing import Any, Generic, Self, TypeVar

from engine import Model, PlaygroundError, Run

Item = TypeVar("Item")
Work = Callable[[Event], Iterable[Item]]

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


class Job(Generic[Item]):
    """Work that yields items. It never waits for its reader, so its timings are the model's."""

    def __init__(
        self,
        work: Work[Item],
        withdraw: Callable[["Job[Any]"], bool],
        share: BatchShare | None = None,
    ) -> None:
        self.share = share
        self.cancelled = Event()
        self._steps = self._run(work)
        self._withdraw = withdraw
        self._items: deque[Item] = deque()
        self._done = False
        self._error: Exception | None = None
        self._news = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def cancel(self) -> None:
        """Ends running work after its current pass, and waiting work at once."""
        self.cancelled.set()
        if self._withdraw(self):
            self._steps.close()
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

    def advance(self) -> bool:
        """Works up to the next item. False once there is none."""
        return next(self._steps, False)

    def finish(self) -> None:
        """Tells the reader that there will be no more items."""
        self._done = True
        self._announce()

    def _run(self, work: Work[Item]) -> Generator[bool, None, None]:
        try:
            for item in work(self.cancelled):
                self._items.append(item)
                self._announce()
                yield True
        except Exception as error:
            self._error = error

    def _announce(self) -> None:
        with suppress(RuntimeError):  # the server has shut down
            self._loop.call_soon_threadsafe(self._news.set)


class Worker:
    """The queue, and the thread that serves it."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Job[Any], bool]] = deque()
        self._running: list[Job[Any]] = []
        self._changed = Condition()
        self._closed = False
        self._thread = Thread(target=self._serve, args=[Event()], name="model", daemon=True)
        self._thread.start()

    @property
    def load(self) -> int:
        """Requests running or waiting."""
        with self._changed:
            return len(self._waiting) + len(self._running)

    def submit(
        self,
        work: Work[Item],
        *,
        takes_turns: bool = False,
        admitted: bool = False,
        share: BatchShare | None = None,
    ) -> Job[Item]:
        """Queues work for the model's thread.

        With `takes_turns`, it goes to the back after each item. With `admitted`, it continues a
        request, and so is never refused.
        """
        job = Job(work, self._withdraw, share)
        with self._changed:
            if len(self._waiting) + bool(self._running) > MOST_WAITING and not admitted:
                raise BusyError(f"{MOST_WAITING} requests are waiting already. Try again shortly.")
            self._waiting.append((job, takes_turns))
            self._changed.notify()
        return job

    def _withdraw(self, job: Job[Any]) -> bool:
        with self._changed:
            places = [place for place in self._waiting if place[0] is job]
            for place in places:
                self._waiting.remove(place)
        return bool(places)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Serves other jobs while the running one only waits on the network."""
        wanted_back = Event()
        deputy = Thread(target=self._serve, args=[wanted_back], name="model", daemon=True)
        deputy.start()
        try:
            yield
        finally:
            with self._changed:
                wanted_back.set()
                self._changed.notify_all()
            deputy.join()

    def _serve(self, relieved: Event) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed or relieved.is_set())
                if self._closed or relieved.is_set():
                    return
                job, takes_turns = self._waiting.popleft()
                self._running.append(job)
            if job.share:
                self._serve_together([job], job.share.model, relieved)
                continue
            while unfinished := job.advance():
                is_wanted = self._waiting or relieved.is_set()
                if takes_turns and is_wanted and not job.cancelled.is_set():
                    break
            with self._changed:
                self._running.remove(job)
                if unfinished:
                    self._waiting.append((job, takes_turns))
            if not unfinished:
                job.finish()

    def _serve_together(self, jobs: list[Job[Any]], model: Model, relieved: Event) -> None:
        """Between passes, the head of the queue joins if it fits. Nobody is overtaken."""
        while jobs:
            with self._changed:
                while self._waiting and not relieved.is_set():
                    shares = [job.share for job in (*jobs, self._waiting[0][0])]
                    if sum(s.room if s and s.model is model else inf for s in shares) > 1:
                        break
                    jobs.append(self._waiting.popleft()[0])
                    self._running.append(jobs[-1])
            moving = _next_to_move(jobs)
            unfinished = model.step_together([job.advance for job in moving])
            for job in [job for job, more in zip(moving, unfinished, strict=True) if not more]:
                jobs.remove(job)
                with self._changed:
                    self._running.remove(job)
                job.finish()

    def close(self) -> None:
        """Cancels all work, without waiting for the pass that is running."""
        with self._changed:
            self._closed = True
            jobs = [*self._running, *(job for job, _ in self._waiting)]
            self._changed.notify_all()
        for job in jobs:
            job.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._thread.join()


def _next_to_move(jobs: list[Job[Any]]) -> list[Job[Any]]:
    """The jobs of a batch that take the next step.

    Only one reads its prompt at a time, so that a stream never waits for more than one chunk. If
    the runs have outgrown the batch's room, the newest wait for the oldest to end.
    """
    moving: list[Job[Any]] = []
    room, is_prefilling = 0.0, False
    for job in jobs:
        assert job.share
        room += job.share.room
        must_wait = (room > 1 and moving) or (is_prefilling and not job.share.run.frames)
        if job.cancelled.is_set() or not must_wait:
            moving.append(job)
            is_prefilling |= not job.share.run.frames
    return moving
