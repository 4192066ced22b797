"""The Models tab, and the switching that other tabs' offers start too."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError
from engine.core.settings import PRECISIONS
from engine.models.catalogue import FAMILY_NAMES
from engine.models.hub import is_folder
from engine.uses.chat import CHAT
from engine.uses.use import Use
from mercury_ui.page.parts.model_list import describe_models
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.progress import StoppableTask
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.choice import Choice
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message

Fit = Callable[[Update, Use], Update]

_DETECT = "detect it"


class Models:
    """The catalogue, and a form for any other model."""

    def __init__(self, host: Host, tab: gr.Tab) -> None:
        self._host = host
        self.jobs = Jobs(host.worker)
        self._switching = False
        with gr.Row(elem_classes=["studio", "library-models"]):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                self._precision = gr.Dropdown(
                    PRECISIONS,
                    value="auto",
                    label="Precision",
                    info="int8 and int4 need less memory, and lose a little quality.",
                    filterable=False,
                    elem_id="models-precision",
                )
                self._name = gr.Textbox(
                    label="Another model",
                    info="A hub id, which is downloaded, or a folder.",
                    max_lines=1,
                    elem_id="models-name",
                )
                self._family = gr.Dropdown(
                    [_DETECT, *FAMILY_NAMES], label="Its family", filterable=False
                )
                with gr.Row(elem_classes="actions"):
                    self._load = gr.Button(
                        "Load", variant="primary", scale=2, min_width=0, elem_id="models-generate"
                    )
                    stop = gr.Button("Stop", min_width=0, elem_id="models-stop")
            with gr.Column(min_width=0, elem_classes="stage"):
                self._notice = widget("page/notice", "models-notice")
                self._list = widget("page/models", "models-list", ("choose",))
        self.typed = {"name": self._name}
        triggers = [tab.select, self._precision.change]
        listen(triggers, self._refresh, {self._precision}, [self._list], self._notice)
        stop.click(self.jobs.stop, queue=False)

    def connect(
        self, fit: Fit, inputs: set[Any], outputs: list[Any], offers: list[tuple[gr.HTML, gr.HTML]]
    ) -> None:
        """Wires up the buttons that switch models.

        `fit` moves every tab to the new model. Each offer comes with its tab's notice.
        """
        inputs, outputs = (
            inputs | {self._precision, self._name, self._family},
            [self._list, *outputs],
        )

        async def load_named(values: Update, request: gr.Request) -> Updates:
            name = (values[self._name] or "").strip().strip('"')
            if not name:
                raise PlaygroundError("No model is named. Type a hub id or a folder.")
            family = None if values[self._family] == _DETECT else values[self._family]
            switch = self._switch(name, family, values, request, self._notice, fit)
            yield switch

        def loader(notice: gr.HTML) -> Callable[..., Updates]:
            async def load(values: Update, request: gr.Request, event: gr.EventData) -> Updates:
                switch = self._switch(str(event.name), None, values, request, notice, fit)
                yield switch

            return load

        listen([self._load.click, self._name.submit], load_named, inputs, outputs, self._notice)
        source: Any
        for source, notice in [(self._list, self._notice), *offers]:
            listen([source.choose], loader(notice), inputs, outputs, notice)

    async def _refresh(self, values: Update) -> Updates:
        listing = await to_thread.run_sync(describe_models, self._host, self._precision_of(values))
        yield {self._list: message(**listing)}

    def _precision_of(self, values: Update) -> str:
        return values[self._precision] or "auto"

    async def _switch(
        self,
        name: str,
        family: str | None,
        values: Update,
        request: gr.Request,
        notice: gr.HTML,
        fit: Fit,
    ) -> Updates:
        if self._switching:
            raise PlaygroundError(
                "A model is loading already. Wait for it, or press Stop under Models."
            )
        host, outcome = self._host, Outcome()
        if is_folder(name) and not host.restricted:  # it is remembered, wherever the app starts
            name = str(Path(name).expanduser().resolve())
        choice = Choice(name, family, self._precision_of(values))
        self._switching = True
        try:
            yield {notice: message(info=f"Checking {name}…")}
            fetching = StoppableTask(partial(host.fetch, choice))
            yield fetching.run(self.jobs.new_stop_signal(request), notice)
            if (model := fetching.outcome) is not None:
                work = partial(host.switch, model, choice)
                async with aclosing(self.jobs.batches(request, work, outcome)) as batches:
                    async for *_, (text, share) in batches:
                        yield {notice: message(info=f"Loading {name}. {text}", share=share)}
        except PlaygroundError as error:
            model, outcome.problem = None, str(error)
        finally:
            self._switching = False
        if model is None or model not in host.models.values():
            stays = f"{host.traits(model.traits.use if model else CHAT).name} is still in use."
            problem = outcome.problem and f"{outcome.problem} {stays}"
            yield {notice: message(error=problem, info=f"Stopped. {stays}")}
        else:
            use = model.traits.use
            modes = ", ".join(mode.label for mode in use.modes.values())
            place = "" if use.takes_requests else ", in the Edit tab; it is no chat model"
            done = message(info=f"{name} now runs {modes}{place}.")
            yield await to_thread.run_sync(fit, values, use) | {notice: done}
        yield self._refresh(values)
