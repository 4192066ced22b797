"""The user's own tours, kept in their data folder, and the routes that edit and play them."""

import re
import secrets
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import lru_cache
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
from mercury_ui.views.messages import render
from mercury_ui.views.tour import describe_tour, stock_tour

TOURS_ROUTE = "/tours"
STOCK = "stock"  # the id of the tour that we ship

_editing = Lock()
_written: dict[Path, tuple[int, Tour]] = {}  # each tour as it was last saved, and when
_removed: dict[tuple[str, str], tuple[int, Scene]] = {}  # by tour and scene, for undoing


class TypedWords(BaseModel):
    """What was typed in one box. With no scene, it is about the tour itself."""

    scene: str = ""
    field: Literal["title", "text"]  # the text is a caption, or the conclusion
    value: Annotated[str, Field(max_length=20_000)]


class TourEdit(BaseModel):
    """One change. Adding to a tour that is not there goes to the first one, or starts one."""

    action: Literal["show", "new", "add", "write", "move", "remove", "restore", "delete"]
    tour: str = ""
    scene: str = ""  # its id
    saved: str = ""  # the id of what to add; without one, `scene` is among the stock scenes
    measure: str | None = None  # how a sweep that is added was charted
    by_steps: bool | None = None
    by: int = 0  # places to move
    words: list[TypedWords] = []


def _path(tour_id: str) -> Path:
    is_ours = re.fullmatch(r"[0-9a-f]{16}", tour_id)
    return data_folder() / "tours" / f"{tour_id if is_ours else 'none'}.json"


@lru_cache(maxsize=32)
def _read(path: Path, changed_at: int) -> Any:
    return open_saved_or_tour(path)


def fetch_tour(tour_id: str) -> Tour:
    """Opens one by its id. A long tour is slow to read, so its file is read only once."""
    if tour_id == STOCK:
        return stock_tour()
    if (path := _path(tour_id)).exists():
        changed_at, tour = _written.get(path, (0, None))
        if changed_at != path.stat().st_mtime_ns:
            tour = _read(path, path.stat().st_mtime_ns)
        if isinstance(tour, Tour):
            return replace(tour, scenes=list(map(copy, tour.scenes)))
    raise PlaygroundError("That tour has been deleted. Choose another.")


def keep_tour(tour: Tour, tour_id: str = "") -> str:
    """Saves it, and returns its id."""
    path = _path(tour_id or secrets.token_hex(8))
    write_atomically(path, encode_tour(tour))
    _written[path] = path.stat().st_mtime_ns, tour
    return path.stem


def require_playable(tour: Tour) -> dict[str, Any]:
    """What plays the tour. A file may have the right shape, and still not add up to one."""
    try:
        return describe_tour(tour)
    except (LookupError, ValueError, ArithmeticError, TypeError, StopIteration) as error:
        raise PlaygroundError(
            "That tour is damaged, and cannot play. Use an intact copy."
        ) from error


def _all_tours() -> dict[str, Tour]:
    tours = {}
    for path in (data_folder() / "tours").glob("*.json"):
        with suppress(PlaygroundError):  # a file that cannot be opened is left alone
            tours[path.stem] = fetch_tour(path.stem)
    return dict(sorted(tours.items(), key=lambda pair: (pair[1].title, pair[0])))


def _scene(tour: Tour, scene_id: str) -> Scene:
    for scene in tour.scenes:
        if scene.id == scene_id:
            return scene
    raise PlaygroundError("That scene is no longer there.")


def edit_tour(edit: TourEdit) -> str:
    """Makes the change, and returns the id of the tour."""
    tour_id = edit.tour
    if edit.action in ("show", "add") and not _path(tour_id).exists():
        tour_id = next(iter(_all_tours()), "")
    if edit.action == "delete":
        _path(tour_id).unlink(missing_ok=True)
        return next(iter(_all_tours()), "")
    if edit.action == "show":
        return tour_id
    is_new = edit.action == "new" or (edit.action == "add" and not tour_id)
    tour = Tour("My tour") if is_new else fetch_tour(_path(tour_id).stem)
    if edit.action == "add":
        tour.scenes.append(replace(_added_scene(edit), id=secrets.token_hex(4)))
    elif edit.action == "restore" and (tour_id, edit.scene) in _removed:
        tour.scenes.insert(*_removed.pop((tour_id, edit.scene)))
    elif edit.action in ("move", "remove"):
        place = [scene.id for scene in tour.scenes].index(_scene(tour, edit.scene).id)
        if edit.action == "move":
            tour.scenes.insert(max(place + edit.by, 0), tour.scenes.pop(place))
        else:
            _removed[tour_id, edit.scene] = place, tour.scenes.pop(place)
    for typed in edit.words:
        removed = _removed.get((tour_id, typed.scene))  # by another tab, while this one typed
        owner = removed[1] if removed else _scene(tour, typed.scene) if typed.scene else tour
        text_field = "caption" if typed.scene else "conclusion"
        setattr(owner, "title" if typed.field == "title" else text_field, typed.value)
    return keep_tour(tour, "" if is_new else tour_id)


def _added_scene(edit: TourEdit) -> Scene:
    if not edit.saved:
        return _scene(stock_tour(), edit.scene)
    scene = Scene.of(library.fetch(edit.saved), library.title(edit.saved))
    return replace(scene, measure=edit.measure, by_steps=edit.by_steps)


def tour_routes() -> APIRouter:
    """A mistake is answered as a `problem`, for the page to show."""
    router = APIRouter(prefix=TOURS_ROUTE)

    @router.post("")
    def edit(change: TourEdit) -> dict[str, Any]:
        with _editing:
            try:
                tour_id, problem = edit_tour(change), None
            except PlaygroundError as error:
                tour_id, problem = change.tour, str(error)
            tours = _all_tours()
        tour, stock = tours.get(tour_id), stock_tour().scenes
        removed = change.scene if change.action == "remove" and not problem else None
        html = render("tour-editor", tours=tours, id=tour_id, stock=stock, removed=removed)
        return {"id": tour_id, "problem": problem, "html": html, "count": tour and len(tour.scenes)}

    @router.get("/{name}")
    def one(name: str) -> Any:
        tour_id, _, ending = name.partition(".")
        try:
            tour = fetch_tour(tour_id)
            described = {} if ending == "json" else require_playable(tour)
        except PlaygroundError as error:
            return Response(str(error), 404, media_type="text/plain")
        if not ending:
            return described
        data = encode_tour(tour) if ending == "json" else export_tour(tour)
        name = f"mercury-tour.{'json' if ending == 'json' else 'html'}"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(data, headers=headers, media_type="application/octet-stream")

    return router
