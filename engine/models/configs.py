"""Reads a model's config.json, without running any code that it names."""

import copy
from typing import Any

from engine.core.errors import PlaygroundError, first_line

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")


def causal_config(fields: dict[str, Any], name: str) -> Any:
    """The config of a model that our decoder runs. Any other is refused by name."""
    if fields.get("model_type") not in MODEL_TYPES:
        raise PlaygroundError(
            f"{name} holds a {fields.get('model_type')} model. Choose a model of one of these "
            f"types: {', '.join(MODEL_TYPES)}."
        )
    return stock_config(fields["model_type"], fields, name)


def stock_config(model_type: str, fields: dict[str, Any], name: str) -> Any:
    """transformers' own configuration class, whatever remote code the fields name."""
    from transformers import AutoConfig

    own = {key: value for key, value in _inert(fields).items() if key != "model_type"}
    try:
        config = AutoConfig.for_model(model_type, **copy.deepcopy(own))
    except Exception as error:  # its checks raise many kinds
        raise PlaygroundError(
            f"Cannot use the config.json of {name} ({first_line(error)}). Download it again."
        ) from error
    if model_type in MODEL_TYPES and config.hidden_act != "silu":
        raise PlaygroundError(f"{name} uses {config.hidden_act}, not silu. Choose another model.")
    return config


def _inert(fields: dict[str, Any]) -> dict[str, Any]:
    """Without the fields, at any depth, that can make transformers fetch code from the hub."""
    return {
        key: _inert(value) if isinstance(value, dict) else value
        for key, value in fields.items()
        if key not in ("auto_map", "quantization_config") and not key.endswith("_implementation")
    }
