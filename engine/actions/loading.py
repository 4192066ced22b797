"""From a name to a model: a catalogue name, an adapter folder, a hub id or a folder."""

from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS
from engine.models.catalogue import CATALOGUE, FAMILY_NAMES, find_entry
from engine.models.families import families
from engine.models.families.family import Family, ModelSource
from engine.models.hub import Report, is_folder, is_on_disk, model_config
from engine.models.model import Model
from engine.models.trained.adapter_files import adapter_folder, read_description
from engine.runtime.device import Placement, choose_placement
from engine.runtime.residence import place_with_room
from engine.uses.chat import BUILTIN

# Diffusion models that look like one of our families but are not, by the start of `model_type`.
_RELATIVES = {
    "llada-moe": ("LLaDA-MoE", "its layers are mixtures of experts"),
    "llada2": ("LLaDA 2", "its layers are mixtures of experts"),
    "fast_dllm": ("Fast-dLLM v2", "it has its own block attention and logit shift"),
    "a2d-qwen2": ("a Qwen2.5 diffusion model", "only dllm's Qwen3 models have a family"),
}


def load_model(
    name: str = BUILTIN, *, family: str | None = None, device: str = "auto", precision: str = "auto"
) -> Model[Any]:
    """Downloads a model if need be, and reads it into memory.

    `name` is a catalogue name, a hub id or a folder. `family` is detected unless it is given.
    """
    model = open_model(name, choose_placement(device, precision), family)
    model.load()
    return model


def location_of(name: str) -> str:
    """Where the model's large files are: a hub id or a folder."""
    if adapter := adapter_folder(name):
        return read_description(adapter).base_model
    entry = None if is_folder(name) else find_entry(name)
    return (entry.hub_id or str(ASSETS / entry.asset)) if entry else name


def is_downloaded(name: str) -> bool:
    """Whether the model opens without the network."""
    return is_on_disk(location_of(name))


def find_model(name: str, report: Report | None = None) -> ModelSource:
    """Fetches config.json alone, so that a model can be judged before its download."""
    location = location_of(name)
    return ModelSource(name, location, model_config(location), adapter_folder(name), report)


def open_model(
    name: str,
    placement: Placement,
    family: str | None = None,
    *,
    baseline: bool | None = None,
    report: Report | None = None,
) -> Model[Any]:
    """Downloads and checks a model, but leaves its weights on disk.

    `baseline` says which kind is wanted, so that the other is refused before its download.
    """
    if family not in (None, *FAMILY_NAMES):
        raise PlaygroundError(f"Family {family!r} is unknown. Choose {', '.join(FAMILY_NAMES)}.")
    if name.lower() in CATALOGUE and not is_folder(name):
        name = name.lower()
    if not is_downloaded(name) and (entry := find_entry(name)):
        placement = place_with_room(name, entry.size, placement)
    source = find_model(name, report)
    _refuse_relatives(source)
    kind = _named_family(source, family) if family else _detected_family(source)
    if baseline and not kind.can_be_baseline:
        raise PlaygroundError(f"{name} is not a causal model. Choose one that writes in order.")
    if baseline is False and kind.refusal:
        raise kind.refusal(source)
    return kind.open(source, place_with_room(name, kind.size(source), placement, kind.runs_in))


def _refuse_relatives(source: ModelSource) -> None:
    """Under --family, some of these would load, and then write nonsense."""
    kind = source.model_type.lower()
    if source.config.get("num_experts"):
        kind += "-moe"
    for prefix, (title, difference) in _RELATIVES.items():
        if kind.startswith(prefix):
            raise PlaygroundError(
                f"{source.name} is {title}, which does not run here: {difference}. Serve it "
                "with its authors' code, and race it as an --endpoint."
            )


def _named_family(source: ModelSource, name: str) -> Family:
    family = families()[name]
    if family.needs_adapter != bool(source.adapter) or (
        source.adapter and not family.claims(source)
    ):
        holds = "an adapter" if source.adapter else "no adapter"
        raise PlaygroundError(f"{source.name} holds {holds}. Leave out --family {name}.")
    return family


def _detected_family(source: ModelSource) -> Family:
    for family in families().values():
        if family.needs_adapter == bool(source.adapter) and family.claims(source):
            return family
    raise PlaygroundError(
        f"{source.name} has an unknown architecture ({source.model_type}). The families that run "
        f"here are {', '.join(FAMILY_NAMES)}; if it is one of them, name it with --family."
    )
