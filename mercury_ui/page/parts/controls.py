"""The sliders, presets and advanced settings beside a player."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import gradio as gr

from engine import Settings
from engine.actions.revision import fresh_seed
from engine.core.modes import MODES, QUICK_CREATIVITY
from engine.core.settings import (
    BESIDE_PROMPT,
    GOALS,
    LONGEST_BLOCK,
    SAMPLERS,
    SETTINGS,
    WIDE_LOOKAHEAD,
    quality_steps,
)
from engine.uses import PAGE_MODES, USE_OF_MODE
from engine.uses.use import Traits
from mercury_ui.page.parts.modes import mode_defaults
from mercury_ui.page.plumbing.widgets import AT_ONCE, widget
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, message

# Steps, Creativity and the goal stand above the Advanced section, and the mode has its switch.
ADVANCED = [
    name
    for name, setting in SETTINGS.items()
    if not setting.command_line_only
    and name not in ("steps", "creativity", "mode", *GOALS, *BESIDE_PROMPT)
]
_BY_SAMPLER = [name for name in ADVANCED if SETTINGS[name].samplers != tuple(SAMPLERS)]
_HINTS = {
    "steps": " At the low end the text falls apart. The marks are quality presets: 5 is best.",
    "sampler": "".join(f" {name} {sampler.help}." for name, sampler in SAMPLERS.items()),
    "seed": " Leave it empty for a new one each time.",
}
ASKED = (*GOALS, *BESIDE_PROMPT)  # the settings that are part of what is asked
ASKED_TEXTS = [name for name in ASKED if SETTINGS[name].kind is str]
# A mode shows those of these that its model has. The rest are behind one more fold.
_FIRST = ("best_of", "sampler", "max_tokens", "seed", "system")
_OTHER_IDS = {"compare-steps": "compare-step-count"}  # that one is the first tab's button


class Controls:
    """One control for each declared setting. They show whichever mode `mode` holds."""

    def __init__(self, prefix: str, host: Host, mode: gr.Radio, goals: bool = True) -> None:
        """Builds the controls that belong right under the prompt.

        `goals`: whether the tab offers a beginning, an ending and pinned words.
        """
        self._prefix, self._host, self._mode, self._has_goals = prefix, host, mode, goals
        self.fields: dict[str, Any] = {}
        self._start = self._options(mode.value)
        for name in BESIDE_PROMPT:
            self._add_control(name)

    def build(self, beside_steps: Callable[[], None]) -> None:
        """Builds the rest."""
        prefix, mode, start = self._prefix, self._mode, self._defaults(self._mode.value)
        with gr.Column(elem_classes="dials"):
            self._add_control("steps")
            beside_steps()
            marks = self._marks(mode.value, start.steps_per_block, start.block_length)
            self._presets = widget("page/presets", f"{prefix}quality", value=marks)
            self._block = gr.State(start.block_length)  # that the presets were last placed for
            self._add_control("creativity")
            with gr.Row(elem_classes=["chips", "for-chat"]):
                careful = gr.Button("Careful", size="sm", min_width=0)
                quick = gr.Button(
                    "Quick and lively", size="sm", min_width=0, elem_id=f"{prefix}quick"
                )
        with gr.Column(elem_classes="goal", visible=self._offers(mode.value, "pin")) as self._goal:
            for name in GOALS:
                self._add_control(name)
        with gr.Accordion("Advanced", open=False, elem_classes="advanced"):
            self._wide = gr.Checkbox(
                label=f"Wide view: guess {WIDE_LOOKAHEAD} tokens ahead",
                info="Slower, with the same answer. Far guesses are little better than chance.",
                visible=start.verifies,
                elem_id=f"{prefix}wide",
            )
            for name in _FIRST:
                self._add_control(name)
            with gr.Accordion("More settings", open=False, elem_classes="advanced"):
                for name in (name for name in ADVANCED if name not in _FIRST):
                    self._add_control(name)
        self._connect(careful, quick)

    def _connect(self, careful: gr.Button, quick: gr.Button) -> None:
        fields, latest = self.fields, AT_ONCE | {"trigger_mode": "always_last"}
        steps, lengths = fields["steps"], [fields["block_length"], fields["max_tokens"]]
        inputs, presets = {self._mode, self._block, steps, *lengths}, [self._presets, self._block]
        gr.on([box.input for box in lengths], self._fit_steps, inputs, [steps, *presets], **latest)
        steps.change(self._show_level, inputs, self._presets, **latest)
        careful.click(self._careful, inputs, [steps, fields["creativity"]], **AT_ONCE)
        quick.click(self._quick, inputs, [steps, fields["creativity"]], **AT_ONCE)
        dependants = [fields[name] for name in _BY_SAMPLER]
        fields["sampler"].change(_enable_what_applies, fields["sampler"], dependants, **AT_ONCE)
        narrow = Settings().lookahead
        widen = f"wide => wide ? {WIDE_LOOKAHEAD} : {narrow}"
        self._wide.input(None, self._wide, fields["lookahead"], js=widen)

    @property
    def inputs(self) -> set[Any]:
        """What `read` needs."""
        return {self._mode, *self.fields.values()}

    @property
    def outputs(self) -> list[Any]:
        """What `show` changes."""
        return [self._goal, self._presets, self._block, self._wide, *self.fields.values()]

    def show(self, mode: str, settings: Settings | None = None, **raw: Any) -> Update:
        """Moves to these settings, or the mode's defaults, and offers only what its model runs.

        `raw` has values as the user left them, which need not be valid.
        """
        options = self._options(mode, settings)
        for name, value in raw.items():
            options[name]["value"] = value
        values = {name: option["value"] for name, option in options.items()}
        block = self._block_length(mode, values["block_length"], values["max_tokens"])
        options["steps"]["maximum"] = max(block, 2)
        return {self.fields[name]: gr.update(**option) for name, option in options.items()} | {
            self._goal: gr.update(visible=self._offers(mode, "pin")),
            self._presets: self._marks(mode, values["steps"], block),
            self._block: block,
            self._wide: gr.update(
                value=values["lookahead"] == WIDE_LOOKAHEAD, visible=self._defaults(mode).verifies
            ),
        }

    def raw_values(self, values: Mapping[Any, Any], mode: str) -> dict[str, Any]:
        """The values of the controls that `mode` offers, by their settings' names."""
        return {n: values[field] for n, field in self.fields.items() if self._offers(mode, n)}

    def still_offered(self, mode: str, kept: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the kept values that the mode offers. None, if they were another model's."""
        if kept.get("sampler") not in self._traits(mode).samplers:
            return {}
        return {
            name: kept[name] for name in self.fields if name in kept and self._offers(mode, name)
        }

    def read(self, values: Mapping[Any, Any]) -> Settings:
        """The settings that the controls hold. A value out of range raises an error."""
        mode = values[self._mode]
        chosen = self.raw_values(values, mode)
        if chosen["seed"] is None:
            chosen["seed"] = fresh_seed()
        for name in chosen.keys() & {"system", *ASKED_TEXTS}:
            chosen[name] = (chosen[name] or "").strip() or None
        return self._traits(mode).settings(mode=self._defaults(mode).mode, **chosen)

    def _traits(self, mode: str) -> Traits:
        return self._host.traits(USE_OF_MODE[mode])

    def _defaults(self, mode: str) -> Settings:
        return mode_defaults(mode, self._traits(mode), on_first_tab=not self._prefix)

    def _offers(self, mode: str, name: str) -> bool:
        traits = self._traits(mode)
        unused = {
            "block_length": traits.use.has_one_block,
            "max_tokens": traits.has_fixed_length,
            "system": not traits.use.chats,
            "reasoning_effort": not (traits.use.chats and self._host.endpoints),
            **dict.fromkeys(GOALS, not self._has_goals),
        }
        applies = set(SETTINGS[name].samplers) & set(traits.samplers)
        return bool(applies) and traits.has_setting(name) and not unused.get(name)

    def _options(self, mode: str, settings: Settings | None = None) -> dict[str, dict[str, Any]]:
        """For each control: all that depends on the mode, and on these settings or its defaults."""
        has_seed = settings or self._prefix or not PAGE_MODES[mode].has_fresh_seeds
        settings = settings or self._defaults(mode)
        options: dict[str, dict[str, Any]] = {
            name: {
                "value": getattr(settings, name),
                "visible": self._offers(mode, name),
                "interactive": settings.sampler in SETTINGS[name].samplers,
            }
            for name in (*ASKED, "steps", "creativity", *ADVANCED)
        }
        for name in ASKED_TEXTS:  # two uses may have their own words for one setting
            declared = self._traits(mode).declaration(name)
            options[name] |= {"label": declared.label, "placeholder": declared.placeholder}
        options["steps"] |= {"value": settings.steps_per_block, "maximum": settings.block_length}
        options["seed"]["value"] = settings.seed if has_seed else None
        options["sampler"]["choices"] = self._traits(mode).samplers
        return options

    def _add_control(self, name: str) -> None:
        """Adds the kind of control that a setting's declaration asks for."""
        setting, elem_id = SETTINGS[name], self._prefix + name.replace("_", "-")
        options: dict[str, Any] = {
            "label": setting.label,
            "info": setting.help + _HINTS.get(name, ""),
            "elem_id": _OTHER_IDS.get(elem_id, elem_id),
            "elem_classes": "with-help",
            **self._start[name],
        }
        most = options.pop("maximum", setting.slider_to or setting.most)
        control: gr.components.Component
        if setting.choices:
            options.setdefault("choices", setting.choices)
            control = gr.Dropdown(filterable=False, **options)
        elif setting.kind is bool:
            control = gr.Checkbox(**options)
        elif setting.is_goal:
            options.update(info=None, elem_classes=None)
            control = gr.Textbox(max_lines=1, **options)
        elif name in ASKED_TEXTS:
            control = gr.Textbox(lines=2, max_lines=4, **options)
        elif setting.kind is str:
            control = gr.Textbox(lines=2, **options)
        elif most and most <= LONGEST_BLOCK:
            step = 1 if setting.kind is int else 0.001 if most <= 1 else 0.05
            control = gr.Slider(setting.least, most, step=step, buttons=[], **options)
        else:
            control = gr.Number(**options)
        self.fields[name] = control

    def _block_length(self, mode: str, block_length: Any, max_tokens: Any) -> int:
        """The positions that share the steps. Either box may be half typed."""
        traits = self._traits(mode)
        if traits.use.has_one_block:
            is_fixed = traits.has_fixed_length
            block_length = traits.longest_answer if is_fixed else max_tokens
        return min(max(int(block_length or 1), 1), LONGEST_BLOCK)

    def _block_of(self, values: Update) -> int:
        lengths = (values[self.fields[name]] for name in ("block_length", "max_tokens"))
        return self._block_length(values[self._mode], *lengths)

    def _levels(self, mode: str, block: int) -> list[int]:
        """The steps of each quality preset."""
        shares = self._traits(mode).quality_shares
        return [quality_steps(level, block, shares) for level in range(1, len(shares) + 1)]

    def _marks(self, mode: str, steps: int | None, block: int) -> str:
        return message(levels=self._levels(mode, block), most=max(block, 2), steps=steps)

    def _show_level(self, values: Update) -> str:
        return self._marks(values[self._mode], values[self.fields["steps"]], self._block_of(values))

    def _fit_steps(self, values: Update) -> tuple[dict[str, Any], str, int]:
        """A preset keeps its meaning when the block length changes."""
        mode, block = values[self._mode], self._block_of(values)
        before, now = self._levels(mode, values[self._block]), self._levels(mode, block)
        steps = values[self.fields["steps"]] or 1
        steps = dict(zip(before, now, strict=True)).get(steps, min(steps, block))
        return gr.update(value=steps, maximum=max(block, 2)), self._marks(mode, steps, block), block

    def _careful(self, values: Update) -> tuple[int, float]:
        return self._defaults(values[self._mode]).steps or self._block_of(values), 0

    def _quick(self, values: Update) -> tuple[int, float]:
        quick_steps = MODES[self._defaults(values[self._mode]).mode].quick_steps
        share = quick_steps / Settings().block_length
        return math.ceil(share * self._block_of(values)), QUICK_CREATIVITY


def _enable_what_applies(sampler: str) -> list[dict[str, Any]]:
    return [gr.update(interactive=sampler in SETTINGS[name].samplers) for name in _BY_SAMPLER]
