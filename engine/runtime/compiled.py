"""Imports a module of numba kernels, so that what it compiles is kept in our cache folder."""

import hashlib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

from engine.core.files import cache_folder

_lock = Lock()  # numba has one setting for the whole process


def import_kernels(module: str, sources: Iterable[Path], variant: str = "") -> Any:
    """Imports a module of kernels, compiling it if it is not in the cache folder.

    numba notices changes to the module's own file only, so the folder is named for `sources`.
    """
    config: Any = import_module("numba").config
    with _lock:
        chosen = config.CACHE_DIR
        root = Path(chosen) if chosen else cache_folder() / "kernels"
        config.CACHE_DIR = str(root / f"{digest_of(sources)}{variant}")
        try:
            return import_module(module)
        finally:
            config.CACHE_DIR = chosen


def digest_of(sources: Iterable[Path]) -> str:
    """A short name that changes whenever one of these files does."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:16]
