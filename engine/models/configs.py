"""Reads a model's config.json, without running any code that it names."""

import copy
from typing import Any, Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt, ValidationError

from engine.core.errors import PlaygroundError, first_line

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")


class PlainLlama(BaseModel, strict=True):
    """A Llama config that spells out every size, as those of the built-in models do.

    It needs none of transformers' defaults, whose import would take a third of a start.
    """

    model_type: Literal["llama"]
    hidden_act: Literal["silu"]
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    max_position_embeddings: PositiveInt
    rms_norm_eps: PositiveFloat
    rope_theta: PositiveFloat
    tie_word_embeddings: bool
    attention_bias: bool
    mlp_bias: bool
    eos_token_id: int
    # A config that sets any of these is not plain.
    head_dim: None = None
    rope_scaling: None = None
    rope_parameters: None = None
    sliding_window: None = None


def causal_config(fields: dict[str, Any], name: str) -> Any:
    """The config of a model that our decoder runs. Any other is refused by name."""
    if fields.get("model_type") not in MODEL_TYPES:
        raise PlaygroundError(
            f"{name} holds a {fields.get('model_type')} model. Choose a model of one of these "
            f"types: {', '.join(MODEL_TYPES)}."
        )
    try:
        return PlainLlama.model_validate(fields)
    except ValidationError:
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
