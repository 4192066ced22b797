"""One turn of a conversation."""

from dataclasses import dataclass

from engine.core.errors import PlaygroundError

ROLES = ("system", "user", "assistant")


@dataclass(frozen=True, slots=True)
class Message:
    """Who said it, and what."""

    role: str
    content: str

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise PlaygroundError(f"Unknown role {self.role!r}. Choose {', '.join(ROLES)}.")
        try:
            self.content.encode()
        except (UnicodeEncodeError, AttributeError) as error:
            raise PlaygroundError(
                f"The {self.role} message is not valid Unicode text. Type or paste it again."
            ) from error
