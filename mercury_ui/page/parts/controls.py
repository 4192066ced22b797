"""The sliders, presets and advanced settings beside a player."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import gradio as gr

from engine import Model, Settings
from engine.actions.revision import fresh_seed
from engine.core.modes import MODES, QUICK_CREATIVITY
from engine.core.settings import (
    LONGEST_BLOCK,
    SAMPLERS,
    SETTINGS,
    SWEEPABLE,
    auto_steps,
    quality_steps,
)

# Steps and Creativity stand above the Advanced section, and a tab has a mode of its own.
ADVANCED = [
    name
    for name, setting in SETTINGS.items()
    if not setting.command_line_only and name not in ("steps", "creativity", "mode")
]
_BY_SAMPLER = [name for name in ADVANCED if SETTINGS[name].samplers != tuple(SAMPLERS)]
_HINTS = {
    "sampler": "".join(f" {name} {sampler.help}." for name, sampler in SAMPLERS.items()),
    "seed": " Leave it empty for a new one each time.",
}
_LONGEST_BLOCK = int(SETTINGS["block_length"].slider_to or LONGEST_BLOCK)
_AUTO = "Auto"
_QUALITY_LEVELS = ("1", "2", "3", "4", "5", _AUTO)


class Controls:
    def __init__(self, prefix: str, model: Callable[[], Model], **own: Any) -> None:
        """`own`: the tab's changes to whichever model's defaults."""
        self._model, self._own = model, own
        self._fields: dict[str, gr.components.Component] = {}
        self._prefix = prefix
        defaults = self._defaults
        with gr.Column(elem_classes="dials"):
            steps = self._control("steps", defaults.steps_per_block, defaults.block_length)
            self._quality = quality = gr.Radio(
                _QUALITY_LEVELS,
                value=self._level_of(defaults.steps_per_block, defaults.block_length),
                label="Quality preset: 1 is fastest, 5 is best",
                elem_id=f"{prefix}quality",
                elem_classes="segments",
            )
            creativity = self._control("creativity")
            with gr.Row(elem_classes="chips"):
                careful = gr.Button("Careful", size="sm", min_width=0)
                quick = gr.Button(
                    "Quick and lively", size="sm", min_width=0, elem_id=f"{prefix}quick"
                )
        with gr.Accordion("Advanced", open=False, elem_classes="advanced"):
            for name in ADVANCED:
                self._control(name)

        block_length, sampler = self._fields["block_length"], self._fields["sampler"]
        quiet: dict[str, Any] = {"queue": False, "show_progress": "hidden", "preprocess": False}
        quality.input(self._steps_of, [quality, block_length], steps, **quiet)
        careful.click(self._careful, block_length, [steps, creativity], **quiet)
        quick.click(self._quick, block_length, [steps, creativity], **quiet)
        steps.change(
            self._level_of, [steps, block_length], quality, trigger_mode="always_last", **quiet
        )
        gr.on(
            block_length.change,  # type: ignore[attr-defined]
            self._fit_steps,
            [quality, steps, block_length],
            steps,
            trigger_mode="always_last",
            **quiet,
        )
        dependants = [self._fields[name] for name in _BY_SAMPLER]
        gr.on(sampler.change, _enable_what_applies, sampler, dependants, **quiet)  # type: ignore[attr-defined]

    @property
    def _defaults(self) -> Settings:
        return self._model().settings(**self._own)

    @property
    def inputs(self) -> set[gr.components.Component]:
        return set(self._fields.values())

    @property
    def outputs(self) -> list[gr.components.Component]:
        return [self._quality, *self._fields.values()]

    def adopt(self, settings: Settings) -> dict[Any, Any]:
        """Moves the controls that a sweep varies."""
        length = min(settings.block_length, _LONGEST_BLOCK)
        steps = min(settings.steps_per_block, length)
        return {
            self._quality: self._level_of(steps, length),
            self._fields["steps"]: gr.update(value=steps, maximum=max(length, 2)),
            self._fields["block_length"]: length,
            self._fields["creativity"]: settings.creativity,
            self._fields["sampler"]: settings.sampler,
            **{self._fields[name]: getattr(settings, name) for name in SWEEPABLE},
        }

    def fit(self) -> dict[Any, Any]:
        """Moves to the defaults of the model that is loaded now, and offers only what it runs."""
        model, defaults = self._model(), self._defaults
        update = self.adopt(defaults)
        for name in ADVANCED:
            if name not in ("seed", "system"):  # those are the user's own, whatever the model
                update[self._fields[name]] = gr.update(
                    value=getattr(defaults, name),
                    interactive=defaults.sampler in SETTINGS[name].samplers,
                    visible=model.has_setting(name),
                )
        update[self._fields["sampler"]]["choices"] = model.samplers
        return update

    def read(self, values: Mapping[Any, Any]) -> Settings:
        chosen = {name: values[field] for name, field in self._fields.items()}
        if chosen["seed"] is None:
            chosen["seed"] = fresh_seed()
        chosen["system"] = (chosen["system"] or "").strip() or None
        for name in SETTINGS:  # a hidden control may send nothing
            if not self._model().has_setting(name):
                chosen[name] = getattr(self._defaults, name)
        return Settings(mode=self._defaults.mode, **chosen)

    def _control(self, name: str, value: Any = None, most: float | None = None) -> Any:
        """The control that a setting's declaration asks for."""
        setting, model = SETTINGS[name], self._model()
        options: dict[str, Any] = {
            "value": getattr(self._defaults, name) if value is None else value,
            "label": setting.label,
            "info": setting.help + _HINTS.get(name, ""),
            "visible": model.has_setting(name),
            "interactive": self._defaults.sampler in setting.samplers,
            "elem_id": self._prefix + name.replace("_", "-"),
        }
        most = most or setting.slider_to or setting.most
        control: gr.components.Component
        if setting.choices:
            choices = model.samplers if name == "sampler" else setting.choices
            control = gr.Dropdown(choices, filterable=False, **options)
        elif setting.kind is bool:
            control = gr.Checkbox(**options)
        elif setting.kind is str:
            control = gr.Textbox(lines=2, **options)
        elif most and most <= LONGEST_BLOCK:
            step = 1 if setting.kind is int else 0.01 if most <= 1 else 0.05
            control = gr.Slider(setting.least, most, step=step, buttons=[], **options)
        else:
            control = gr.Number(**options)
        self._fields[name] = control
        return control

    def _steps_of(self, level: str, block_length: int | None) -> int:
        block_length = max(int(block_length or 1), 1)  # its box may be half typed
        if level == _AUTO:
            return auto_steps(self._model().context, block_length)
        return quality_steps(int(level), block_length)

    def _careful(self, block_length: int | None) -> tuple[int | None, float]:
        return self._defaults.steps or block_length, 0

    def _quick(self, block_length: int | None) -> tuple[int, float]:
        share = MODES[self._defaults.mode].quick_steps / Settings().block_length
        return math.ceil(share * (block_length or 1)), QUICK_CREATIVITY

    def _level_of(self, steps: int, block_length: int) -> str | None:
        best_first = ("5", "4", "3", "2", "1", _AUTO)
        return next((n for n in best_first if self._steps_of(n, block_length) == steps), None)

    def _fit_steps(self, level: str | None, steps: int, block_length: int) -> dict[str, Any]:
        """A preset keeps its meaning when the block length changes."""
        if not block_length or block_length < 1:
            return gr.skip()
        value = self._steps_of(level, block_length) if level else min(steps or 1, block_length)
        return gr.update(value=value, maximum=max(block_length, 2))


def _enable_what_applies(sampler: str) -> list[dict[str, Any]]:
    return [gr.update(interactive=sampler in SETTINGS[name].samplers) for name in _BY_SAMPLER]
