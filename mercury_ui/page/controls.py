"""The sliders, presets and advanced settings beside a player."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import gradio as gr

from engine import Model, Settings
from engine.measure.sweeps import OPTIONS
from engine.modes import MODES, QUICK_CREATIVITY
from engine.revision import fresh_seed
from engine.schedules import SCHEDULES
from engine.settings import MOST_CREATIVITY, auto_steps, quality_steps

_LONGEST_BLOCK = 256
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
            steps = self._slider(
                "steps",
                "Steps",
                "The most passes each block of text may take. Fewer is faster, and rougher.",
                (1, defaults.block_length, 1),
                defaults.steps_per_block,
            )
            self._quality = quality = gr.Radio(
                _QUALITY_LEVELS,
                value=self._level_of(defaults.steps_per_block, defaults.block_length),
                label="Quality preset: 1 is fastest, 5 is best",
                elem_id=f"{prefix}quality",
                elem_classes="segments",
            )
            creativity = self._slider(
                "creativity",
                "Creativity",
                "0 always takes the likeliest word. Higher takes more chances.",
                (0, MOST_CREATIVITY, 0.05),
            )
            with gr.Row(elem_classes="chips"):
                careful = gr.Button("Careful", size="sm", min_width=0)
                quick = gr.Button(
                    "Quick and lively", size="sm", min_width=0, elem_id=f"{prefix}quick"
                )
        with gr.Accordion("Advanced", open=False, elem_classes="advanced"):
            self._advanced()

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
        dependants = [self._fields[name] for name in _applies_under("")]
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
            **{self._fields[name]: getattr(settings, name) for name in OPTIONS},
        }

    def fit(self) -> dict[Any, Any]:
        """Moves to the defaults of the model that is loaded now, and offers only what it runs."""
        model, defaults = self._model(), self._defaults
        update = self.adopt(defaults)
        for name, applies in _applies_under(defaults.sampler).items():
            update[self._fields[name]] = gr.update(
                value=getattr(defaults, name), interactive=applies
            )
        return update | {
            self._fields["max_tokens"]: defaults.max_tokens,
            self._fields["sampler"]: gr.update(value=defaults.sampler, choices=model.samplers),
            self._fields["prefix_cache"]: gr.update(value=False, visible=model.has_prefix_cache),
        }

    def read(self, values: Mapping[Any, Any]) -> Settings:
        chosen = {name: values[field] for name, field in self._fields.items()}
        if chosen["seed"] is None:
            chosen["seed"] = fresh_seed()
        chosen["system"] = (chosen["system"] or "").strip() or None
        chosen["prefix_cache"] = bool(chosen["prefix_cache"])
        return Settings(mode=self._defaults.mode, **chosen)

    def _advanced(self) -> None:
        defaults, fields = self._defaults, self._fields
        fields["sampler"] = gr.Dropdown(
            self._model().samplers,
            value=defaults.sampler,
            label="Sampler",
            info="verified checks its drafts. The others pick what to fill next, and never check.",
            filterable=False,
            elem_id=f"{self._prefix}sampler",
        )
        fields["schedule"] = gr.Dropdown(
            list(SCHEDULES),
            value=defaults.schedule,
            label="Schedule",
            info="For the unchecked samplers: how many positions each step fills.",
            filterable=False,
            elem_id=f"{self._prefix}schedule",
        )
        self._slider(
            "threshold",
            "Threshold",
            "For the threshold sampler: fill every position at least this sure.",
            (0, 1, 0.01),
        )
        self._slider(
            "block_length",
            "Block length",
            "Positions that share one budget of steps.",
            (1, _LONGEST_BLOCK, 1),
        )
        self._slider(
            "lookahead",
            "Look-ahead",
            "Positions that verified guesses in a pass. 3 is fast; 32 is for watching.",
            (1, 128, 1),
        )
        self._slider("top_p", "Top-p", "Take chances among the likeliest words only.", (0, 1, 0.01))
        self._slider(
            "cooling", "Cooling", "How far creativity falls as a block settles.", (0, 1, 0.05)
        )
        self._slider(
            "refine",
            "Refine",
            "Extra passes at each block's end, left to right over its least sure tokens.",
            (0, 32, 1),
        )
        fields["end_last"] = gr.Checkbox(
            defaults.end_last,
            label="Rank end tokens last",
            info="For answers that end too soon.",
            elem_id=f"{self._prefix}end-last",
        )
        fields["prefix_cache"] = gr.Checkbox(
            label="Approximate prefix cache",
            info="Fast-dLLM's shortcut: quicker passes, and the answer may change.",
            visible=self._model().has_prefix_cache,
            elem_id=f"{self._prefix}prefix-cache",
        )
        for name, applies in _applies_under(defaults.sampler).items():
            fields[name].interactive = applies
        fields["max_tokens"] = gr.Number(
            defaults.max_tokens,
            label="Answer length",
            info="The most tokens to write.",
            elem_id=f"{self._prefix}max-tokens",
        )
        fields["seed"] = gr.Number(
            defaults.seed,
            label="Seed",
            info="The same seed meets the same luck. Leave it empty for a new one each time.",
            elem_id=f"{self._prefix}seed",
        )
        fields["system"] = gr.Textbox(
            defaults.system,
            label="System prompt",
            placeholder="For example: Answer in one sentence.",
            lines=2,
            elem_id=f"{self._prefix}system",
        )

    def _slider(
        self,
        name: str,
        label: str,
        info: str,
        span: tuple[float, float, float],
        value: float | None = None,
    ) -> gr.Slider:
        self._fields[name] = slider = gr.Slider(
            span[0],
            span[1],
            getattr(self._defaults, name) if value is None else value,
            step=span[2],
            label=label,
            info=info,
            buttons=[],
            elem_id=self._prefix + name.replace("_", "-"),
        )
        return slider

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


def _applies_under(sampler: str) -> dict[str, bool]:
    checks = sampler == "verified"
    return {
        "schedule": not checks,
        "end_last": not checks,
        "lookahead": checks,
        "threshold": sampler == "threshold",
    }


def _enable_what_applies(sampler: str) -> list[dict[str, Any]]:
    return [gr.update(interactive=applies) for applies in _applies_under(sampler).values()]
