"""The Library's list of saved runs, races and sweeps, and files from elsewhere."""

from engine.core.settings import PRECISIONS
from engine.measure.saved import open_saved_or_tour
from engine.measure.sweep.plan import Sweep
from engine.measure.tour import Tour
from engine.models.catalogue import FAMILY_NAMES
from mercury_ui.page.channel import PageRequest, read_upload
from mercury_ui.server import library
from mercury_ui.server.tours import keep_tour, require_playable
from mercury_ui.views.messages import Update, render


def _show_list(request: PageRequest) -> Update:
    """Makes any change that was asked for, and then lists what is saved."""
    if deleted := request.text("delete"):
        library.delete(deleted)
    if renamed := request.text("rename"):
        library.rename(renamed, request.text("title"))
    search = request.text("search")
    entries, older = library.recent(request.data["pages"] * library.LISTED, search)
    return {"list": render("saved", entries=entries, older=older, search=search)}


def _open_file(request: PageRequest) -> Update:
    opened = read_upload(open_saved_or_tour, request.text("path"))
    if isinstance(opened, Tour):
        require_playable(opened)
        return {"tour": keep_tour(opened)}
    return {
        "id": library.downloads(opened)["id"],
        "kind": "Sweep" if isinstance(opened, Sweep) else "",
    }


QUERIES = {
    "page": lambda _: {"html": render("library", precisions=PRECISIONS, families=FAMILY_NAMES)},
    "list": _show_list,
    "open_file": _open_file,
}
