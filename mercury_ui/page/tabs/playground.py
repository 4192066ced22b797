"""The first tab: one prompt, in any mode. Until it is used, it plays the tour."""

from typing import Any

import gradio as gr
from typing_extensions import override

from mercury_ui.page.parts.api_panel import api_panel
from mercury_ui.page.parts.model_list import stronger_model
from mercury_ui.page.parts.modes import FIRST_TAB_MODES, mode_defaults
from mercury_ui.page.parts.side_by_side_stage import SideBySideStage
from mercury_ui.page.parts.studio import Studio
from mercury_ui.page.parts.table_panel import TablePanel
from mercury_ui.page.plumbing.memory import Recalled
from mercury_ui.page.plumbing.widgets import AT_ONCE, Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message


class Playground(Studio):
    """The first tab.

    `mode` is the one that the server was started for. With none, it starts on the tour.
    """

    def __init__(self, host: Host, mode: str | None) -> None:
        self._usual_mode = mode
        super().__init__(host, "", FIRST_TAB_MODES, mode or FIRST_TAB_MODES[0])
        self.prepare_on([self.form.switched])
        self._side_by_side.run_on([self._compare_steps], host, self.form, self.notice)
        shown = [*self.stage.outputs, *self._side_by_side.outputs]
        self.form.mode.input(self._leave_mode, None, shown, **AT_ONCE)

    def _leave_mode(self, request: gr.Request) -> Update:
        """The last mode's answer goes from the screen. It is under Saved."""
        self.jobs.abandon(request)
        return self.stage.blank() | self._side_by_side.hidden()

    @override
    def build_over_stage(self) -> None:
        self.tour = widget("page/tour", "tour", ("live", "race"))
        self._side_by_side = SideBySideStage(self.jobs, "")

    @override
    def build_controls(self) -> None:
        self.form.build_controls(beside_steps=self._build_compare_steps)

    def _build_compare_steps(self) -> None:
        self._compare_steps = self.button("Side by side", "compare-steps", size="sm")

    @override
    def build_under_stage(self) -> None:
        self.table = TablePanel(self.host, self.form)
        self.offer = widget("page/offer", "offer", ("choose",))
        self.offer_notice = widget("page/notice", "offer-notice")
        api_panel(self.host, self.form, self.prefix)

    def open(self, values: Update, recalled: Recalled, request: gr.Request) -> Update:
        """Reads the mode from the address of a page that has just loaded."""
        asked = request.query_params.get("mode")
        mode = asked if asked in FIRST_TAB_MODES else self._usual_mode
        tour = message(source="/tour.json", playing=mode is None)
        return self.form.open(values, recalled, mode or FIRST_TAB_MODES[0]) | {self.tour: tour}

    def prepare_on(self, triggers: list[Any]) -> None:
        """Has each of the triggers load the model of the chosen mode."""
        listen(triggers, self._prepare, {self.form.mode}, [self.footnote, self.offer], self.notice)

    async def _prepare(self, values: Update, request: gr.Request) -> Updates:
        use = self.form.use(values)
        yield {self.notice: message(), self.footnote: message(), self.offer: message()}
        usual = mode_defaults(values[self.form.mode], self.host.traits(use))
        yield self.load_model(use, request, usual)
        yield {self.offer: message(**stronger_model(self.host) if use.chats else {})}
