"""Files that visitors upload."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from engine import PlaygroundError

Content = TypeVar("Content")


def read_upload(read: Callable[[Path], Content], path: Path) -> Content:
    """Errors call the file by its own name, not by where Gradio put it."""
    try:
        return read(path)
    except PlaygroundError as error:
        raise PlaygroundError(str(error).replace(str(path), path.name)) from error
