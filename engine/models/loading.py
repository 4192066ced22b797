"""From a name to a model: `builtin`, a catalogue name, an adapter folder, a hub id or a folder."""

from pathlib import Path
from typing import Any

from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from engine.errors import PlaygroundError
from engine.models.adapter import adapter_folder, read_description
from engine.models.catalogue import BUILTIN, FAMILY_NAMES, find_entry
from engine.models.causal import CausalModel
from engine.models.families import FAMILIES, Family, detect_family
from engine.models.foreign import ForeignModel
from engine.models.hub import Report, is_folder, is_on_disk, model_config, model_folder
from engine.models.model import Model, not_diffusion, require_fit
from engine.models.stock import StockFamily
from engine.models.weights import MODEL_TYPES, causal_config, is_supported, stack_size
from engine.runtime.device import Placement, choose_placement


def load_model(
    name: str = BUILTIN, *, family: str | None = None, device: str = "auto", precision: str = "auto"
) -> Model:
    model = open_model(name, choose_placement(device, precision), family)
    model.load()
    return model


def hub_name(name: str) -> str:
    """Where the model's large files are: a hub id or a folder."""
    if adapter := adapter_folder(name):
        return read_description(adapter).base_model
    entry = None if is_folder(name) else find_entry(name)
    return entry.hub_id if entry else name


def is_downloaded(name: str) -> bool:
    return is_on_disk(hub_name(name))


def open_model(
    name: str,
    placement: Placement,
    family: str | None = None,
    *,
    baseline: bool | None = None,
    report: Report | None = None,
) -> Model:
    """Downloads and checks a model, but leaves its weights on disk.

    `baseline` says which kind is wanted, so that the other is refused before its download.
    """
    if family not in (None, *FAMILY_NAMES):
        raise PlaygroundError(f"Family {family!r} is unknown. Choose {', '.join(FAMILY_NAMES)}.")
    source, adapter = hub_name(name), adapter_folder(name)
    if family and (family == "adapter") != bool(adapter):
        holds = "an adapter" if adapter else "no adapter"
        raise PlaygroundError(f"{name} holds {holds}. Leave out --family {family}.")
    if not is_on_disk(source) and (entry := find_entry(name)):
        require_fit(name, entry.size, placement)
    fields = model_config(source)
    if not adapter:
        place = f"{Path(source).expanduser().resolve()} {source}" if is_folder(source) else source
        family = family or detect_family(fields, place)

    kind: Family
    if family and not adapter:
        if baseline:
            raise PlaygroundError(f"{name} is not a causal model. Choose one that writes in order.")
        kind = FAMILIES[family]
    elif adapter or is_supported(fields):
        if baseline is False and not adapter:
            raise not_diffusion(name)
        require_fit(name, stack_size(causal_config(fields, source)), placement)
        return CausalModel(name, source, model_folder(source, report), adapter, placement)
    else:
        _require_other_causal(name, fields, baseline is not False)
        kind = StockFamily(ForeignModel)
    runs_in = placement.for_transformers() if isinstance(kind, StockFamily) else placement
    require_fit(name, kind.size(fields, name), runs_in)
    return kind.open(name, model_folder(source, report), placement)


def _require_other_causal(name: str, fields: dict[str, Any], wanted: bool) -> None:
    model_type = str(fields.get("model_type"))
    if model_type not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise PlaygroundError(
            f"{name} has an unknown architecture ({model_type}). The families that run here are "
            f"{', '.join(FAMILY_NAMES)}; if it is one of them, name it with --family."
        )
    if not wanted:
        raise PlaygroundError(
            f"{name} is a {model_type} model, which writes left to right only. It can be a "
            f"baseline; `convert --input MODEL --output DIR` takes {', '.join(MODEL_TYPES)}."
        )
