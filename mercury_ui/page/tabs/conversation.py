"""The conversation tab: a studio that remembers its turns.

Each turn is a saved run, and the browser keeps their ids. So a conversation outlasts a reload, a
network cut and a restart of the server.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gradio as gr
from anyio import to_thread
from typing_extensions import override

from engine import PlaygroundError, Run, Settings
from engine.actions.conversation import next_turn
from engine.actions.revision import retry_settings
from engine.decoding.predictor import PromptCache
from engine.uses.chat import CHAT
from mercury_ui.page.parts.studio import Studio, Visit
from mercury_ui.page.plumbing.widgets import Updates, widget
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.markdown import render_markdown
from mercury_ui.views.messages import Update, message

_STORAGE = "mercury-conversation"


class Conversation(Studio):
    """Send, Retry, Clear and Replay."""

    action = "Send"
    layout = "conversation"

    def __init__(self, host: Host) -> None:
        super().__init__(host, "chat-", [CHAT.name], CHAT.name)
        self.cache = PromptCache()  # one for all visitors, so that memory has a bound
        for chip, example in self.form.chips.items():
            self.on([chip.click], self._sender_of(example.prompt))
        self.on([self._retry_button.click], self._retry)
        self.on([self._clear_button.click], self._clear)
        self.on([self._transcript.undo], self._undo_clearing)
        self.on([self._transcript.replay], self._replay)

    @override
    def build_prompt(self) -> None:
        # Gradio would otherwise encrypt it with a key that a restart loses. It holds only ids,
        # as a string of JSON, since Gradio mixes a streamed dict up with its own updates.
        self._ids = gr.BrowserState("{}", storage_key=_STORAGE, secret=_STORAGE)
        self._transcript = widget("page/transcript", "chat-transcript", ("replay", "undo"))
        self.form.build_prompt(
            "conversation",
            value="",
            label="Message",
            show_label=False,
            placeholder="Write a message. Enter sends it.",
            lines=1,
        )

    @override
    def build_controls(self) -> None:
        self.form.build_controls(chips_fill=False)

    @override
    def build_more_actions(self) -> None:
        self._retry_button = self.button("Retry", "retry")
        self._clear_button = self.button("Clear", "clear")

    @property
    @override
    def inputs(self) -> set[Any]:
        return {*super().inputs, self._ids}

    @property
    @override
    def outputs(self) -> list[Any]:
        return [*super().outputs, self._transcript, self._ids, self.form.prompt]

    @override
    def visit(self, values: Update, request: gr.Request) -> Visit:
        """The conversation's turns. A server that has lost them reads them back."""
        visit = self.visits[request]
        if not visit.runs:
            visit.runs = _fetch_turns(self._stored(values, "turns"))
            visit.shown = max(len(visit.runs) - 1, 0)
        return visit

    @override
    def keeps(self, run: Run, visit: Visit, index: int) -> bool:
        """A Retry that was stopped leaves the earlier answer in place."""
        is_retry = index < len(visit.runs) and not run.text.startswith(visit.runs[index].text)
        return run.has_output and not (is_retry and run.finish_reason == "cancelled")

    @override
    def result(self, visit: Visit, repair_report: dict[str, Any] | None = None) -> Update:
        shown = self._show(visit.runs, shown=visit.shown) | self._store(visit.runs)
        return super().result(visit, repair_report) | shown

    async def restore(self, values: Update, request: gr.Request) -> Updates:
        """Shows the conversation that the browser remembers."""
        visit = await to_thread.run_sync(self.visit, values, request)
        can_undo = bool(self._stored(values, "cleared"))
        yield await to_thread.run_sync(lambda: self._show(visit.runs, can_undo=can_undo))
        if lost := len(self._stored(values, "turns")) - len(visit.runs):
            info = f"{lost} of the turns were deleted under Saved, and are left out."
            yield {self.notice: message(info=info)}

    @override
    async def generate(self, values: Update, request: gr.Request) -> Updates:
        yield self._send(values, request, self.form.text(values), is_typed=True)

    def _sender_of(self, prompt: str) -> Callable[..., Updates]:
        async def send_example(values: Update, request: gr.Request) -> Updates:
            yield self._send(values, request, prompt, is_typed=False)

        return send_example

    async def _send(
        self, values: Update, request: gr.Request, prompt: str, is_typed: bool
    ) -> Updates:
        visit = await to_thread.run_sync(self.visit, values, request)
        turns, settings = len(visit.runs), self.form.controls.read(values)
        box = self.form.prompt
        yield self._answer(visit, turns, prompt, settings, request, {box: ""} if is_typed else {})
        if is_typed and len(visit.runs) == turns and not self.jobs.is_busy(request):
            yield {box: prompt}  # no turn came of it, so the message goes back to its box

    async def _retry(self, values: Update, request: gr.Request) -> Updates:
        visit = await to_thread.run_sync(self.visit, values, request)
        if not visit.runs:
            raise PlaygroundError("There is no answer to retry yet. Send a message first.")
        prompt = visit.runs[-1].messages[-1].content
        settings = retry_settings(self.form.controls.read(values))
        yield self._answer(visit, len(visit.runs) - 1, prompt, settings, request, {})

    async def _answer(
        self,
        visit: Visit,
        index: int,
        prompt: str,
        settings: Settings,
        request: gr.Request,
        on_start: Update,
    ) -> Updates:
        self._require_idle(request)
        yield self.load_model(CHAT, request)
        earlier, model = visit.runs[:index], self.host.models[CHAT]
        run, dropped = await to_thread.run_sync(next_turn, model, earlier, prompt, settings)
        notices = []
        if dropped:
            oldest = "oldest turn was" if dropped == 1 else f"{dropped} oldest turns were"
            notices.append(
                f"The conversation outgrew the model's context, so the {oldest} dropped."
            )
        if index < len(visit.runs):
            notices.append(
                f"Retried with seed {settings.seed} at creativity {settings.creativity:g}."
            )
        yield self._show(earlier, pending=prompt) | on_start
        yield self.answer(model, run, visit, index, request, " ".join(notices))
        if not any(kept is run for kept in visit.runs) and not self.jobs.is_busy(request):
            yield self._show(visit.runs)

    async def _replay(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        self._require_idle(request)
        visit = await to_thread.run_sync(self.visit, values, request)
        if event.turn not in range(len(visit.runs)):
            raise PlaygroundError("That turn has been deleted under Saved. Reload the page.")
        visit.shown = event.turn
        yield await to_thread.run_sync(self.stage.replay, visit.current())
        yield await to_thread.run_sync(self.result, visit)

    async def _clear(self, values: Update, request: gr.Request) -> Updates:
        self.jobs.abandon(request)
        self.visits[request].runs.clear()
        cleared = self._stored(values, "turns") or self._stored(values, "cleared")
        emptied = self._show([], can_undo=bool(cleared)) | self._remember(cleared=cleared)
        yield emptied | self.stage.blank() | {self.notice: message()}

    async def _undo_clearing(self, values: Update, request: gr.Request) -> Updates:
        self._require_idle(request)
        ids = self._remember(turns=self._stored(values, "cleared"))
        yield ids
        yield self.restore(values | ids, request)

    def _require_idle(self, request: gr.Request) -> None:
        if self.jobs.is_busy(request):
            raise PlaygroundError("An answer is still being written. Wait for it, or press Stop.")

    def _stored(self, values: Update, key: str) -> list[str]:
        return list(json.loads(values[self._ids] or "{}").get(key, []))

    def _remember(self, **ids: list[str]) -> Update:
        return {self._ids: json.dumps(ids)}

    def _store(self, runs: list[Run]) -> Update:
        try:
            return self._remember(turns=list(map(library.keep, runs)))
        except PlaygroundError:  # the answer card says that it could not be saved
            return {}

    def _show(self, runs: list[Run], **state: Any) -> Update:
        turns = [{"prompt": r.messages[-1].content, "html": render_markdown(r.text)} for r in runs]
        return {self._transcript: message(turns=turns, **state)}


def _fetch_turns(ids: list[str]) -> list[Run]:
    runs = []
    for saved_id in ids:
        with suppress(PlaygroundError):
            runs.append(library.fetch(saved_id))
    return [run for run in runs if isinstance(run, Run)]
