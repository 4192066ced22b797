"""Reading text however it was saved, and writing files so that a kill never leaves half of one."""

import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import charset_normalizer
import platformdirs

from engine.core.errors import PlaygroundError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the assets inside the `engine` package; a checkout has them beside it.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"

# What editors and spreadsheets save in. A longer list would make short files ambiguous.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def cache_folder() -> Path:
    """Where files go that can be made again. MERCURY_CACHE overrides it."""
    chosen = os.environ.get("MERCURY_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("mercury-playground", False)


def data_folder() -> Path:
    """Where the user's own files go. MERCURY_DATA overrides it."""
    chosen = os.environ.get("MERCURY_DATA")
    return Path(chosen) if chosen else platformdirs.user_data_path("mercury-playground", False)


def read_text(path: Path) -> str:
    """The file's text with plain newlines: UTF-8, UTF-16, UTF-32 or Windows-1252."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PlaygroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    found = charset_normalizer.from_bytes(data, threshold=math.inf, cp_isolation=_ENCODINGS).best()
    if found is None or "\0" in (text := str(found)):
        raise PlaygroundError(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
