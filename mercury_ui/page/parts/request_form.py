"""What a tab asks for: a mode, a prompt with its examples, and settings."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gradio as gr

from engine import Settings
from engine.uses import PAGE_MODES, USE_OF_MODE
from engine.uses.use import Use
from mercury_ui.page.parts.controls import ASKED, ASKED_TEXTS, Controls
from mercury_ui.page.parts.modes import Example, examples_for, first_prompt
from mercury_ui.page.plumbing.memory import Recalled, remember_changes
from mercury_ui.page.plumbing.widgets import AT_ONCE, widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message
from mercury_ui.views.run import view_class


@dataclass
class ModeMemory:
    """What one browser tab left in each mode."""

    shown: str
    left: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)  # prompt, settings


class RequestForm:
    """A tab builds it in three steps, so that it can put its own parts between them."""

    def __init__(self, host: Host, prefix: str, modes: Sequence[str], first: str) -> None:
        """Builds the mode switch."""
        self._host, self._prefix, self.modes = host, prefix, modes
        self.starts: list[Callable[..., Any]] = []  # triggers that ask for the prompt to be run
        self._memory = gr.State(ModeMemory(first))
        self.mode = gr.Radio(
            [(PAGE_MODES[mode].label, mode) for mode in modes],
            value=first,
            label="Mode",
            show_label=False,
            visible=len(modes) > 1,
            elem_id=f"{prefix}mode",
            elem_classes=["segments", "mode-switch"],
        )

    def build_prompt(self, examples: str | None = None, goals: bool = True, **options: Any) -> None:
        """Builds the prompt box and its examples.

        `examples` names a set for every mode to use. `options` are the text box's.
        """
        first, self._examples, self._box_options = self.mode.value, examples, options
        is_first_tab = not self._prefix  # it is shown once its address has been read
        about = "" if is_first_tab else self._about(first)
        self._about_line = widget("page/mode", f"{self._prefix}about", value=about)
        self._editors = {}
        for name in self.modes:
            if editor := PAGE_MODES[name].editor:
                with gr.Row(elem_classes=["by-mode", f"in-{name}"]):
                    script = f"uses/{USE_OF_MODE[name].name}/{editor[0]}"
                    self._editors[name] = widget(script, self._prefix + editor[0])
        box: dict[str, Any] = {"lines": 2, "max_lines": 6, **self._box(first, None)}
        self.prompt = gr.Textbox(elem_id=f"{self._prefix}prompt", **box)
        self.starts.append(self.prompt.submit)
        self.controls = Controls(self._prefix, self._host, self.mode, goals)
        self.chips: dict[gr.Button, Example] = {}
        for name in [examples] if examples else self.modes:
            with gr.Row(elem_classes=["chips", *([] if examples else ["by-mode", f"in-{name}"])]):
                if not examples and (prompt_makers := PAGE_MODES[name].prompt_makers):
                    self._build_prompt_makers(prompt_makers)
                    continue
                for label, example in examples_for(name).items():
                    self.chips[gr.Button(label, size="sm", min_width=0)] = example

    def build_controls(
        self, chips_fill: bool = True, beside_steps: Callable[[], None] = lambda: None
    ) -> None:
        """Builds the settings, and connects the parts. `chips_fill`: examples fill the box."""
        self.controls.build(beside_steps)
        filled = [self.prompt, *(self.controls.fields[name] for name in ASKED)]
        blank = {name: "" if name in ASKED_TEXTS else getattr(Settings(), name) for name in ASKED}
        for chip, example in self.chips.items() if chips_fill else ():
            texts = [example.prompt, *(example.settings.get(name, blank[name]) for name in ASKED)]
            self.starts.append(chip.click(None, None, filled, js=f"() => {json.dumps(texts)}").then)
        self.starts += [self.controls.fields[name].submit for name in ASKED_TEXTS]
        for name, editor in self._editors.items():  # it follows whatever is typed or pasted
            describe, typed = partial(_describe_prompt, name), [self.mode, self.prompt]
            self.prompt.change(describe, typed, editor, trigger_mode="always_last", **AT_ONCE)
        kept = {**self.controls.fields, "mode": self.mode, "prompt": self.prompt}
        remember_changes(f"{self._prefix}form", kept)
        self.switched = self.mode.input(self._switch, self.inputs, self.outputs, **AT_ONCE).then

    @property
    def inputs(self) -> set[Any]:
        """What its methods read from `values`."""
        return {self._memory, self.prompt, *self.controls.inputs}

    @property
    def outputs(self) -> list[Any]:
        """What `enter` changes."""
        return [self.mode, self._about_line, self.prompt, *self.controls.outputs]

    def use(self, values: Update) -> Use:
        """Which of the server's models the chosen mode needs."""
        return USE_OF_MODE[values[self.mode]]

    def was_restored(self, values: Update) -> bool:
        """Whether its settings came back after a reload."""
        return bool(values[self._memory].left)

    def text(self, values: Update) -> str:
        """The prompt."""
        return values[self.prompt] or ""

    def enter(
        self, values: Update, mode: str, prompt: str | None = None, settings: Settings | None = None
    ) -> Update:
        """Shows a mode as the user left it, or with this prompt and these settings."""
        memory: ModeMemory = values[self._memory]
        left = self.controls.raw_values(values, memory.shown)
        memory.left[memory.shown], memory.shown = (self.text(values), left), mode
        text, raw = memory.left.get(mode, (None, {}))
        if self._examples:  # the modes share one text
            text = self.text(values)
        return self._shown(
            mode, text if prompt is None else prompt, settings, {} if settings else raw
        )

    def follow_model(self, values: Update, use: Use) -> Update:
        """Another model has taken over `use`, so its modes move to that model's defaults."""
        memory: ModeMemory = values[self._memory]
        for mode, (text, _) in memory.left.items():
            if USE_OF_MODE[mode] == use:
                memory.left[mode] = text, {}
        if self.use(values) != use:
            return {}
        mode = values[self.mode]
        typed = self.controls.raw_values(values, mode)
        kept = {name: typed[name] for name in ("seed", "system") if name in typed}
        return self.controls.show(mode, **kept) | {self._about_line: self._about(mode)}

    def open(self, values: Update, recalled: Recalled, mode: str | None = None) -> Update:
        """Shows a page that has just loaded as it was before a reload, or else at its defaults.

        `mode` is the one that the page's address asks for.
        """
        memory: ModeMemory = values[self._memory]
        for name in self.modes:
            if kept := recalled.get(f"{self._prefix}form {name}"):
                raw = self.controls.still_offered(name, kept)
                memory.left[name] = kept.get("prompt") or "", raw
        last = recalled.get(f"{self._prefix}form") or {}
        if not (mode := mode or last.get("mode")) or mode not in self.modes:
            return {}
        text, raw = memory.left.get(mode, (None, {}))
        memory.shown = mode
        return self._shown(mode, text, None, raw)

    def _shown(
        self, mode: str, text: str | None, settings: Settings | None, raw: dict[str, Any]
    ) -> Update:
        return self.controls.show(mode, settings, **raw) | {
            self.mode: mode,
            self._about_line: self._about(mode),
            self.prompt: gr.update(**self._box(mode, text)),
        }

    def _switch(self, values: Update) -> Update:
        update = self.enter(values, values[self.mode])
        del update[self.mode]  # the user may have chosen yet another by now
        return update

    def _about(self, mode: str) -> str:
        use = USE_OF_MODE[mode]
        is_shipped = self._host.traits(use).name == use.shipped.name
        return message(
            mode=mode,
            about=PAGE_MODES[mode].about if is_shipped and not self._examples else "",
            chats=use.chats,
            layout=view_class(use.runs[0]).layout,
            wide=view_class(use.runs[0]).is_wide,
            slots=use.shipped.defaults.max_tokens if use.has_one_block else Settings().block_length,
        )

    def _box(self, mode: str, text: str | None) -> dict[str, Any]:
        declared, text = (
            PAGE_MODES[mode],
            first_prompt(self._examples or mode) if text is None else text,
        )
        usual = {"value": text, "label": declared.prompt_label, "placeholder": declared.placeholder}
        return usual | self._box_options

    def _build_prompt_makers(self, prompt_makers: Mapping[str, Callable[[], str]]) -> None:
        for label, make_prompt in prompt_makers.items():
            elem_id = self._prefix + label.lower().replace(" ", "-")
            button = gr.Button(label, size="sm", min_width=0, elem_id=elem_id)
            self.starts.append(button.click(make_prompt, None, self.prompt, **AT_ONCE).then)


def _describe_prompt(editor_mode: str, mode: str, text: str | None) -> Any:
    if mode == editor_mode and (editor := PAGE_MODES[mode].editor):
        return message(**editor[1](text or ""), text=text or "")
    return gr.skip()
