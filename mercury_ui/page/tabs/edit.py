"""The Edit tab: fill gaps from both sides, re-noise or pin tokens, and branch from a step."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from anyio import to_thread

from engine import Model, PlaygroundError, Run
from engine.actions.editing import Part, branch, fill_blanks, parse_blanks, renoise
from engine.actions.revision import retry_settings
from engine.core.settings import WIDE_LOOKAHEAD
from engine.models.catalogue import BUILTIN, find_entry
from mercury_ui.page.parts.controls import Controls
from mercury_ui.page.parts.examples import example_chips, examples_for
from mercury_ui.page.parts.model_list import WHOLE_CANVAS_OFFER, offer
from mercury_ui.page.parts.stage import Stage, single_run
from mercury_ui.page.plumbing.jobs import Jobs, Outcome
from mercury_ui.page.plumbing.widgets import Updates, listen, widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message
from mercury_ui.views.token_board import Draft, describe_board

_BLANKS, _ENDS = "Blanks", "Prefix and suffix"


class Edit:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.jobs = Jobs(host.worker)
        self.draft = gr.State(Draft())
        with gr.Row(elem_classes=["studio", "editing"]):
            with gr.Column(scale=0, min_width=0, elem_classes="side"):
                chosen = self._build_text()
                with gr.Row(elem_classes="actions"):
                    fill = gr.Button(
                        "Fill", variant="primary", scale=2, min_width=0, elem_id="edit-generate"
                    )
                    stop = gr.Button("Stop", min_width=0, elem_id="edit-stop")
                self.notice = widget("page/notice", "edit-notice")
                self._controls = Controls("edit-", lambda: self._model, lookahead=WIDE_LOOKAHEAD)
            with gr.Column(min_width=0, elem_classes="stage"):
                self.offer = widget("page/offer", "edit-offer", ("choose",), self._sight())
                self._stage = Stage(self.jobs, "edit-", "editor", self._build_board)

        self.outputs = [self._board, *self._stage.outputs]
        texts = {self._form, self._text, self._prefix, self._suffix, self._gap, self._instruction}
        inputs = {self.draft, *texts, *self._controls.inputs}
        for triggers, handler in (
            ([fill.click, self._text.submit, *chosen], self._fill),
            ([self._board.renoise], self._renoise),
            ([self._board.branch], self._branch),
        ):
            listen(triggers, handler, inputs, self.outputs, self.notice)
        stop.click(self.jobs.stop, queue=False, show_progress="hidden")

    @property
    def _model(self) -> Model:
        return self._host.editor or self._host.model

    def _build_text(self) -> list[Callable[..., Any]]:
        examples = examples_for("edit")
        self._form = gr.Radio(
            [_BLANKS, _ENDS], value=_BLANKS, show_label=False, elem_classes="segments"
        )
        with gr.Column(elem_classes="form-part") as blanks:
            self._text = gr.Textbox(
                next(iter(examples.values())),
                label="Text",
                info="[mask] is a blank for one token, and [mask 4] is one for four.",
                lines=3,
                max_lines=10,
                elem_id="edit-prompt",
            )
            chosen = example_chips(examples, self._text)
        with gr.Column(elem_classes="form-part", visible=False) as ends:
            self._prefix = gr.Textbox("The old lighthouse", label="Prefix", elem_id="edit-prefix")
            self._gap = gr.Slider(
                1, 64, 6, step=1, label="Tokens between", buttons=[], elem_id="edit-gap"
            )
            self._suffix = gr.Textbox(
                " and the ships came home safely.", label="Suffix", elem_id="edit-suffix"
            )
        self._instruction = gr.Textbox(
            label="What the text is for",
            placeholder="Optional, for chat models",
            max_lines=3,
            elem_id="edit-instruction",
        )
        self._form.change(
            lambda form: [gr.update(visible=form == wanted) for wanted in (_BLANKS, _ENDS)],
            self._form,
            [blanks, ends],
            queue=False,
            show_progress="hidden",
        )
        return chosen

    def _build_board(self) -> None:
        self._board = widget("page/board", "edit-board", ("renoise", "branch"))

    def _sight(self) -> str:
        model = self._model
        entry = find_entry(model.identity.name)
        name = entry.title if entry else model.identity.name
        if model.sees_all:
            return message(reason=f"{name} edits here. It sees the whole text, on both sides.")
        if not model.fills_gaps:
            limit = "cannot keep text to the right of a gap"
        elif model.writes_left_to_right:
            limit = (
                f"sees at most {WIDE_LOOKAHEAD} tokens to its right, and none for a gap's first "
                "token, so a gap may not fit what follows"
            )
        else:
            limit = "sees to its right only within one block, so a gap may not fit what follows"
        who = "The built-in model" if model.identity.name == BUILTIN else name
        return message(**offer(self._host, WHOLE_CANVAS_OFFER, f"{who} {limit}. To see it all:"))

    def fit(self) -> Update:
        return self._controls.fit() | {self.offer: self._sight()}

    def open(self, draft: Draft, run: Run, request: gr.Request) -> Update:
        """Takes a finished answer from another tab."""
        self.jobs.abandon(request)
        draft.take(run, is_original=True)
        return self._stage.replay(run, from_start=False) | self._result(draft, run)

    def _result(self, draft: Draft, run: Run) -> Update:
        return self._stage.result(run) | {self._board: message(**describe_board(draft))}

    async def _fill(self, values: Update, request: gr.Request) -> Updates:
        model, settings = self._model, self._controls.read(values)
        parts: list[Part] = parse_blanks(values[self._text] or "")
        if values[self._form] == _ENDS:
            gap = int(values[self._gap] or 0)
            parts = [values[self._prefix] or "", gap, values[self._suffix] or ""]
        instruction = values[self._instruction] or ""
        run = await to_thread.run_sync(fill_blanks, model, parts, instruction, settings)
        yield self._play(model, run, values, request, True)

    async def _renoise(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        model, settings = self._model, retry_settings(self._controls.read(values))
        pins = {int(position): pin for position, pin in event.pins.items()}
        old = _current(values[self.draft])
        run = await to_thread.run_sync(renoise, model, old, event.positions, pins, settings)
        yield self._play(model, run, values, request, False)

    async def _branch(self, values: Update, request: gr.Request, event: gr.EventData) -> Updates:
        model, settings = self._model, retry_settings(self._controls.read(values))
        old = _current(values[self.draft])
        run = await to_thread.run_sync(branch, model, old, event.step, settings)
        yield self._play(model, run, values, request, False)

    async def _play(
        self, model: Model, run: Run, values: Update, request: gr.Request, is_original: bool
    ) -> Updates:
        draft, outcome, settings = values[self.draft], Outcome(), run.settings
        info = f"Denoised again with seed {settings.seed} at creativity {settings.creativity:g}."
        yield {self.notice: message(), self._board: message()}
        yield self._stage.play(request, single_run(model, run), outcome)
        if outcome.replaced:
            return
        if run.finish_reason in ("stop", "length"):
            draft.take(run, is_original)
        elif draft.run:  # half-filled gaps would lose the text behind them
            info, is_original = "Stopped, so the text is as it was.", False
            yield await to_thread.run_sync(self._stage.replay, draft.run, False)
        result = await to_thread.run_sync(self._result, draft, draft.run) if draft.run else {}
        shown = message(error=outcome.problem, plain=None if is_original else info)
        yield result | {self.notice: shown}


def _current(draft: Draft) -> Run:
    if draft.run is None:
        raise PlaygroundError("The server no longer has this text. Fill or open it again.")
    return draft.run
