"""Components that are drawn by our own scripts, and the events that feed them."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from functools import wraps
from html import escape
from typing import Any

import gradio as gr

from engine import PlaygroundError
from mercury_ui.page.plumbing.theme import import_script
from mercury_ui.server.notices import NOTICES
from mercury_ui.views.messages import Update, message

# What a handler yields: an update for the page, or further updates to be sent before it goes on.
Updates = AsyncGenerator["Update | Updates", None]
# The options of an event whose handler answers at once, and checks its own input.
AT_ONCE: dict[str, Any] = {"queue": False, "preprocess": False}


def widget(module: str, elem_id: str, events: tuple[str, ...] = (), value: str = "") -> gr.HTML:
    """A component that one of our own scripts draws.

    `module` exports `mount(root, trigger)`, which returns the function that takes messages.

    The value stays out of the template: Gradio would evaluate `${...}` inside it.
    """
    script = f"""
        // Gradio offers the events whose names it finds quoted here: {json.dumps(events)}
        const ready = {import_script(module)}.then(
            (module) => module.mount(element.firstElementChild, trigger));
        const deliver = () => {{
            const text = props.value;
            if (text) ready.then((receive) => receive(JSON.parse(text)));
        }};
        watch("value", deliver);
        deliver();
    """
    return gr.HTML(
        value,
        html_template="<div></div>",
        js_on_load=script,
        elem_id=elem_id,
        apply_default_css=False,
    )


def static(html: str) -> gr.HTML:
    """Markup of our own, with no script."""
    return gr.HTML(html, js_on_load=None, apply_default_css=False)


def listen(
    triggers: Iterable[Callable[..., Any]],
    handler: Callable[..., Updates],
    inputs: set[Any] | None,
    outputs: list[Any],
    notice: gr.HTML,
    preprocess: bool = False,  # Settings names what is out of range better than Gradio does
    only_latest: bool = False,  # while one is handled, only the newest of further events waits
) -> list[Callable[..., Any]]:
    """Streams the handler's updates to the page, and shows the user's mistakes in `notice`.

    Returns the triggers that fire once it has ended.
    """

    @wraps(handler)
    async def guarded(*arguments: Any) -> Updates:
        seen = len(NOTICES.warnings)
        try:
            async with aclosing(_flattened(handler(*arguments))) as updates:
                async for update in updates:
                    yield update or gr.skip()
        except PlaygroundError as error:
            yield {notice: message(error=str(error))}
        for text in NOTICES.warnings[seen:]:
            gr.Warning(escape(text), duration=None)

    return [
        trigger(
            guarded,
            inputs,
            list(dict.fromkeys([notice, *outputs])),
            preprocess=preprocess,
            concurrency_limit=None,  # the worker is the queue
            trigger_mode="always_last" if only_latest else "multiple",
        ).success
        for trigger in triggers
    ]


def drop_event_extras(blocks: gr.Blocks) -> None:
    """Turns off, for every event of the page, two features of Gradio that slow the browser.

    Once a component has been a target for progress, the browser revisits it at every update of any
    event. And each documented event adds code samples to the page's HTML, 1.5 MB in all.
    """
    for event in blocks.fns.values():
        event.show_progress, event.show_progress_on = "hidden", []
        if event.api_visibility == "public":
            event.api_visibility = "undocumented"


async def _flattened(updates: Updates) -> AsyncGenerator[Update, None]:
    """Does for async generators what `yield from` does for plain ones, errors and closing too."""
    async with aclosing(updates):
        with suppress(StopAsyncIteration):
            item = await anext(updates)
            while True:
                try:
                    if isinstance(item, dict):
                        yield item
                    else:
                        async with aclosing(_flattened(item)) as inner:
                            async for update in inner:
                                yield update
                except Exception as error:
                    item = await updates.athrow(error)
                else:
                    item = await anext(updates)
