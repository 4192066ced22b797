"""The user's own tours, kept in their data folder, and the routes that edit and play them."""

import re
import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from engine import PlaygroundError
from engine.core.files import data_folder, write_atomically
from engine.measure.saved import encode_tour, open_saved_or_tour
from engine.measure.tour import Scene, Tour
from mercury_ui.export.html import export_tour
from mercury_ui.server import library
from mercury_ui.views.tour import describe_tour, stock_tour

TOURS_ROUTE = "/tours"
STOCK = "stock"  # the id of the tour that we ship

_editing = Lock()


class TourEdit(BaseModel):
    """One change. Adding to a tour that is not there starts a new one."""

    action: Literal["new", "add", "write", "move", "remove", "delete"]
    tour: str = ""
    scene: int | None = None  # None: the tour itself
    saved: str = ""  # the id of what to add; without one, `scene` counts among the stock scenes
    to: int = 0
    title: Annotated[str, Field(max_length=200)] | None = None
    text: Annotated[str, Field(max_length=20_000)] | None = None  # a caption, or the conclusion


def _path(tour_id: str) -> Path:
    is_ours = re.fullmatch(r"[0-9a-f]{16}", tour_id)
    return data_folder() / "tours" / f"{tour_id if is_ours else 'none'}.json"


def fetch_tour(tour_id: str) -> Tour:
    """Opens one by its id."""
    if tour_id == STOCK:
        return stock_tour()
    path = _path(tour_id)
    if not (path.exists() and isinstance(tour := open_saved_or_tour(path), Tour)):
        raise PlaygroundError("That tour has been deleted. Choose another.")
    return tour


def keep_tour(tour: Tour, tour_id: str = "") -> str:
    """Saves it, and returns its id."""
    tour_id = tour_id or secrets.token_hex(8)
    write_atomically(_path(tour_id), encode_tour(tour))
    return tour_id


def edit_tour(edit: TourEdit) -> str:
    """Makes the change, and returns the id of the tour."""
    is_new = edit.action == "new" or (edit.action == "add" and not _path(edit.tour).exists())
    if edit.action == "delete":
        _path(edit.tour).unlink(missing_ok=True)
        return ""
    tour = Tour("My tour") if is_new else fetch_tour(_path(edit.tour).stem)
    among = stock_tour().scenes if edit.action == "add" else tour.scenes
    if edit.scene is not None and edit.scene not in range(len(among)):
        raise PlaygroundError("That scene is no longer there.")
    scene = None if edit.scene is None else among[edit.scene]
    if edit.action == "add":
        own = (
            replace(scene)
            if scene
            else Scene.of(library.fetch(edit.saved), library.title(edit.saved))
        )
        tour.scenes.append(own)
    elif edit.action == "write":
        written = {"title": edit.title, "caption" if scene else "conclusion": edit.text}
        vars(scene or tour).update({n: text for n, text in written.items() if text is not None})
    elif scene and edit.scene is not None:
        del tour.scenes[edit.scene]
        tour.scenes[edit.to : edit.to] = [scene] * (edit.action == "move")
    return keep_tour(tour, "" if is_new else edit.tour)


def _listing() -> dict[str, Any]:
    tours: list[dict[str, Any]] = []
    for path in sorted((data_folder() / "tours").glob("*.json")):
        with suppress(PlaygroundError):  # a file that cannot be opened is left alone
            tour = fetch_tour(path.stem)
            scenes = [{"title": own.title, "caption": own.caption} for own in tour.scenes]
            tours.append(vars(tour) | {"id": path.stem, "scenes": scenes})
    tours.sort(key=lambda own: own["title"])
    return {"tours": tours, "stock": [scene.title for scene in stock_tour().scenes]}


def tour_routes() -> APIRouter:
    """A mistake is answered as a `problem`, for the page to show."""
    router = APIRouter(prefix=TOURS_ROUTE)
    router.get("")(_listing)

    @router.post("")
    def edit(change: TourEdit) -> dict[str, Any]:
        try:
            with _editing:
                return {"id": edit_tour(change)} | _listing()
        except PlaygroundError as error:
            return {"problem": str(error)} | _listing()

    @router.get("/{name}")
    def one(name: str) -> Any:
        tour_id, _, ending = name.partition(".")
        try:
            tour = fetch_tour(tour_id)
        except PlaygroundError as error:
            return Response(str(error), 404, media_type="text/plain")
        if not ending:
            return describe_tour(tour)
        data, ending = (
            (encode_tour(tour), "json") if ending == "json" else (export_tour(tour), "html")
        )
        headers = {"Content-Disposition": f'attachment; filename="mercury-tour.{ending}"'}
        return Response(data, headers=headers, media_type="application/octet-stream")

    return router
