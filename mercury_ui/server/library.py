"""The runs, races and sweeps that the page has made, kept in the user's data folder."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from engine import PlaygroundError, Run
from engine.core.documents import encode_document, read_fields
from engine.core.files import cache_folder, data_folder, write_atomically
from engine.core.insights import Insights
from engine.core.words import counted
from engine.measure.race.result import Race
from engine.measure.saved import Saved, encode_saved, open_saved
from engine.measure.side_by_side import SideBySide
from engine.measure.sweep.plan import Sweep
from mercury_ui.views.run import view_of

ROUTE = "/saved"
LISTED = 50
TITLE_FORMAT = "mercury-playground-title"
_ENDINGS: dict[type, tuple[str, ...]] = {Race: ("gif",), Sweep: ("csv",), SideBySide: ()}
_MOST_UNSAVED = 32
_unsaved: dict[str, Saved] = {}  # what could not be written, so that it can still be worked on


@dataclass(frozen=True)
class SavedEntry:
    """One line in the list."""

    id: str
    kind: str
    title: str
    preview: str  # of the answer
    detail: str
    time: float  # seconds since 1970
    searched: str  # its kind, prompts and answers, in lower case


@dataclass(frozen=True)
class _Title:
    title: str


def _path(saved_id: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{20}", str(saved_id)):
        raise PlaygroundError("There is no such saved run. Choose one from the list.")
    return data_folder() / "saved" / f"{saved_id}.json"


def id_of(saved: Saved) -> str:
    """It comes from the content, so keeping something twice makes one file."""
    return hashlib.sha256(encode_saved(_without_insights(saved))).hexdigest()[:20]


def _without_insights(saved: Saved) -> Saved:
    """Those are measured later, and go into the same file."""
    if isinstance(saved, SideBySide):
        return replace(saved, runs=[replace(run, insights=Insights()) for run in saved.runs])
    return replace(saved, insights=Insights()) if isinstance(saved, Run) else saved


def keep(saved: Saved, only_if_kept: bool = False) -> str:
    """Saves it, and returns its id. A file is replaced only by one that holds more."""
    path, data = _path(id_of(saved)), encode_saved(saved)
    if path.stat().st_size < len(data) if path.exists() else not only_if_kept:
        write_atomically(path, data)
        _index(saved, path, path.stat().st_mtime)
    return path.stem


def downloads(saved: Saved) -> dict[str, Any]:
    """Keeps it, and gives the Export menu its links. If it could not be written, it says so."""
    try:
        saved_id, problem = keep(saved), None
    except PlaygroundError as error:
        saved_id, problem = id_of(saved), f"It could not be saved. {error}"
        _unsaved[saved_id] = saved
        for oldest in list(_unsaved)[:-_MOST_UNSAVED]:
            del _unsaved[oldest]
    pictures = ("gif", "svg", "png") if isinstance(saved, Run) else _ENDINGS[type(saved)]
    links = {ending: f"{ROUTE}/{saved_id}.{ending}" for ending in ("html", *pictures, "json")}
    return {"id": saved_id, "downloads": links, "unsaved": problem}


def fetch(saved_id: str) -> Saved:
    """Opens one by its id."""
    if (path := _path(saved_id)).exists():
        return _opened(path, path.stat().st_size)
    if saved_id not in _unsaved:
        raise PlaygroundError("That saved run has been deleted. Choose another.")
    return _unsaved[saved_id]


@lru_cache(maxsize=32)
def _opened(path: Path, size: int) -> Saved:
    """A conversation reads all its turns at each message. A file only ever grows."""
    return open_saved(path)


def delete(saved_id: str) -> None:
    """Removes its file for good."""
    _path(saved_id).unlink(missing_ok=True)
    _title_path(saved_id).unlink(missing_ok=True)
    _index_path(saved_id).unlink(missing_ok=True)


def _title_path(saved_id: str) -> Path:
    return _path(saved_id).with_suffix(".title")


def rename(saved_id: str, title: str) -> None:
    """Gives it a title. With an empty one, it goes by its prompt again."""
    document = encode_document(_Title(title.strip()[:120]), TITLE_FORMAT, 1)
    write_atomically(_title_path(saved_id), document)


def title(saved_id: str) -> str:
    """The user's title for it, or else its prompt."""
    path = _path(saved_id)
    entry = _entry(path, path.stat().st_mtime) if path.exists() else None
    return _titled(entry).title if entry else ""


def _titled(entry: SavedEntry) -> SavedEntry:
    with suppress(PlaygroundError):  # most have none
        chosen = read_fields(_title_path(entry.id), {TITLE_FORMAT: 1}).get("title")
        return replace(entry, title=str(chosen or entry.title))
    return entry


def recent(count: int = LISTED, search: str = "") -> tuple[list[SavedEntry], int]:
    """The newest `count` that hold all the words of `search`, and how many are older.

    A file that cannot be opened is left alone.
    """
    files = [(path.stat().st_mtime, path) for path in (data_folder() / "saved").glob("*.json")]
    words = search.casefold().split()
    opened = (_entry(path, time) for time, path in sorted(files, reverse=True))
    entries = [_titled(entry) for entry in islice(opened, None if words else count) if entry]
    found = [e for e in entries if all(word in e.searched + e.title.casefold() for word in words)]
    return found[:count], max(len(found if words else files) - count, 0)


@lru_cache(maxsize=100 * LISTED)
def _entry(path: Path, time: float) -> SavedEntry | None:
    """Opening a run checks all its frames, which is too slow for a search of thousands."""
    with suppress(OSError, ValueError, TypeError):
        if (entry := SavedEntry(**json.loads(_index_path(path.stem).read_bytes()))).time == time:
            return entry
    try:
        return _index(open_saved(path), path, time)
    except PlaygroundError:
        return None


def _index_path(saved_id: str) -> Path:
    return cache_folder() / "saved-index" / f"{saved_id}.json"


def _index(saved: Saved, path: Path, time: float) -> SavedEntry:
    """Makes the file's line in the list, and keeps that in the cache if it can."""
    entry = _new_entry(saved, path, time)
    with suppress(PlaygroundError):
        write_atomically(_index_path(path.stem), json.dumps(asdict(entry)).encode())
    return entry


def _new_entry(saved: Saved, path: Path, time: float) -> SavedEntry:
    if isinstance(saved, Sweep):
        kind, prompt = "Sweep", "; ".join(task.prompt for task in saved.plan.tasks)
        answers = [trial.text for trial in saved.trials]
        detail = counted(len(answers), "answer")
    else:
        if isinstance(saved, Run):
            kind, runs, detail = "Run", [saved], f"from the server {saved.model.name}"
            if saved.has_passes:
                steps = saved.settings.steps_per_block
                detail = f"{counted(steps, 'step')}, {saved.tokens_per_pass:.2f} tokens a pass"
        elif isinstance(saved, Race):
            kind, runs = "Race", saved.lanes
            detail = f"{saved.speedup:.2f}× the baseline" if saved.speedup else "finished"
            detail = detail if saved.finished else "stopped"
        else:
            kind, runs = "Side by side", [saved.careful, *saved.runs]
            detail = ", ".join(map(saved.label, saved.runs))
        prompt, answers = view_of(runs[0]).title or runs[0].text, [run.text for run in runs]
    searched = " ".join([kind, detail, prompt, *dict.fromkeys(answers), ""]).casefold()
    preview = answers[0][:160] if answers else ""
    return SavedEntry(path.stem, kind, prompt[:120], preview, detail, time, searched)
