"""Shows the progress of slow work that does not need the model's thread, such as a download."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import Generic, TypeVar

import anyio
import gradio as gr
from anyio import to_thread

from engine import PlaygroundError, Settings
from engine.decoding.relay import relay
from engine.models.hub import Report
from engine.uses.use import Use
from mercury_ui.page.plumbing.widgets import Updates
from mercury_ui.server.host import Host
from mercury_ui.views.messages import message

Result = TypeVar("Result")

_POLL_SECONDS = 0.3


class StoppableTask(Generic[Result]):
    """Slow work on a thread of its own, which Stop can abandon."""

    def __init__(self, work: Callable[[Report], Result]) -> None:
        self._work = work
        self.outcome: Result | None = None  # None until the work is done

    @property
    def result(self) -> Result:
        """What the work returned. It raises an error if the work was stopped."""
        if self.outcome is None:
            raise PlaygroundError("It was stopped. Start it again.")
        return self.outcome

    async def run(self, cancel: Event, notice: gr.HTML) -> Updates:
        """Runs the work, and shows each report in `notice`. Closing this abandons the work."""

        def produce(emit: Callable[[tuple[str, float]], None]) -> None:
            self.outcome = self._work(lambda text, share: emit((text, share)))

        reports = relay(produce, cancel, wait_for_exit=False)
        try:
            while report := await to_thread.run_sync(next, reports, None, abandon_on_cancel=True):
                yield {notice: message(info=report[0], share=report[1])}
        finally:
            cancel.set()
            with suppress(ValueError):  # it is running, and will see `cancel`
                reports.close()


async def wait_for_model(
    host: Host, use: Use, stop: Event, notice: gr.HTML, settings: Settings | None = None
) -> Updates:
    """Shows the download and loading of a model, and of any other that `settings` need.

    The download is the server's, and others may need it, so Stop ends only the waiting.
    """
    ready = host.prepare(use)
    if not ready.done():
        while not ready.done():
            if stop.is_set():
                raise PlaygroundError("It was stopped. The model goes on loading; start again.")
            text, share = host.progress[use]
            yield {notice: message(info=text, share=share)}
            await anyio.sleep(_POLL_SECONDS)
        yield {notice: message()}
    ready.result()
    for helper in host.helpers(settings) if settings else ():
        yield wait_for_model(host, helper, stop, notice)
