"""The kinds of model. Each use's `family.py` lists its own under `FAMILIES`."""

from functools import cache

from engine.models.catalogue import FAMILY_NAMES
from engine.models.families.family import Family
from engine.uses import plug_ins


@cache
def families() -> dict[str, Family]:
    """Every family by name: those of the catalogue in its order, and then plain causal models."""
    modules = plug_ins("family").values()
    found = {family.name: family for module in modules for family in module.FAMILIES}
    return {name: found[name] for name in FAMILY_NAMES} | found
