"""How a script of the page asks the server for something, and gets its updates.

A part of the page is one Gradio component. It has *actions*, which are async generators of updates,
and *queries*, which return one. A new action takes the place of the browser tab's last one.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from inspect import iscoroutinefunction
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import gradio as gr
from anyio import to_thread
from fastapi.responses import JSONResponse
from gradio.utils import get_upload_folder

from engine import Model, PlaygroundError, Settings
from engine.decoding.relay import relay
from engine.decoding.scheduler import Work
from engine.models.hub import Report
from engine.uses.use import Use
from mercury_ui.page.theme import import_script
from mercury_ui.server.host import Host, LoadProgress
from mercury_ui.server.notices import NOTICES
from mercury_ui.server.worker import Job
from mercury_ui.views.messages import Update, message

Updates = AsyncGenerator[Update, None]
Result = TypeVar("Result")

_POLL_SECONDS = 0.3
_log = logging.getLogger(__name__)


class PageRequest:
    """What a script sent, and the means to wait for slow work that Stop can end."""

    def __init__(self, host: Host, data: Mapping[str, Any], http: gr.Request) -> None:
        self.host, self.data, self.http = host, data, http
        self.progress: LoadProgress | None = None  # shown for as long as the handler waits
        self._stopped = Event()
        self._job: Job[Any] | None = None

    def text(self, name: str) -> str:
        """A value that was sent, or else an empty string."""
        return str(self.data.get(name) or "")

    def stop(self) -> None:
        """What the Stop button does."""
        self._stopped.set()
        if self._job:
            self._job.cancel()

    async def model(self, use: Use, settings: Settings | None = None) -> Model:
        """Waits for this use's model, and for any other that the settings need.

        A download is the server's, and others may need it, so Stop ends only the waiting.
        """
        for needed in (use, *(self.host.helpers(settings) if settings else ())):
            ready = self.host.prepare(needed)
            while not ready.done():
                if self._stopped.is_set():
                    raise PlaygroundError("It was stopped. The model goes on loading; start again.")
                self.progress = self.host.progress[needed]
                await asyncio.sleep(_POLL_SECONDS / 3)
            self.progress = None
            ready.result()
        return self.host.models[use]

    async def on_own_thread(self, work: Callable[[Report], Result]) -> Result:
        """Runs slow work that does not need the model's thread, such as a download."""
        results: list[Result] = []

        def produce(emit: Callable[[LoadProgress], None]) -> None:
            results.append(work(lambda text, share: emit((text, share))))

        def follow() -> None:
            for progress in relay(produce, self._stopped, wait_for_exit=False):
                self.progress = progress

        await to_thread.run_sync(follow, abandon_on_cancel=True)
        self.progress = None
        if not results:
            raise PlaygroundError("It was stopped. Start it again.")
        return results[0]

    async def batches(
        self, work: Callable[[Event], Work[Any]], takes_turns: bool = False
    ) -> AsyncGenerator[list[Any], None]:
        """Queues work for the model's thread, and yields its items as they arrive."""
        if self.host.worker.load:
            self.progress = "Waiting for the model", 0.0
        self._job = self.host.worker.submit(work, takes_turns=takes_turns)
        if self._stopped.is_set():
            self._job.cancel()
        async for batch in self._job.batches():
            self.progress = None
            yield batch


def channel(
    host: Host,
    script: str,
    actions: Mapping[str, Callable[[PageRequest], Updates]],
    queries: Mapping[str, Callable[[PageRequest], Any]],
) -> None:
    """Adds a component that `script` draws. `assets/page/channel.js` is its other end."""
    running: dict[str, PageRequest] = {}  # by browser tab

    async def query(data: dict[str, Any], http: gr.Request) -> Any:
        request = PageRequest(host, data, http)
        try:
            if data["name"] == "stop":
                return running.get(data["tab"], request).stop()
            handler = queries[data["name"]]
            if iscoroutinefunction(handler):
                return JSONResponse(await handler(request))  # Gradio's own refuses number keys
            return await to_thread.run_sync(handler, request)
        except Exception as error:
            return explained(error)

    async def respond(event: gr.EventData, http: gr.Request) -> AsyncGenerator[str, None]:
        request, tab = PageRequest(host, event.sent, http), event.tab
        if last := running.get(tab):
            if last.data["turn"] > request.data["turn"]:  # the network has swapped the two
                return
            last.stop()
        running[tab], updates = request, actions[event.name](request)
        step = asyncio.ensure_future(anext(updates))
        try:
            while running.get(tab) is request:
                # Something is sent even while the handler waits, so that a closed tab is noticed.
                await asyncio.wait([step], timeout=_POLL_SECONDS)
                update = step.result() if step.done() else {}
                if step.done():
                    step = asyncio.ensure_future(anext(updates))
                yield message(turn=request.data["turn"], progress=request.progress, **update)
        except Exception as error:
            ending = {} if isinstance(error, StopAsyncIteration) else explained(error)
            ending |= {"progress": None, "warnings": NOTICES.warnings, "done": True}
            yield message(turn=request.data["turn"], **ending)
        finally:
            request.stop()
            step.cancel()
            if running.get(tab) is request:
                del running[tab]

    # The value stays out of the template, since Gradio would evaluate `${...}` inside it.
    component: Any = gr.HTML(
        html_template="<div class='mp'></div>",
        js_on_load=f"""
            const send = (data) => trigger("ask", data);
            Promise.all([{import_script("page/channel")}, {import_script(script)}]).then(
                ([{{ Channel }}, {{ mount }}]) => {{
                    const channel = new Channel(element.firstElementChild, send, server.query);
                    element.deliver = (text) => channel.deliver(JSON.parse(text));
                    mount(channel.root, channel);
                }});
            watch("value", () => element.deliver(props.value));
        """,
        server_functions=[query],
        apply_default_css=False,
    )
    component.ask(
        respond,
        outputs=component,
        concurrency_limit=None,  # the worker is the queue
        trigger_mode="multiple",
        show_progress="hidden",
        show_progress_on=[],
        api_visibility="undocumented",
    )


def explained(error: Exception) -> Update:
    """The notice for a failure. One that is not the user's to mend is logged."""
    if isinstance(error, PlaygroundError):
        return {"notice": {"error": str(error)}}
    _log.error("A request of the page failed", exc_info=error)
    return {"notice": {"error": "That failed unexpectedly; the server's log says why."}}


def uploaded(path: str) -> Path:
    """The file that a script has uploaded. A path to any other file is refused."""
    with suppress(OSError, ValueError):
        found = Path(path).resolve()
        if found.is_relative_to(Path(get_upload_folder()).resolve()) and found.is_file():
            return found
    raise PlaygroundError("The server no longer has that file. Choose it again.")


def read_upload(read: Callable[[Path], Result], path: str) -> Result:
    """Reads an uploaded file. Errors call it by its name, and not by where Gradio put it."""
    file = uploaded(path)
    try:
        return read(file)
    except PlaygroundError as error:
        raise PlaygroundError(str(error).replace(str(file), file.name)) from error
