"""One thread runs the model, for one request at a time, in order of arrival."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Generic, Self, TypeVar

from engine import Model

Item = TypeVar("Item")


class Job(Generic[Item]):
    """Work that yields items. It never waits for its reader, so its timings are the model's."""

    def __init__(
        self, executor: ThreadPoolExecutor, work: Callable[[Event], Iterable[Item]]
    ) -> None:
        self.cancelled = Event()
        self._items: list[Item] = []
        self._news = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self.future: Future[None] = executor.submit(self._run, work)
        self.future.add_done_callback(lambda _: self._announce())

    def cancel(self) -> None:
        """Ends running work after its current pass, and waiting work at once."""
        self.cancelled.set()
        self.future.cancel()

    async def batches(self) -> AsyncGenerator[list[Item], None]:
        """Whatever has arrived since the last batch. Raises what the work raised."""
        done = False
        while not done:
            await self._news.wait()
            self._news.clear()
            done = self.future.done()
            if count := len(self._items):
                batch = self._items[:count]
                del self._items[:count]
                yield batch
        if not self.future.cancelled():
            self.future.result()

    def _run(self, work: Callable[[Event], Iterable[Item]]) -> None:
        for item in work(self.cancelled):
            self._items.append(item)
            self._announce()

    def _announce(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._news.set)


class Worker:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._executor = ThreadPoolExecutor(1, "model")
        self._unfinished: dict[Future[None], Callable[[], None]] = {}

    @property
    def load(self) -> int:
        """Requests running or waiting."""
        return len(self._unfinished)

    def submit(self, work: Callable[[Event], Iterable[Item]]) -> Job[Item]:
        job = Job(self._executor, work)
        self._unfinished[job.future] = job.cancel
        job.future.add_done_callback(self._unfinished.pop)
        return job

    def call(self, work: Callable[[], Item]) -> Item:
        """Runs `work` on the model's thread and waits for it."""
        return self._executor.submit(work).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for cancel in list(self._unfinished.values()):
            cancel()
        self._executor.shutdown()
