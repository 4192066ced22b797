"""What the user is told: errors that they can mend, and notices."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

# The engine never prints. It logs here, and each front end adds a handler. A warning is for every
# user; an info, such as the start of a download, is for those who see no progress bar.
notices = logging.getLogger("engine.notices")
notices.setLevel(logging.INFO)

_OUT_OF_MEMORY_PHRASES = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "bad_alloc",
    "paging file is too small",  # Windows
    "os error 1455",  # the same, in any language
)


_LONGEST_MESSAGE = 900


def shortened(message: str) -> str:
    """A message may quote what a user sent. Its start and its remedy are kept, not megabytes."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}…{message[-half:]}"


class PlaygroundError(Exception):
    """A problem that the user can mend. The message is one line: the cause, then the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(shortened(message))


class ContextError(PlaygroundError):
    """The text does not fit the model's context."""


class OutOfMemoryError(PlaygroundError):
    """A device's memory ran out."""


class NotFiniteError(PlaygroundError):
    """A pass gave logits that are not numbers."""

    def __init__(self) -> None:
        super().__init__("The model's numbers overflowed. Use --precision float32.")


@contextmanager
def explain_out_of_memory(activity: str, remedy: str) -> Iterator[None]:
    """Torch reports exhausted CPU and MPS memory as a plain RuntimeError, so match on its words."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        words = str(error).lower()
        if isinstance(error, MemoryError) or any(p in words for p in _OUT_OF_MEMORY_PHRASES):
            raise OutOfMemoryError(f"Ran out of memory while {activity}. {remedy}") from error
        raise


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__
