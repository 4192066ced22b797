"""The kinds of model. A module here, or a use's `family.py`, lists its kinds under `FAMILIES`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from engine.models.catalogue import FAMILY_NAMES
from engine.models.families.family import Family
from engine.uses import plug_ins


@cache
def families() -> dict[str, Family]:
    """Every family by name: those of the catalogue in its order, and then plain causal models."""
    modules = list(plug_ins("family").values())  # first, so that our runtime takes what it can
    modules += [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    found = {
        family.name: family for module in modules for family in getattr(module, "FAMILIES", ())
    }
    return {name: found[name] for name in FAMILY_NAMES} | found
