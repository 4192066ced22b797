"""Downloads from the model hub, in a way that can be stopped.

The hub's own transports cannot be interrupted from another thread. So a download that reports
its progress runs in a child process, which is this module run as a script, and Stop kills it.
"""

import json
import os
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import (
    GatedRepoError,
    HFValidationError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.file_download import repo_folder_name
from tqdm import tqdm

from engine.core.errors import PlaygroundError, first_line
from engine.models.catalogue import PINNED_REVISIONS

_REPORT_SECONDS = 0.25
_LEAST_BYTES_SHOWN = 10**7  # until the weights begin, the hub counts only the small files
_one_for_each_model: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def _revisions_of(name: str) -> list[str | None]:
    """Lists the revisions to try. The last is None, the main branch, which any mirror has."""
    return [*filter(None, [PINNED_REVISIONS.get(name)]), None]


def cached_folders(name: str, patterns: list[str]) -> Iterator[Path]:
    """The folders in which the hub's cache holds a revision of the model, without the network."""
    for revision in _revisions_of(name):
        options: dict[str, Any] = {"allow_patterns": patterns, "revision": revision}
        try:
            yield Path(snapshot_download(name, local_files_only=True, **options))
        except HFValidationError as error:
            raise PlaygroundError(
                f"{name!r} is neither a folder nor a hub id. Give a model folder or owner/name."
            ) from error
        except OSError:
            continue


def download(name: str, patterns: list[str], report: Callable[[str, float], None] | None) -> Path:
    """Fetches the files that match. If `report` raises, the transfer ends and leaves nothing."""
    if report is None:
        with _one_for_each_model[name], _without_litter(name):
            return _fetch(name, patterns)
    lock = _one_for_each_model[name]
    while not lock.acquire(timeout=_REPORT_SECONDS):
        report(f"Waiting for another download of {name}", 0.0)
    try:
        with _without_litter(name):
            return _fetch_in_a_child(name, patterns, report)
    finally:
        lock.release()


@contextmanager
def _without_litter(name: str) -> Iterator[None]:
    """The hub never resumes or removes its unfinished files, so this removes the new ones."""
    folder = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
    before = set(folder.rglob("*.incomplete"))
    try:
        yield
    except BaseException:
        for path in set(folder.rglob("*.incomplete")) - before:
            path.unlink(missing_ok=True)
        raise


def _fetch(name: str, patterns: list[str], bars: Any = None) -> Path:
    """A stale token is refused even for a public model, so a refusal is tried again without it."""
    errors: list[Exception] = []
    for revision in _revisions_of(name):
        for token in (None, False):
            options: dict[str, Any] = {"revision": revision, "token": token, "tqdm_class": bars}
            try:
                return Path(snapshot_download(name, allow_patterns=patterns, **options))
            except Exception as error:  # the hub's HTTP clients share no base class
                errors.append(error)
                if _status_of(error) != 401:
                    break
        if not (isinstance(errors[-1], RevisionNotFoundError) or _status_of(errors[-1])):
            break
    raise _explained(name, errors[-1]) from errors[-1]


def _status_of(error: BaseException | None) -> int | None:
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or _status_of(error.__cause__)


def _explained(name: str, error: Exception) -> PlaygroundError:
    if isinstance(error, GatedRepoError):
        return PlaygroundError(
            f"{name} is gated. Accept its terms on huggingface.co, then run `hf auth login`."
        )
    if isinstance(error, RepositoryNotFoundError):
        return PlaygroundError(
            f"There is no folder or public model named {name}. Check the spelling."
        )
    return PlaygroundError(
        f"Could not download {name} ({first_line(error)}). Check the network, the spelling "
        "and free disk space, then try again; finished files are kept."
    )


def _fetch_in_a_child(name: str, patterns: list[str], report: Callable[[str, float], None]) -> Path:
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, name, *patterns],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
    ) as child:
        try:
            for news in map(json.loads, child.stdout or ()):
                if "error" in news:
                    raise PlaygroundError(news["error"])
                if "folder" in news:
                    return Path(news["folder"])
                done, total = news["bytes"]
                if total < _LEAST_BYTES_SHOWN:
                    report(f"Downloading {name}", 0.0)
                else:
                    sizes = f"{done / 1e9:.2f} of {total / 1e9:.2f} GB"
                    report(f"Downloading {name}: {sizes}", min(done / total, 1.0))
        finally:
            child.kill()
    raise PlaygroundError(f"The download of {name} ended unexpectedly. Try again.")


def _serve_a_parent(name: str, patterns: list[str]) -> None:
    """Prints a JSON line of progress at every beat, even a stalled one, and then the outcome."""
    bars: list[tqdm] = []
    outcome: dict[str, str] = {}

    class SilentBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": False, "leave": False})
            bars.append(self)

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            pass

    def fetch() -> None:
        try:
            outcome["folder"] = str(_fetch(name, patterns, SilentBar))
        except PlaygroundError as error:
            outcome["error"] = str(error)

    (transfer := threading.Thread(target=fetch, daemon=True)).start()
    try:
        with _without_litter(name):  # for when the parent has gone, or Ctrl-C reaches both
            while transfer.is_alive():
                sizes = [(bar.total or 0, bar.n) for bar in list(bars) if bar.unit == "B"]
                total, done = max(sizes, default=(0, 0))
                print(json.dumps({"bytes": [done, total]}), flush=True)
                transfer.join(_REPORT_SECONDS)
            print(json.dumps(outcome), flush=True)
    finally:
        os._exit(0)  # the hub's threads would otherwise finish their files first


if __name__ == "__main__":
    _serve_a_parent(sys.argv[1], sys.argv[2:])
