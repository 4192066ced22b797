"""The first tab's form: a control for each setting that a mode offers, and what was typed in it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from engine import Run, Settings
from engine.actions.restoring import USUAL_NOISE
from engine.actions.revision import fresh_seed
from engine.core.modes import MODES, QUICK_CREATIVITY
from engine.core.settings import BESIDE_PROMPT, SETTINGS, WIDE_LOOKAHEAD
from engine.uses import PAGE_MODES, USE_OF_MODE, USES
from engine.uses.use import Use
from mercury_ui.page.modes import examples_for, mode_defaults
from mercury_ui.server.host import Host
from mercury_ui.views.messages import render
from mercury_ui.views.run import view_class

_FIRST = ("best_of", "sampler", "max_tokens", "seed", "system")  # of those behind the fold
_HINTS = {
    "seed": "Leave it empty for a new one each time.",
    "lookahead": f"{WIDE_LOOKAHEAD} is the wide view: slower, with the same answer.",
}


def offered_settings(use: Use) -> list[str]:
    """The names of the settings that the form has for this model."""
    unused = {
        "mode": True,
        "block_length": use.has_one_block,
        "max_tokens": use.limits.has_fixed_length,
        "system": not use.chats,
        "reasoning_effort": not use.chats,
    }
    return [
        name
        for name, setting in SETTINGS.items()
        if use.has_setting(name) and {*setting.samplers} & {*use.limits.samplers}
        if not (setting.command_line_only or unused.get(name))
    ]


def form_values(use: Use, settings: Settings) -> dict[str, Any]:
    """What the controls hold, to stand for these settings. A seed is too long for JavaScript."""
    values = {name: getattr(settings, name) for name in offered_settings(use)}
    return values | {"steps": settings.steps_per_block, "seed": str(settings.seed)}


def read_settings(host: Host, mode: str, values: Mapping[str, Any]) -> Settings:
    """The settings that the controls hold. A value out of range raises an error that names it."""
    use = host.serving(USE_OF_MODE[mode])
    chosen = {n: _parsed(n, values[n]) for n in offered_settings(use) if n in values}
    if chosen.get("seed") is None:
        chosen["seed"] = fresh_seed()
    return use.settings(**PAGE_MODES[mode].settings | chosen)


def _parsed(name: str, value: Any) -> Any:
    if isinstance(value, str):
        value = value.strip() or None
        with suppress(ValueError):
            return value and SETTINGS[name].kind(value)
    return value


def leftover_notice(mode: str, run: Run) -> str | None:
    """Says so, if the prompt is the user's but a setting beside it is still an example's."""
    examples = examples_for(mode)
    if any(example.prompt == run.messages[-1].content for example in examples.values()):
        return None
    for label, example in examples.items():
        for name, value in example.settings.items():
            if name in BESIDE_PROMPT and value and getattr(run.settings, name) == value:
                box = USE_OF_MODE[mode].declaration(name).label
                return f"“{box}” is still that of the example “{label}”. Change it for your text."
    return None


def describe_form(host: Host, mode: str) -> dict[str, Any]:
    """What the page needs to enter a mode: its form, its blank stage and its examples."""
    use, declared = host.serving(USE_OF_MODE[mode]), PAGE_MODES[mode]
    defaults = mode_defaults(mode, use)
    values = form_values(use, defaults) | ({"seed": ""} if declared.has_fresh_seeds else {})
    controls = {name: _control(use, name, value) for name, value in values.items()}
    controls["steps"]["most"] = defaults.block_length
    examples = {
        label: {"prompt": example.prompt}
        | {name: getattr(Settings(), name) for name in BESIDE_PROMPT if name in controls}
        | example.settings
        for label, example in examples_for(mode).items()
    }
    quick_share = MODES[defaults.mode].quick_steps / Settings().block_length
    form = render(
        "form",
        mode=declared,
        use=use,
        model=use.model_name,
        examples=examples,
        steps=controls.pop("steps"),
        creativity=controls.pop("creativity"),
        asked=[controls.pop(name) for name in BESIDE_PROMPT if name in controls],
        others=[controls.pop(name) for name in (*_FIRST, *controls) if name in controls],
        shares=use.limits.quality_shares,
        quick={"share": quick_share, "creativity": QUICK_CREATIVITY},
        usual_noise=USUAL_NOISE,
        editors=editing_models(host),
    )
    about = declared.about if use.model_name == use.models[0].name else ""
    return {
        "form": form,
        "blank": render("player", kind="run", lanes=[""], about=about),
        "examples": examples,
        "editor": declared.editor and f"{use.name}/{declared.editor[0]}",
        "converses": use.chats and mode == use.name,
        "layout": view_class(use.runs[0]).layout,
    }


def editing_models(host: Host) -> dict[str, str]:
    """The name of each model that can fill gaps in a text, by its use."""
    return {name: host.serving(use).model_name for name, use in USES.items() if use.is_editable}


def _control(use: Use, name: str, value: Any) -> dict[str, Any]:
    setting = use.declaration(name)
    return vars(setting) | {
        "name": name,
        "value": "" if value is None else value,
        "kind": setting.kind.__name__,
        "help": f"{setting.help} {_HINTS.get(name, '')}",
        "most": setting.slider_to or setting.most,
        "choices": use.limits.samplers if name == "sampler" else setting.choices,
    }
