"""The conversation tab: a studio that remembers its turns.

Each turn is a saved run, and the browser keeps their ids. So a conversation outlasts a reload, a
network cut and a restart of the server, and all of the browser's tabs share it.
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
from engine.actions.revision import retry_settings, settings_on
from engine.decoding.predictor import PromptCache
from engine.uses.chat import CHAT
from mercury_ui.page.parts.studio import Studio, Visit
from mercury_ui.page.plumbing.theme import import_script
from mercury_ui.page.plumbing.widgets import Updates, widget
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.answer import byline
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
        # Ids, as a string of JSON. `transcript.js` stores them, and reads them back into this.
        self._ids = gr.Textbox(visible=False)
        self._ids_of_version_2 = gr.BrowserState("{}", storage_key=_STORAGE, secret=_STORAGE)
        self._memory = widget("page/memory", "chat-memory")
        self._transcript = widget("page/transcript", "chat-transcript", ("replay", "undo", "sync"))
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
        return {*super().inputs, self._ids, self._ids_of_version_2}

    @property
    @override
    def outputs(self) -> list[Any]:
        return [*super().outputs, self._transcript, self._ids, self._memory, *self.form.outputs]

    @override
    def visit(self, values: Update, request: gr.Request) -> Visit:
        """The conversation's turns. A server that has lost them reads them back."""
        visit = self.visits[request]
        if not visit.runs:
            self._read_back(visit, values)
        return visit

    def _read_back(self, visit: Visit, values: Update) -> None:
        visit.ids = self._stored(values, "turns")
        visit.runs = _fetch_turns(visit.ids)
        visit.shown = max(len(visit.runs) - 1, 0)

    @override
    def keeps(self, run: Run, visit: Visit, index: int) -> bool:
        """A Retry that was stopped leaves the earlier answer in place."""
        is_retry = index < len(visit.runs) and not run.text.startswith(visit.runs[index].text)
        return run.has_output and not (is_retry and run.finish_reason == "cancelled")

    @override
    def result(self, visit: Visit, repair_report: dict[str, Any] | None = None) -> Update:
        try:
            stored = self._store(visit, turns=list(map(library.keep, visit.runs)))
        except PlaygroundError:  # the answer card says that it could not be saved
            stored = {}
        return super().result(visit, repair_report) | self._show(
            visit.runs, stored, shown=visit.shown
        )

    def restore_on(self, trigger: Callable[..., Any]) -> None:
        """Has the trigger, or a change in another browser tab, show the browser's conversation."""
        script = f"async () => (await {import_script('page/transcript')}).storedIds()"
        reads = (own(None, None, self._ids, js=script) for own in (trigger, self._transcript.sync))
        self.on([read.then for read in reads], self._restore)

    async def _restore(self, values: Update, request: gr.Request) -> Updates:
        visit = self.visits[request]
        if self.jobs.is_busy(request):
            return
        is_new = not visit.runs and not self.form.was_restored(values)
        if visit.ids != self._stored(values, "turns"):
            await to_thread.run_sync(self._read_back, visit, values)
        can_undo = bool(self._stored(values, "cleared"))
        yield await to_thread.run_sync(lambda: self._show(visit.runs, can_undo=can_undo))
        if is_new and visit.runs:  # later turns go on as the last did
            yield self.load_model(CHAT, request)
            settings = settings_on(self.host.models[CHAT], visit.runs[-1])
            yield self.form.controls.show(CHAT.name, settings)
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
        on_start = {box: "", self._memory: message(slot="message sent", value=prompt)}
        yield self._answer(visit, turns, prompt, settings, request, on_start if is_typed else {})
        yield {self._memory: message(slot="message sent", value=None)}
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
            if index < len(visit.runs):  # a stopped Retry leaves the earlier answer, on screen too
                visit.shown = index
                yield await to_thread.run_sync(self.stage.replay, visit.current(), False)
                yield await to_thread.run_sync(self.result, visit)
                yield {self.notice: message(info="Stopped, so the earlier answer stays.")}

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
        (visit := self.visits[request]).runs.clear()
        cleared = self._stored(values, "turns") or self._stored(values, "cleared")
        emptied = self._show([], self._store(visit, cleared=cleared), can_undo=bool(cleared))
        yield emptied | self.stage.blank() | {self.notice: message()}

    async def _undo_clearing(self, values: Update, request: gr.Request) -> Updates:
        self._require_idle(request)
        visit = self.visits[request]
        stored = self._store(visit, turns=self._stored(values, "cleared"))
        await to_thread.run_sync(
            self._read_back, visit, values | {self._ids: json.dumps(stored["ids"])}
        )
        yield await to_thread.run_sync(self._show, visit.runs, stored)

    def _require_idle(self, request: gr.Request) -> None:
        if self.jobs.is_busy(request):
            raise PlaygroundError("An answer is still being written. Wait for it, or press Stop.")

    def _stored(self, values: Update, key: str) -> list[str]:
        return list(
            json.loads(values[self._ids] or values[self._ids_of_version_2] or "{}").get(key, [])
        )

    def _store(self, visit: Visit, **ids: list[str]) -> dict[str, Any]:
        """What the browser is to keep. `before` lets it tell which turns another tab has added."""
        before, visit.ids = visit.ids, ids.get("turns", [])
        return {"ids": ids, "before": before}

    def _show(self, runs: list[Run], stored: dict[str, Any] | None = None, **state: Any) -> Update:
        turns = [
            {
                "prompt": r.messages[-1].content,
                "html": render_markdown(r.text),
                "by": byline(r.model),
            }
            for r in runs
        ]
        ids = {self._ids: json.dumps(stored["ids"])} if stored else {}
        return ids | {self._transcript: message(turns=turns, stored=stored or None, **state)}


def _fetch_turns(ids: list[str]) -> list[Run]:
    runs = []
    for saved_id in ids:
        with suppress(PlaygroundError):
            runs.append(library.fetch(saved_id))
    return [run for run in runs if isinstance(run, Run)]
