"""What each use adds to the page, the API and the command line."""

from typing import Any

from engine.uses import plug_ins
from engine.uses.use import Use


def front_end_plug_ins(module: str) -> dict[Use, Any]:
    """Imports this module from each use that has one here. docs/architecture.md lists them."""
    return plug_ins(module, __name__)
