"""Reading text, and writing files so that a kill never leaves half of one."""

import codecs
import csv
import io
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs
import psutil

from engine.core.errors import PlaygroundError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the assets inside the `engine` package; a checkout has them beside it.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"

MOST_BYTES = 256 * 10**6  # of any file that is read as text


# How each kind of file that the commands write begins.
_OURS = re.compile(
    rb'\{\s*"format": ?"mercury-playground-'
    rb"|<!doctype html>.{0,400}<title>Mercury Playground</title>"
    rb"|GIF8.a\x60\x04\x76\x02"  # 1120 by 630
    rb"|\xef\xbb\xbfprompt,sampler,creativity,steps,",
    re.DOTALL,
)


def cache_folder() -> Path:
    """Where files go that can be made again. MERCURY_CACHE overrides it."""
    chosen = os.environ.get("MERCURY_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("mercury-playground", False)


def data_folder() -> Path:
    """Where the user's own files go. MERCURY_DATA overrides it."""
    chosen = os.environ.get("MERCURY_DATA")
    return Path(chosen) if chosen else platformdirs.user_data_path("mercury-playground", False)


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """The file's text with plain newlines."""
    text = decode_text(read_bytes(path, most_bytes), str(path))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, most_bytes: int = MOST_BYTES) -> bytes:
    """The file's bytes. It reads no further than it must to refuse a larger one."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise PlaygroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > most_bytes:
        raise PlaygroundError(f"{path} is over {most_bytes // 10**6} MB. Split it in parts.")
    return data


def decode_text(data: bytes, name: str) -> str:
    """Reads UTF-8, or UTF-16 that has its byte-order mark. `name` says where it came from."""
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode("utf-16" if is_utf_16 else "utf-8-sig")):
            return text
    raise PlaygroundError(
        f"{name} is not UTF-8 text, so its letters cannot be told for certain. Save it as UTF-8: "
        "in Excel that is “CSV UTF-8”, and in an editor it is under Save As, Encoding."
    )


def whole_lines(path: Path) -> list[bytes]:
    """The lines of an append-only file, which is made if need be. A torn last line is cut off."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            data = file.read()
            end = data.rfind(b"\n") + 1
            file.truncate(end)
    except OSError as error:
        raise PlaygroundError(
            f"Cannot write {path}: {error.strerror}. Set MERCURY_CACHE to a writable folder."
        ) from error
    return data[:end].splitlines()


def write_atomically(path: Path, data: bytes) -> None:
    """Replaces the file whole, or not at all. Its folder is made if need be."""
    with atomic_file(path) as file:
        file.write(data)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` once it is whole."""
    partial = path.parent / f".{uuid.uuid4().hex}-{os.getpid()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise PlaygroundError(
            f"Cannot write {path}: {error.strerror}. Choose another path, or free some space."
        ) from error


def _remove_abandoned(folder: Path) -> None:
    """Removes what a killed process had half written. A day tells, where the name does not."""
    for partial in folder.glob(".*.partial"):
        if named := re.fullmatch(r"\.[0-9a-f]{32}(?:-(\d{1,9}))?\.partial", partial.name):
            with suppress(OSError):
                is_old = time.time() - partial.stat().st_mtime > 24 * 3600
                if is_old or (named[1] and not psutil.pid_exists(int(named[1]))):
                    partial.unlink()


def append(path: Path, data: bytes) -> None:
    """Adds to a file in the cache folder."""
    try:
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise PlaygroundError(
            f"Cannot write {path}: {error.strerror}. Free some space, or set MERCURY_CACHE."
        ) from error


def check_writable(path: Path) -> None:
    """Finds a bad destination before the work that would be lost with it.

    A file that we did not write is one: it is never replaced.
    """
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            if (start := file.read(16384)) and not _OURS.match(start):
                raise PlaygroundError(
                    f"{path} exists, and Mercury Playground did not write it. Choose another "
                    "name, or remove it first."
                )
    if path.is_dir():
        raise PlaygroundError(f"Cannot write {path}: it is a folder. Give a file name.")
    nearest = next(folder for folder in path.resolve().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PlaygroundError(
            f"Cannot write {path}: {nearest} is not a writable folder. Choose another path."
        )


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """A table for a spreadsheet. An apostrophe keeps text from being read as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        (
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
            else cell
            for cell in row
        )
        for row in rows
    )
    return text.getvalue().encode("utf-8-sig")  # the mark tells Excel that it is UTF-8
