"""Remembers the model that was last chosen on the page."""

from dataclasses import dataclass
from pathlib import Path

from engine.core.documents import decode_fields, encode_document, read_fields
from engine.core.files import data_folder, write_atomically

FORMAT = "mercury-playground-choice"
VERSION = 1


@dataclass(frozen=True)
class Choice:
    """A model as the user named it."""

    model: str
    family: str | None = None
    precision: str = "auto"


def _path() -> Path:
    return data_folder() / "choice.json"


def remember(choice: Choice) -> None:
    """Saves the choice for the next start."""
    write_atomically(_path(), encode_document(choice, FORMAT, VERSION))


def recall() -> Choice | None:
    """The last choice, if there is one."""
    if not _path().exists():
        return None
    return decode_fields(Choice, read_fields(_path(), {FORMAT: VERSION}), _path())
