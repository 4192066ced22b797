"""Reading text, and writing files so that a kill never leaves half of one."""

import codecs
import csv
import io
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from engine.core.errors import PlaygroundError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the assets inside the `engine` package; a checkout has them beside it.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"

MOST_BYTES = 256 * 10**6  # of any file that is read as text


def cache_folder() -> Path:
    """Where files go that can be made again. MERCURY_CACHE overrides it."""
    chosen = os.environ.get("MERCURY_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("mercury-playground", False)


def data_folder() -> Path:
    """Where the user's own files go. MERCURY_DATA overrides it."""
    chosen = os.environ.get("MERCURY_DATA")
    return Path(chosen) if chosen else platformdirs.user_data_path("mercury-playground", False)


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """The file's text with plain newlines: UTF-8, or UTF-16 that has its byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise PlaygroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > most_bytes:
        raise PlaygroundError(f"{path} is over {most_bytes // 10**6} MB. Split it in parts.")
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode("utf-16" if is_utf_16 else "utf-8-sig")):
            return text.replace("\r\n", "\n").replace("\r", "\n")
    raise PlaygroundError(
        f"{path} is not UTF-8 text, so its letters cannot be told for certain. Save it as UTF-8: "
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
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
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


def check_writable(path: Path) -> None:
    """Finds a bad destination before the work that would be lost with it."""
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
