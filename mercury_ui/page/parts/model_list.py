"""What the page says about models: the catalogue, what fits this machine, and what runs now."""

from typing import Any

from engine.core.settings import WIDE_LOOKAHEAD
from engine.models.catalogue import BUILTIN, CATALOGUE, CatalogueEntry, find_entry
from engine.models.families import families
from engine.models.hub import is_on_disk
from engine.models.model import fits, room_for_a_model
from engine.runtime.device import Placement, device_name
from engine.runtime.memory import needed_bytes
from mercury_ui.server.host import Host
from mercury_ui.views.messages import message

# Strongest first, by their authors' GSM8K and HumanEval scores. On a CPU a 7B model would take
# minutes an answer, however much memory there is.
_OFFERS = {"cpu": ("qwen3-bd3lm",), "gpu": ("dream", "qwen3-bd3lm")}
WHOLE_CANVAS_OFFER = "roberta"


def _runs_in(entry: CatalogueEntry, placement: Placement) -> Placement:
    return families()[entry.family].runs_in(placement)


def describe_models(host: Host, precision: str) -> dict[str, Any]:
    placement = host.placement(precision)
    in_use = [find_entry(model.identity.name) for model in (host.model, host.editor) if model]
    rows = [
        {
            "name": entry.name,
            "title": entry.title,
            "hub_id": entry.hub_id,
            "about": entry.about,
            "licence": entry.licence,
            "baseline": entry.baseline,
            "parameters": entry.size.parameters,
            "download_gb": entry.download_gb,
            "downloaded": is_on_disk(entry.hub_id),
            "needs_gb": needed_bytes(entry.size, _runs_in(entry, placement)) / 1e9,
            "fits": fits(entry.size, _runs_in(entry, placement)),
            "in_use": entry in in_use,
        }
        for entry in CATALOGUE.values()
    ]
    identity, room = host.model.identity, room_for_a_model(placement.device)
    editing = f" The Edit tab uses {host.editor.identity.name}." if host.editor else ""
    summary = (
        f"In use: {identity.name}, in {identity.precision}.{editing} This machine "
        f"({device_name(placement.device)}) has {room / 1e9:.1f} GB of memory for a model."
    )
    return {"summary": summary, "rows": rows, "restricted": host.restricted}


def stronger_model(host: Host) -> dict[str, Any]:
    """An offer, while the built-in model runs."""
    placement = host.placement("auto")
    names = _OFFERS["cpu" if placement.device.type == "cpu" else "gpu"]
    best = next((name for name in names if fits(CATALOGUE[name].size, placement)), None)
    if best is None or host.model.identity.name != BUILTIN:
        return {}
    found = offer(host, best, "A stronger diffusion model fits this machine.")
    return found if "name" in found else {}


def offer(host: Host, name: str, reason: str) -> dict[str, Any]:
    entry = CATALOGUE[name]
    if is_on_disk(entry.hub_id):
        return {"reason": reason, "name": name, "label": f"Use {entry.title}"}
    label = f"Download and use {entry.title} ({entry.download_gb:g} GB)"
    return {"reason": reason} | ({} if host.restricted else {"name": name, "label": label})


_SMALL_MODEL = "The built-in model is small (SmolLM2, 360 million parameters), and often wrong."


def footnote(host: Host) -> str:
    model, pass_times, identity = host.model, host.pass_times, host.model.identity
    about = _SMALL_MODEL if identity.name == BUILTIN else f"Model: {identity.name}."
    if not model.defaults.verifies:
        cost = f"A pass takes about {1000 * pass_times.wide_pass:.0f} ms on this machine"
    else:
        cost = (
            f"Showing {WIDE_LOOKAHEAD} guesses at once takes {1000 * pass_times.wide_pass:.0f} ms "
            f"a pass on this machine, against {1000 * pass_times.narrow_pass:.0f} ms with "
            f"Look-ahead at {model.defaults.lookahead}"
        )
    return message(plain=f"{about} {cost} (timed when it loaded).")
