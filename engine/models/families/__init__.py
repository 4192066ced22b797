"""One module for each kind of model. Each lists its own under `FAMILIES`, and is found here."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from engine.models.catalogue import FAMILY_NAMES
from engine.models.families.family import Family


@cache
def families() -> dict[str, Family]:
    """Every family by name: those of the catalogue in its order, and then plain causal models."""
    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    found = {
        family.name: family for module in modules for family in getattr(module, "FAMILIES", ())
    }
    return {name: found[name] for name in FAMILY_NAMES} | found
