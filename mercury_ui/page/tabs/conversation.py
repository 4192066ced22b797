"""The conversation tab: a studio that remembers its turns."""

from typing import Any

import gradio as gr
from anyio import to_thread

from engine import PlaygroundError, Run, Settings
from engine.actions.conversation import next_turn
from engine.actions.revision import retry_settings
from engine.decoding.predictor import PromptCache
from mercury_ui.page.parts.studio import Studio, Visit
from mercury_ui.page.plumbing.widgets import Updates, widget
from mercury_ui.server.host import Host
from mercury_ui.views.markdown import render_markdown
from mercury_ui.views.messages import Update, message


class Conversation(Studio):
    action = "Send"
    layout = "conversation"

    def __init__(self, host: Host) -> None:
        super().__init__(host, "chat", "chat")
        self.cache = PromptCache()  # one for all visitors, so that memory has a bound
        self.on([self._retry_button.click], self._retry)
        self.on([self._clear_button.click], self._clear)
        self.on([self._transcript.replay], self._replay)

    def build_prompt(self, examples: dict[str, str]) -> gr.Textbox:
        self._transcript = widget("page/transcript", "chat-transcript", ("replay",))
        return gr.Textbox(
            label="Message",
            show_label=False,
            placeholder="Write a message. Enter sends it.",
            max_lines=6,
            elem_id="chat-prompt",
        )

    def build_more_actions(self) -> None:
        self._retry_button = self.button("Retry", "retry")
        self._clear_button = self.button("Clear", "clear")

    def build_under_stage(self) -> None:
        """The API panel shows one prompt, so it has no place in a conversation."""

    @property
    def outputs(self) -> list[Any]:
        return [*super().outputs, self._transcript, self.prompt]

    def result(self, visit: Visit, repair_report: dict[str, Any] | None = None) -> Update:
        return super().result(visit, repair_report) | self._show(visit.runs, shown=visit.shown)

    async def generate(self, values: Update, request: gr.Request) -> Updates:
        visit, prompt = values[self.visit], values[self.prompt] or ""
        turn = self._answer(visit, len(visit.runs), prompt, self.controls.read(values), request)
        yield turn

    async def _retry(self, values: Update, request: gr.Request) -> Updates:
        visit = values[self.visit]
        if not visit.runs:
            raise PlaygroundError("There is no answer to retry yet. Send a message first.")
        prompt = visit.runs[-1].messages[-1].content
        settings = retry_settings(self.controls.read(values))
        turn = self._answer(visit, len(visit.runs) - 1, prompt, settings, request)
        yield turn

    async def _answer(
        self, visit: Visit, index: int, prompt: str, settings: Settings, request: gr.Request
    ) -> Updates:
        self._require_idle(request)
        earlier, is_new = visit.runs[:index], index == len(visit.runs)
        model = self.host.model
        run, dropped = await to_thread.run_sync(next_turn, model, earlier, prompt, settings)
        notices = []
        if dropped:
            oldest = "oldest turn was" if dropped == 1 else f"{dropped} oldest turns were"
            notices.append(
                f"The conversation outgrew the model's context, so the {oldest} dropped."
            )
        if not is_new:
            notices.append(
                f"Retried with seed {settings.seed} at creativity {settings.creativity:g}."
            )
        yield self._show(earlier, pending=prompt) | ({self.prompt: ""} if is_new else {})
        yield self.answer(model, run, visit, index, request, " ".join(notices))
        if not run.answer_ids:  # no turn came of it, so the message goes back to its box
            yield self._show(visit.runs) | ({self.prompt: prompt} if is_new else {})

    async def _replay(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        self._require_idle(request)
        visit = values[self.visit]
        if event.turn not in range(len(visit.runs)):
            raise PlaygroundError("The server no longer has this conversation. Start a new one.")
        visit.shown = event.turn
        yield await to_thread.run_sync(self.stage.replay, visit.runs[visit.shown])
        yield await to_thread.run_sync(self.result, visit)

    async def _clear(self, values: Update, request: gr.Request) -> Updates:
        self.jobs.abandon(request)
        values[self.visit].runs.clear()
        yield self._show([]) | self.stage.blank() | {self.notice: message()}

    def _require_idle(self, request: gr.Request) -> None:
        if self.jobs.is_busy(request):
            raise PlaygroundError("An answer is still being written. Wait for it, or press Stop.")

    def _show(
        self, runs: list[Run], shown: int | None = None, pending: str | None = None
    ) -> Update:
        turns = [{"prompt": r.messages[-1].content, "html": render_markdown(r.text)} for r in runs]
        return {self._transcript: message(turns=turns, shown=shown, pending=pending)}
