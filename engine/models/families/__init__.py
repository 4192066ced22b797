"""The kinds of model. A module here, or a use's `family.py`, lists its kinds under `FAMILIES`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from engine.models.catalogue import FAMILY_NAMES
from engine.models.families.family import Family
from engine.uses import USES


@cache
def families() -> dict[str, Family]:
    """Every family by name: those of the catalogue in its order, and then plain causal models."""
    names = [f"engine.uses.{name}.family" for name in USES]
    names += [f"{__name__}.{module.name}" for module in iter_modules(__path__)]
    found = {
        family.name: family
        for name in names
        for family in getattr(import_module(name), "FAMILIES", ())
    }
    return {name: found[name] for name in FAMILY_NAMES} | found
