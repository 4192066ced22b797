"""Which model answers: the choice beside the stage, the Library's catalogue, and other servers."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from anyio import to_thread

from engine import PlaygroundError
from engine.actions.loading import is_downloaded
from engine.core.identity import CatalogueEntry
from engine.models.catalogue import CATALOGUE, find_entry
from engine.models.families import families
from engine.models.hub import is_folder
from engine.models.remote import parse_endpoint
from engine.runtime.device import device_name
from engine.runtime.memory import needed_bytes
from engine.runtime.residence import fits, room_for_a_model
from engine.uses import PAGE_MODES, USE_OF_MODE
from engine.uses.chat import CHAT
from engine.uses.use import Use
from mercury_ui.page.channel import PageRequest, Updates
from mercury_ui.server.access import is_from_this_machine
from mercury_ui.server.choice import Choice
from mercury_ui.server.host import Host
from mercury_ui.views.messages import Update, render


async def switch(request: PageRequest) -> Updates:
    """Downloads and loads a model, which takes over its use. If that fails, the old one stays."""
    host, name = request.host, request.text("model").strip().strip('"')
    if not name:
        raise PlaygroundError("No model is named. Type a hub id or a folder.")
    if is_folder(name) and not host.restricted:  # it is remembered, wherever the app starts
        name = str(Path(name).expanduser().resolve())
    choice = Choice(name, request.text("family") or None, request.text("precision") or "auto")
    request.progress = f"Checking {name}", 0.0
    try:
        model = await request.on_own_thread(partial(host.fetch, choice))
        async for *_, (text, share) in request.batches(partial(host.switch, model, choice)):
            request.progress = f"Loading {name}. {text}", share
        if model not in host.models.values():
            raise PlaygroundError("It was stopped.")
    except PlaygroundError as error:
        raise PlaygroundError(f"{name} did not load, so nothing has changed. {error}") from error
    modes = ", ".join(mode.label for mode in model.use.modes.values())
    server = {"server": ""} if model.use.chats else {}
    yield server | {"switched": True, "notice": {"info": f"{name} now runs {modes}."}}


async def connect(request: PageRequest) -> Update:
    """Adds a server for as long as the app runs. Its key is kept in memory, and nowhere else."""
    if not is_from_this_machine(request.http):
        raise PlaygroundError(
            "Only someone at the machine that runs this app can connect a server."
        )
    url, model = request.text("url").strip(), request.text("model").strip()
    if not re.fullmatch(r"https?://[^,\s]+", url):
        raise PlaygroundError("The address must be a URL, such as http://127.0.0.1:11434/v1.")
    endpoint = parse_endpoint(f"server={url},{model}".rstrip(","))
    name = re.sub(r"\W+", "-", url.split("/")[2], flags=re.ASCII).replace("127-0-0-1", "localhost")
    endpoint = replace(endpoint, name=name, key=request.text("key").strip())
    await to_thread.run_sync(request.host.connect, endpoint)
    return {"server": name, "switched": True}


def describe_entry(host: Host, entry: CatalogueEntry, precision: str = "auto") -> dict[str, Any]:
    """A model of the catalogue, with how it stands on this machine."""
    placement = families()[entry.family].runs_in(host.placement(precision))
    is_here, has_room = is_downloaded(entry.name), fits(entry.size, placement)
    is_in_use = any(find_entry(model.identity.name) is entry for model in host.models.values())
    return vars(entry) | {
        "downloaded": is_here,
        "needs_gb": needed_bytes(entry.size, placement) / 1e9,
        "fits": has_room,
        "in_use": is_in_use,
        "can_load": is_in_use or (has_room and (is_here or not host.restricted)),
    }


def _show_catalogue(request: PageRequest) -> Update:
    host, precision = request.host, request.text("precision") or "auto"
    device = host.placement(precision).device
    catalogue = render(
        "catalogue",
        entries=[describe_entry(host, entry, precision) for entry in CATALOGUE.values()],
        loaded=[model.identity for model in host.models.values()],
        device=device_name(device),
        room_gb=room_for_a_model(device) / 1e9,
    )
    return {"catalogue": catalogue}


def _show_choice(request: PageRequest) -> Update:
    """The choice of model that stands over the stage."""
    host, use, server = request.host, USE_OF_MODE[request.text("mode")], request.text("server")
    name = host.serving(use).model_name
    choice = render(
        "model-choice",
        name=name,
        entry=find_entry(name),
        sizes=[describe_entry(host, entry) for entry in use.models] if use.chats else [],
        about=_about(host, use),
        server=server,
        about_server=host.about_server(server),
        servers=list(host.endpoints),
        served_modes=", ".join(PAGE_MODES[mode].label for mode in CHAT.modes),
        can_connect=is_from_this_machine(request.http),
    )
    return {"model": choice}


def _about(host: Host, use: Use) -> str:
    """What a model is, and once it has loaded, what its passes cost on this machine."""
    use, times = host.serving(use), host.pass_times.get(use)
    entry = CATALOGUE.get(use.model_name)
    about = (entry and entry.method) or f"Model: {use.model_name}."
    if not times:
        return about
    cost = f"A pass takes about {1000 * times.wide_pass:.0f} ms on this machine"
    if use.limits.defaults.verifies:
        cost = (
            f"On this machine a pass takes {1000 * times.narrow_pass:.0f} ms, against "
            f"{1000 * times.baseline_pass:.0f} ms left to right and {1000 * times.wide_pass:.0f} "
            "ms in the wide view"
        )
    return f"{about} {cost} (timed when it loaded)."


ACTIONS = {"switch": switch}
QUERIES = {"catalogue": _show_catalogue, "choice": _show_choice, "connect": connect}
