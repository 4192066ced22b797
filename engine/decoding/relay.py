"""Turns code that calls back with its results into a generator."""

from collections.abc import Callable, Generator
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import TypeVar

Item = TypeVar("Item")

_POLL_SECONDS = 0.1


class _Abandoned(BaseException):
    """Unwinds the producer. It is no Exception, so that no library's handler swallows it."""


def relay(
    produce: Callable[[Callable[[Item], None]], None], cancel: Event, *, wait_for_exit: bool
) -> Generator[Item, None, None]:
    """Runs `produce(emit)` on a thread. Once the generator closes, its next `emit` ends it."""
    items: SimpleQueue[tuple[Item] | Exception | None] = SimpleQueue()
    closed = Event()

    def emit(item: Item) -> None:
        if closed.is_set():
            raise _Abandoned
        items.put((item,))

    def work() -> None:
        try:
            produce(emit)
            items.put(None)
        except _Abandoned:
            pass
        except Exception as error:
            items.put(error)

    thread = Thread(target=work, daemon=True)
    thread.start()
    try:
        while not cancel.is_set():
            try:
                news = items.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if news is None:
                return
            if isinstance(news, Exception):
                raise news
            yield news[0]
    finally:
        closed.set()
        if wait_for_exit:
            thread.join()
