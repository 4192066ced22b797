"""How a sampler or a setting is declared, here or in a use's `settings.toml`."""

import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from engine.core.errors import PlaygroundError


@dataclass(frozen=True)
class Sampler:
    """A rule for which positions a pass settles."""

    help: str
    verifies: bool = False  # the base model accepts or rejects each draft
    has_random_order: bool = False  # so the seed matters even at creativity 0


SAMPLERS = {
    "verified": Sampler("keeps the drafts that the base model agrees with", verifies=True),
    "confidence": Sampler("fills the likeliest guesses first"),
    "margin": Sampler("fills the guesses that lead their runner-up most"),
    "entropy": Sampler("fills the positions with the least entropy first"),
    "random": Sampler("fills positions in a random order", has_random_order=True),
    "threshold": Sampler("fills every position that is sure enough"),
    "sedd": Sampler("fills each position by chance, as SEDD does", has_random_order=True),
}
VERIFYING_SAMPLERS = tuple(name for name, sampler in SAMPLERS.items() if sampler.verifies)
CLASSIC_SAMPLERS = tuple(name for name in SAMPLERS if name not in VERIFYING_SAMPLERS)


@dataclass(frozen=True)
class Setting:
    """What a setting may be, and how the front ends offer it."""

    kind: type
    label: str
    help: str
    least: int = 0
    most: float | None = None
    choices: tuple[str, ...] = ()
    may_be_none: bool = False
    slider_to: float | None = None  # where the page's slider ends, if that is before `most`
    samplers: tuple[str, ...] = tuple(SAMPLERS)  # those that it has an effect on
    is_extra: bool = False  # only a model that lists it under `extra_settings` has it
    sweep_example: str = ""  # a sweep can vary the settings that have one
    api_field: str = ""  # where the API has a field of its own for it, with rules of its own
    command_line_only: bool = False
    is_list: bool = False  # its text has commas between items, so its flag may be repeated
    is_goal: bool = False  # it pins text that the answer must hold
    beside_prompt: bool = False  # it is part of what is asked, so the page shows it by the prompt
    placeholder: str = ""  # for its text box

    @cached_property
    def annotation(self) -> Any:
        """The setting's type and range, as pydantic takes them."""
        kind: Any = Literal[self.choices] if self.choices else self.kind
        if self.kind in (int, float):
            kind = Annotated[kind, Field(ge=self.least, le=self.most)]
        return kind | None if self.may_be_none else kind

    @cached_property
    def _validator(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    def validate(self, value: object) -> None:
        """Raises an error that names the setting and its range, unless `value` is allowed."""
        try:
            self._validator.validate_python(value, strict=self.kind is not bool)
        except ValidationError:
            shown = "empty" if value is None else repr(value)[:80]
            cause = f"{shown} is unknown" if self.choices else f"is {shown}"
            raise PlaygroundError(f"{self.label} {cause}. Choose {self.allowed}.") from None

    @property
    def allowed(self) -> str:
        """The values that the setting may have, in words."""
        if self.choices:
            return ", ".join(self.choices)
        if self.kind in (bool, str):
            return "on or off" if self.kind is bool else "some text"
        most = "up" if self.most is None else f"to {str(self.most).removesuffix('.0')}"
        return f"a {'whole number' if self.kind is int else 'number'} from {self.least} {most}"


def setting_field(
    default: Any, label: str, help: str, kind: type | None = None, **rest: Any
) -> Any:
    """A field of `Settings`, which carries its declaration."""
    declared = Setting(kind or type(default), label, help, may_be_none=default is None, **rest)
    return field(default=default, metadata={"setting": declared})


def _read_settings(path: Path) -> dict[str, Any]:
    """Each table has a `Setting`'s keys, and a `default` unless it is optional text."""
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    return {
        name: setting_field(keys.pop("default"), is_extra=True, **keys)
        if "default" in keys
        else setting_field(None, kind=str, is_extra=True, **keys)
        for name, keys in tables.items()
    }


# They are data and not Python, because the uses' own modules need `Settings` to exist already.
FIELDS_BY_USE = {
    path.parent.name: _read_settings(path)
    for path in sorted(Path(__file__).parents[1].glob("uses/*/settings.toml"))
}
Class = TypeVar("Class", bound=type)


def with_the_settings_of_uses(cls: Class) -> Class:
    """Adds a field for each. A use that names an existing setting only gives it other words."""
    for declared in FIELDS_BY_USE.values():
        for name in [name for name in declared if name not in cls.__annotations__]:
            setting = declared[name].metadata["setting"]
            cls.__annotations__ |= {
                name: setting.kind | None if setting.may_be_none else setting.kind
            }
            setattr(cls, name, declared[name])
    return cls
