"""Streams runs to the first tab's stage, and shows them once they have ended."""

import asyncio
from collections.abc import Callable
from threading import Event

from anyio import to_thread

from engine import Frame, PlaygroundError, Run
from engine.decoding.scheduler import Work
from engine.uses import use_of
from mercury_ui.api.snippets import curl_command, python_snippet
from mercury_ui.page.channel import PageRequest, Updates, explained
from mercury_ui.server import library
from mercury_ui.views.feed import LiveFeed
from mercury_ui.views.messages import Update
from mercury_ui.views.stage import Played, empty_stage, replayed, result_of

# Frames that come faster travel together, since drawing takes cores from the model. Lanes are
# being timed against each other, and their replay shows every frame.
_DRAW_SECONDS = 0.09
_LANES_DRAW_SECONDS = 0.3


async def play(
    request: PageRequest,
    played: Played,
    work: Callable[[Event], Work[Run | Frame]],
    feed: LiveFeed | None = None,
) -> Updates:
    """Runs the work, and streams its frames. A failure is shown, and what had settled is kept."""
    feed = feed or LiveFeed()
    yield empty_stage(played)
    try:
        async for batch in request.batches(work):
            yield {"frames": await to_thread.run_sync(feed.take, batch)}
            await asyncio.sleep(_DRAW_SECONDS if isinstance(played, Run) else _LANES_DRAW_SECONDS)
    except PlaygroundError as error:
        yield explained(error)
    yield {"frames": feed.close()}


async def result(request: PageRequest, played: Played, **extras: object) -> Update:
    """Saves what has ended, and shows its answer, its tools and its details."""

    def describe() -> Update:
        links = library.downloads(played)
        snippets = _snippets(request, played) if isinstance(played, Run) else {}
        shown = result_of(played, **links, snippets=snippets, **extras)
        return shown | {"shown": links["id"]}

    return await to_thread.run_sync(describe)


async def replay(
    request: PageRequest, played: Played, from_start: bool = True, **extras: object
) -> Update:
    """Puts something that has ended on the stage."""
    frames = await to_thread.run_sync(replayed, played, from_start, True)
    return frames | await result(request, played, **extras)


def fetch_run(run_id: str) -> Run:
    """The saved run that a button of the stage is about."""
    if not isinstance(run := library.fetch(run_id), Run):
        raise PlaygroundError("That works on one answer. Generate one first.")
    return run


def _snippets(request: PageRequest, run: Run) -> dict[str, str]:
    """The same request as calls to the API, unless it was an edit or a later turn."""
    use = request.host.serving(use_of(run.model))
    is_follow_up = any(message.role == "assistant" for message in run.messages)
    if run.raw or run.edits.held or is_follow_up or use.model_name != run.model.name:
        return {}
    origin = request.http.headers.get("origin") or str(request.http.base_url).rstrip("/")
    call = origin, use, run.messages[-1].content, run.settings
    return {"curl": curl_command(*call), "Python": python_snippet(*call)}
