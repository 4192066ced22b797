"""The first tab: one prompt, in any mode. Until it is used, it plays the tour."""

from typing import Any

import gradio as gr
from anyio import to_thread
from typing_extensions import override

import engine
from engine.uses import PAGE_MODES, USE_OF_MODE
from mercury_ui.page.parts.api_panel import api_panel
from mercury_ui.page.parts.model_list import stronger_model
from mercury_ui.page.parts.modes import FIRST_TAB_MODES, mode_defaults
from mercury_ui.page.parts.side_by_side_stage import SideBySideStage
from mercury_ui.page.parts.studio import Studio
from mercury_ui.page.plumbing.memory import Recalled
from mercury_ui.page.plumbing.widgets import AT_ONCE, Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.server.tours import STOCK
from mercury_ui.uses import front_end_plug_ins
from mercury_ui.views.messages import Update, message
from mercury_ui.views.tour import LIVE_EVENTS


class Playground(Studio):
    """The first tab.

    `mode` is the one that the server was started for. With none, it starts on the tour.
    """

    def __init__(self, host: Host, mode: str | None) -> None:
        self._usual_mode = mode
        super().__init__(host, "", FIRST_TAB_MODES, mode or FIRST_TAB_MODES[0])
        self.prepare_on([self.form.switched])
        self.compare_on([self._compare_steps.click], with_choices=True)
        self.on([self.notice.insist], self.run)
        redirect, form = [self.notice.redirect], self.form
        self.on(listen(redirect, self._redirect, form.inputs, form.outputs, self.notice), self.run)
        shown = [*self.stage.outputs, *self._side_by_side.outputs]
        for panel in self.panels:
            self.stop_button.click(panel.jobs.stop, queue=False)
        self.form.mode.input(self._leave_mode, None, shown, **AT_ONCE)

    def compare_on(self, triggers: list[Any], with_choices: bool = False) -> None:
        """Has each of the triggers show the prompt at several step counts."""
        self._side_by_side.run_on(triggers, self.host, self.form, self.notice, with_choices)

    @property
    @override
    def outputs(self) -> list[Any]:
        return [*super().outputs, self.offer]

    @property
    @override
    def inputs(self) -> set[Any]:
        return {*super().inputs, self._writer}

    @override
    async def generate(self, values: Update, request: gr.Request) -> Updates:
        """A prompt that belongs in another mode is not run until the user has chosen."""
        mode = values[self.form.mode]
        use, better = USE_OF_MODE[mode], PAGE_MODES[mode].redirect(self.form.text(values))
        is_shipped = self.host.traits(use).name == use.shipped.name
        if not (better and better[0] in PAGE_MODES and is_shipped):
            yield self.run(values, request)
            return
        info = f"This looks like {better[1]}. {PAGE_MODES[mode].label} would turn it to nonsense."
        label = f"Run it in {PAGE_MODES[better[0]].label}"
        choices = [
            {"label": label, "event": "redirect", "mode": better[0]},
            {"label": "Write anyway", "event": "insist"},
        ]
        yield {self.notice: message(info=info, choices=choices)}

    async def _redirect(self, values: Update, event: gr.EventData) -> Updates:
        if event.mode in FIRST_TAB_MODES:
            yield self.form.enter(values, event.mode, self.form.text(values))

    async def run(self, values: Update, request: gr.Request) -> Updates:
        """Answers the prompt, on this machine or on the chosen endpoint."""
        name = values[self._writer]
        if not (self.form.use(values).chats and name in self.host.endpoints):
            yield super().generate(values, request)
            return
        settings = self.form.controls.read(values)
        remote = await to_thread.run_sync(self.host.remote, name)
        run = engine.new_run(remote, self.form.text(values), settings)
        yield {self.footnote: message(plain=remote.about), self.offer: message()}
        yield self.answer(remote, run, self.visit(values, request), 0, request)

    def _leave_mode(self, request: gr.Request) -> Update:
        """The last mode's answer goes from the screen. It is under Saved."""
        self.jobs.abandon(request)
        return self.stage.blank() | self._side_by_side.hidden()

    @override
    def build_over_stage(self) -> None:
        self.tour = widget("page/tour", "tour", LIVE_EVENTS)
        self._side_by_side = SideBySideStage(self.jobs, "")

    @override
    def build_controls(self) -> None:
        endpoints = self.host.endpoints
        with gr.Column(elem_classes="for-chat", visible=bool(endpoints)):
            self._writer = gr.Dropdown(
                [("This machine", ""), *((f"Endpoint {name}", name) for name in endpoints)],
                value=self.host.usual_endpoint,
                label="Model",
                show_label=False,
                filterable=False,
                elem_id="writer",
            )
        self.form.build_controls(beside_steps=self._build_compare_steps)

    def _build_compare_steps(self) -> None:
        self._compare_steps = self.button("Side by side", "compare-steps", size="sm")

    @override
    def build_under_stage(self) -> None:
        plug_ins = front_end_plug_ins("panel").values()
        self.panels: list[Any] = [plug_in.PANEL(self.host, self.form) for plug_in in plug_ins]
        self.offer = widget("page/offer", "offer", ("choose",))
        self.offer_notice = widget("page/notice", "offer-notice")
        api_panel(self.host, self.form, self.prefix)

    def open(self, values: Update, recalled: Recalled, request: gr.Request) -> Update:
        """Reads the mode from the address of a page that has just loaded."""
        asked = request.query_params.get("mode")
        mode = asked if asked in FIRST_TAB_MODES else self._usual_mode
        tour = message(id=STOCK, playing=mode is None)
        return self.form.open(values, recalled, mode or FIRST_TAB_MODES[0]) | {self.tour: tour}

    def prepare_on(self, triggers: list[Any]) -> None:
        """Has each of the triggers load the model of the chosen mode."""
        listen(
            triggers,
            self._prepare,
            {self.form.mode, self._writer},
            [self.footnote, self.offer],
            self.notice,
        )

    async def _prepare(self, values: Update, request: gr.Request) -> Updates:
        use = self.form.use(values)
        yield {self.notice: message(), self.footnote: message(), self.offer: message()}
        if use.chats and values[self._writer] in self.host.endpoints:
            return
        usual = mode_defaults(values[self.form.mode], self.host.traits(use))
        yield self.load_model(use, request, usual)
        yield {self.offer: message(**stronger_model(self.host) if use.chats else {})}
