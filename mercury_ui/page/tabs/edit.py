"""The Edit tab: fill gaps from both sides, re-noise or pin tokens, and branch from a step."""

from contextlib import suppress
from functools import partial
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import Model, PlaygroundError, Run
from engine.actions.editing import Part, branch, fill_blanks, fills_between, parse_blanks, renoise
from engine.actions.generation import decode
from engine.actions.languages import language_warning
from engine.actions.restoring import USUAL_NOISE, USUAL_STEPS, noise
from engine.actions.revision import retry_settings
from engine.checks.base.blocks import find_code
from engine.core.settings import WIDE_LOOKAHEAD
from engine.models.catalogue import find_entry
from engine.uses import USES, use_of
from engine.uses.gaps import GAPS
from engine.uses.use import Use
from mercury_ui.page.parts.request_form import RequestForm
from mercury_ui.page.parts.stage import Stage
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.kept import PerTab
from mercury_ui.page.plumbing.memory import Recalled
from mercury_ui.page.plumbing.progress import wait_for_model
from mercury_ui.page.plumbing.widgets import AT_ONCE, Updates, listen, widget
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.feed import blank_preview
from mercury_ui.views.messages import Update, message
from mercury_ui.views.token_board import Draft, describe_board

_BLANKS, _ENDS, _NOISE = _KINDS = "Blanks", "Prefix and suffix", "Noise"
_TO_RESTORE = (
    "def mean(values):\n    total = 0\n    for value in values:\n        total += value\n"
    "    return total / len(values)"
)


class Edit:
    """A text with blanks, beside a player and a board of its tokens. The mode picks the model."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.jobs, self._drafts = Jobs(host.worker), PerTab(Draft)
        with gr.Column(elem_classes=["moded", "editing"]):
            uses = sorted(USES.values(), key=lambda use: use.takes_requests)
            modes = [use.name for use in uses if use.is_editable]
            self.form = RequestForm(host, "edit-", modes, modes[0])
            with gr.Row(elem_classes="studio"):
                with gr.Column(scale=0, min_width=0, elem_classes="side"):
                    self._build_text()
                    with gr.Row(elem_classes="actions"):
                        fill = gr.Button(
                            "Fill", variant="primary", scale=2, min_width=0, elem_id="edit-generate"
                        )
                        stop = gr.Button("Stop", min_width=0, elem_id="edit-stop")
                    self.notice = widget("page/notice", "edit-notice")
                    self.form.build_controls()
                with gr.Column(min_width=0, elem_classes="stage"):
                    self._stage = Stage(self.jobs, "edit-", "editor", self._build_board)
                    self.sight = widget("page/notice", "edit-sight")
                    self._memory = widget("page/memory", "edit-memory")

        self.outputs = [self._board, self.sight, self._memory, *self._stage.outputs]
        self.noised = self._kind, self._whole_text, self._noise
        texts = *self.noised, self._prefix, self._suffix, self._gap, self._instruction
        self._inputs = {*texts, *self.form.inputs}
        self.typed = {str(number): box for number, box in enumerate(texts)}
        self.form.mode.input(lambda: message(), None, self.sight, **AT_ONCE)
        for triggers, handler in (
            ([fill.click, *self.form.starts], self._fill),
            ([self._board.renoise], self._renoise),
            ([self._board.branch], self._branch),
        ):
            listen(triggers, handler, self._inputs, self.outputs, self.notice)
        previews = [self._noise.input, self._kind.input]
        listen(previews, self._preview, self._inputs, self.outputs, self.notice, only_latest=True)
        stop.click(self.jobs.stop, queue=False)

    def _build_text(self) -> None:
        self._kind = gr.Radio(_KINDS, value=_BLANKS, show_label=False, elem_classes="segments")
        with gr.Column(elem_classes="form-part") as blanks:
            self.form.build_prompt(
                GAPS.name,
                goals=False,
                label="Text",
                info="[mask] is a blank for one token, and [mask 4] is one for four.",
                placeholder="",
                lines=3,
            )
        with gr.Column(elem_classes="form-part", visible=False) as ends:
            self._prefix = gr.Textbox("The old lighthouse", label="Prefix", elem_id="edit-prefix")
            self._gap = gr.Slider(
                1, 64, 6, step=1, label="Tokens between", buttons=[], elem_id="edit-gap"
            )
            self._suffix = gr.Textbox(
                " and the ships came home safely.", label="Suffix", elem_id="edit-suffix"
            )
        with gr.Column(elem_classes="form-part", visible=False) as whole:
            self._whole_text = gr.Textbox(
                _TO_RESTORE, label="Any text or code", lines=4, max_lines=7, elem_id="edit-whole"
            )
            self._noise = gr.Slider(
                0.05, 1, USUAL_NOISE, step=0.05, label="Noise", buttons=[], elem_id="edit-share"
            )
        self._instruction = gr.Textbox(
            label="What the text is for",
            placeholder="Optional, in Short writing and Chat",
            max_lines=3,
            elem_id="edit-instruction",
        )
        self._kind.change(
            lambda form: (
                [gr.update(visible=form == wanted) for wanted in _KINDS]
                + [gr.update(visible=form != _NOISE)]
            ),
            self._kind,
            [blanks, ends, whole, self._instruction],
            queue=False,
        )

    def _build_board(self) -> None:
        self._board = widget("page/board", "edit-board", ("renoise", "branch"))

    def open(self, values: Update, run: Run, request: gr.Request) -> Update:
        """Takes a finished answer from another tab, and turns to the model that wrote it."""
        self.jobs.abandon(request)
        (draft := self._drafts[request]).take(run, is_original=True)
        shown = self._stage.replay(run, from_start=False) | self._result(draft, run)
        return shown | self.form.enter(values, use_of(run.model).name)

    def reopen(self, recalled: Recalled, request: gr.Request) -> Update:
        """Brings back the text that was being edited before a reload. It is a saved run."""
        with suppress(PlaygroundError):  # there was none, or it has been deleted
            kept = recalled.get("draft") or {}
            if isinstance(run := library.fetch(kept.get("id", "")), Run):
                (draft := self._drafts[request]).take(run, is_original=True)
                draft.original = kept.get("original")
                return self._stage.replay(run, from_start=False) | self._result(draft, run)
        return {}

    def leave(self, request: gr.Request) -> None:
        """Ends a closed browser tab's work, and frees its text."""
        self.jobs.stop(request)
        self._drafts.forget(request)

    def _result(self, draft: Draft, run: Run) -> Update:
        board = {} if run.edits.noised else describe_board(draft)  # its differences come first
        update = self._stage.result(run) | {self._board: message(**board)}
        with suppress(PlaygroundError):  # the answer card says that it could not be saved
            kept = {"id": library.keep(run), "original": draft.original}
            update[self._memory] = message(slot="draft", value=kept)
        return update

    async def _load_model(self, use: Use, request: gr.Request) -> Updates:
        yield wait_for_model(self._host, use, self.jobs.new_stop_signal(request), self.notice)
        yield {self.sight: message(plain=_describe_sight(self._host.models[use]))}

    def open_code(self, values: Update, run: Run) -> Update:
        """Takes an answer's first block of code, to be noised and restored."""
        block, gaps = find_code(run.text)[0], self._host.traits(GAPS)
        text = f"```{block.language}\n{block.code}\n```"
        shown = self.form.enter(values, GAPS.name, None, gaps.settings(steps=USUAL_STEPS))
        return shown | dict(zip(self.noised, (_NOISE, text, USUAL_NOISE), strict=True))

    def fill_on(self, triggers: list[Any]) -> None:
        """Has each of the triggers do what the main button does."""
        listen(triggers, self._fill, self._inputs, self.outputs, self.notice)

    def _noised(self, values: Update) -> Run:
        """Whatever the mode, it is the model for gaps that restores."""
        model, is_own = self._host.models[GAPS], self.form.use(values) == GAPS
        settings = self.form.controls.read(values) if is_own else model.settings()
        return noise(model, values[self._whole_text] or "", values[self._noise], settings)

    async def _preview(self, values: Update, request: gr.Request) -> Updates:
        if values[self._kind] == _NOISE and not self.jobs.is_busy(request):
            yield self._load_model(GAPS, request)
            run = await to_thread.run_sync(self._noised, values)
            title = f"{len(run.edits.noised)} tokens are masked. Fill denoises them."
            shown = {self._stage.player: blank_preview(run, title), self._board: message()}
            yield self._stage.without_result() | shown | {self.notice: message()}

    async def _fill(self, values: Update, request: gr.Request) -> Updates:
        if values[self._kind] == _NOISE:
            yield self._load_model(GAPS, request)
            run = await to_thread.run_sync(self._noised, values)
            yield self._play(self._host.models[GAPS], run, request, True)
            return
        settings = self.form.controls.read(values)
        parts: list[Part] = parse_blanks(self.form.text(values))
        if values[self._kind] == _ENDS:
            gap = int(values[self._gap] or 0)
            parts = [values[self._prefix] or "", gap, values[self._suffix] or ""]
        yield self._load_model(self.form.use(values), request)
        model, instruction = self._host.models[self.form.use(values)], values[self._instruction]
        run = await to_thread.run_sync(fill_blanks, model, parts, instruction or "", settings)
        yield self._play(model, run, request, True)

    async def _renoise(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        old, settings = _current(self._drafts[request]), self.form.controls.read(values)
        use = self.form.use(values)
        if fills_between(old, event.positions, _pins(event)) and use.chats:
            use, settings = GAPS, self._host.traits(GAPS).defaults
        yield self._load_model(use, request)
        model, settings = self._host.models[use], retry_settings(settings)
        run = await to_thread.run_sync(renoise, model, old, event.positions, _pins(event), settings)
        yield self._play(model, run, request, False)

    async def _branch(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        old, settings = _current(self._drafts[request]), self.form.controls.read(values)
        yield self._load_model(self.form.use(values), request)
        model, settings = self._host.models[self.form.use(values)], retry_settings(settings)
        run = await to_thread.run_sync(branch, model, old, event.step, settings, _pins(event))
        yield self._play(model, run, request, False)

    async def _play(
        self, model: Model, run: Run, request: gr.Request, is_original: bool
    ) -> Updates:
        draft, outcome, settings = self._drafts[request], Outcome(), run.settings
        info = f"Denoised again with seed {settings.seed} at creativity {settings.creativity:g}."
        yield {self.notice: message(), self._board: message()}
        yield self._stage.play(request, partial(decode, model, run, from_start=True), outcome)
        if outcome.replaced:
            return
        if run.finish_reason in ("stop", "length"):
            draft.take(run, is_original)
        elif draft.run:  # half-filled gaps would lose the text behind them
            info, is_original = "Stopped, so the text is as it was.", False
            yield await to_thread.run_sync(self._stage.replay, draft.run, False)
        result = await to_thread.run_sync(self._result, draft, draft.run) if draft.run else {}
        plain = None if is_original else info
        shown = message(error=outcome.problem, info=language_warning(run), plain=plain)
        yield result | {self.notice: shown}


def _describe_sight(model: Model) -> str:
    entry = find_entry(model.identity.name)
    name = entry.title if entry else model.identity.name
    if model.sees_all:
        return f"{name} edits here. It sees the whole text, on both sides."
    if not model.fills_gaps:
        limit = "cannot keep text to the right of a gap"
    elif model.writes_left_to_right:
        limit = (
            f"sees at most {WIDE_LOOKAHEAD} tokens to its right, and none for a gap's first "
            "token, so a gap may not fit what follows"
        )
    else:
        limit = "sees to its right only within one block, so a gap may not fit what follows"
    return f"{name} edits here. It {limit}. The mode “Fill gaps” sees it all."


def _pins(event: gr.EventData) -> dict[int, str]:
    return {int(position): text for position, text in event.pins.items()}


def _current(draft: Draft) -> Run:
    if draft.run is None:
        raise PlaygroundError("The server no longer has this text. Fill or open it again.")
    return draft.run
