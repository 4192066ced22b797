"""Reads a model's config.json, without running any code that it names."""

import copy
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

from engine.core.errors import PlaygroundError, first_line
from engine.core.files import cache_folder, write_atomically

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")


def causal_config(fields: dict[str, Any], name: str) -> Any:
    """The config of a model that our decoder runs. Any other is refused by name."""
    if fields.get("model_type") not in MODEL_TYPES:
        raise PlaygroundError(
            f"{name} holds a {fields.get('model_type')} model. Choose a model of one of these "
            f"types: {', '.join(MODEL_TYPES)}."
        )
    values = config_values(fields["model_type"], fields, name)
    if values.rope_parameters.get("rope_type", "default") == "default":
        return values
    return stock_config(fields["model_type"], fields, name)  # it works out the scaled rotations


def config_values(model_type: str, fields: dict[str, Any], name: str) -> Any:
    """The attributes of `stock_config`, which are all that our own runtime needs."""

    def read() -> Any:
        return json.loads(stock_config(model_type, fields, name).to_json_string(use_diff=False))

    return SimpleNamespace(**as_transformers_reads([model_type, fields], read))


def as_transformers_reads(source: object, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What transformers makes of `source`. It is kept, since importing that takes seconds."""
    key = hashlib.sha256(ascii([source, version("transformers")]).encode()).hexdigest()[:32]
    path = cache_folder() / "configs" / f"{key}.json"
    with suppress(OSError, ValueError, TypeError):
        return {**json.loads(path.read_bytes())}
    found = read()
    with suppress(PlaygroundError):  # an unwritable folder costs only time
        write_atomically(path, json.dumps(found).encode())
    return found


def stock_config(model_type: str, fields: dict[str, Any], name: str) -> Any:
    """transformers' own configuration class, whatever remote code the fields name."""
    from transformers import AutoConfig

    known = {key: value for key, value in _inert(fields).items() if key != "model_type"}
    try:
        config = AutoConfig.for_model(model_type, **copy.deepcopy(known))
    except Exception as error:  # its checks raise many kinds
        raise PlaygroundError(
            f"Cannot use the config.json of {name} ({first_line(error)}). Download it again."
        ) from error
    if model_type in MODEL_TYPES and config.hidden_act != "silu":
        raise PlaygroundError(f"{name} uses {config.hidden_act}, not silu. Choose another model.")
    return config


def _inert(fields: dict[str, Any]) -> dict[str, Any]:
    """Drops the fields, at any depth, that can make transformers fetch code from the hub."""
    return {
        key: _inert(value) if isinstance(value, dict) else value
        for key, value in fields.items()
        if key not in ("auto_map", "quantization_config") and not key.endswith("_implementation")
    }
