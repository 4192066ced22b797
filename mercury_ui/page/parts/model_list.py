"""What the page says about models: the catalogue, what fits this machine, and what runs now."""

from typing import Any

from engine.actions.loading import is_downloaded
from engine.core.identity import CatalogueEntry
from engine.models.catalogue import CATALOGUE, find_entry
from engine.models.families import families
from engine.runtime.device import Placement, device_name
from engine.runtime.memory import needed_bytes
from engine.runtime.residence import fits, room_for_a_model
from engine.uses.chat import BUILTIN, BUILTIN_LARGE, CHAT
from engine.uses.use import Use
from mercury_ui.server.host import Host
from mercury_ui.views.messages import message

# Ours comes first, since it has run on its real weights. The other needs less memory.
_OFFERS = (BUILTIN_LARGE, "qwen3-bd3lm")


def _runs_in(entry: CatalogueEntry, placement: Placement) -> Placement:
    return families()[entry.family].runs_in(placement)


def describe_models(host: Host, precision: str) -> dict[str, Any]:
    """What the list of models shows."""
    placement = host.placement(precision)
    in_use = [find_entry(model.identity.name) for model in host.models.values()]
    rows = [
        {
            "name": entry.name,
            "title": entry.title,
            "hub_id": entry.hub_id,
            "about": entry.about,
            "licence": entry.licence,
            "baseline": entry.baseline or "its own weights, left to right",
            "parameters": entry.size.parameters,
            "download_gb": entry.download_gb,
            "downloaded": is_downloaded(entry.name),
            "fixtures_only": entry.fixtures_only,
            "needs_gb": needed_bytes(entry.size, _runs_in(entry, placement)) / 1e9,
            "fits": fits(entry.size, _runs_in(entry, placement)),
            "in_use": entry in in_use,
        }
        for entry in CATALOGUE.values()
    ]
    room = room_for_a_model(placement.device)
    loaded = [f"{m.identity.name}, in {m.identity.precision}" for m in host.models.values()]
    summary = (
        f"In use: {'; '.join(loaded) or 'none yet'}. This machine "
        f"({device_name(placement.device)}) has {room / 1e9:.1f} GB of memory for a model."
    )
    return {"summary": summary, "rows": rows, "restricted": host.restricted}


def stronger_model(host: Host) -> dict[str, Any]:
    """An offer, while the built-in model runs."""
    placement = host.placement("auto")
    best = next((name for name in _OFFERS if fits(CATALOGUE[name].size, placement)), None)
    if best is None or host.traits(CHAT).name != BUILTIN:
        return {}
    if CATALOGUE[best].fixtures_only:
        reason = (
            "A stronger diffusion model fits this machine. It has run only on fixtures here, never "
            "on its real weights."
        )
    else:
        times = CATALOGUE[best].size.parameters / CATALOGUE[BUILTIN].size.parameters
        reason = (
            f"A model that is right more often fits this machine. It is {times:.0f} times the "
            f"size, so an answer takes up to {times:.0f} times as long."
        )
    found = _offer(host, best, reason)
    return found if "name" in found else {}


def _offer(host: Host, name: str, reason: str) -> dict[str, Any]:
    entry = CATALOGUE[name]
    if is_downloaded(name):
        return {"reason": reason, "name": name, "label": f"Use {entry.title}"}
    label = f"Download and use {entry.title} ({entry.download_gb:g} GB)"
    return {"reason": reason} | ({} if host.restricted else {"name": name, "label": label})


def footnote(host: Host, use: Use) -> str:
    """What a loaded model is, and what its passes cost on this machine."""
    traits, times = host.traits(use), host.pass_times[use]
    entry = CATALOGUE.get(traits.name)
    about = (entry and entry.method) or f"Model: {traits.name}."
    if not traits.defaults.verifies:
        cost = f"A pass takes about {1000 * times.wide_pass:.0f} ms on this machine"
    else:
        cost = (
            f"On this machine a pass takes {1000 * times.narrow_pass:.0f} ms, against "
            f"{1000 * times.baseline_pass:.0f} ms left to right and {1000 * times.wide_pass:.0f} "
            "ms in the wide view"
        )
    return message(plain=f"{about} {cost} (timed when it loaded).")
