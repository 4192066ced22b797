"""What models are for. Each folder declares one as its `USE`, and is found here."""

from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from engine.core.identity import ModelIdentity
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.uses.use import PageMode, Use

_found = (
    getattr(import_module(f"{__name__}.{module.name}"), "USE", None)
    for module in iter_modules(__path__)
    if module.ispkg
)
USES: dict[str, Use] = {
    use.name: use for use in sorted(filter(None, _found), key=lambda u: u.place)
}
PAGE_MODES: dict[str, PageMode] = {n: m for use in USES.values() for n, m in use.modes.items()}
USE_OF_MODE = {mode: use for use in USES.values() for mode in use.modes}
RUN_KINDS: dict[str, type[Run]] = {
    run.canvas_kind: run for use in USES.values() for run in use.runs
}


def use_of(identity: ModelIdentity) -> Use:
    """Returns the use of the model that made a saved run."""
    fitting = [use for use in USES.values() if use.made(identity)]
    return max(fitting, key=lambda use: bool(use.families))  # a family says more than a canvas


@cache
def uses_with(module: str, package: str = __name__) -> tuple[Use, ...]:
    """The uses whose folder in `package` has this module. Nothing is imported to find out."""
    root = Path(import_module(package).__path__[0])
    file = f"{module.replace('.', '/')}.py"
    return tuple(use for use in USES.values() if (root / use.name / file).is_file())


@cache
def plug_ins(module: str, package: str = __name__) -> dict[Use, Any]:
    """Imports this module from each use that has one. docs/architecture.md lists them."""
    having = uses_with(module, package)
    return {use: import_module(f"{package}.{use.name}.{module}") for use in having}


def answer_columns(settings: Settings) -> list[str]:
    """The columns of a prompt file that hold known answers, under these settings."""
    return [name for use in USES.values() for name in use.prompt_files.answer_columns(settings)]


def upgrade_in_uses(saved: dict[str, Any]) -> dict[str, Any]:
    """Lets each use update one object of a file that an earlier release saved."""
    for use in USES.values():
        use.upgrade(saved)
    return saved
