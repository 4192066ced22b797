"""LLaDA: a Llama stack under other names, with full attention."""

import re
from typing import Any

from engine.core.settings import Settings
from engine.uses.chat.public.masked_decoder import MaskedDecoderSpec

_TOP_LEVEL = {"wte": "model.embed_tokens", "ln_f": "model.norm", "ff_out": "lm_head"}
_IN_A_BLOCK = {
    "attn_norm": "input_layernorm",
    "ff_norm": "post_attention_layernorm",
    "q_proj": "self_attn.q_proj",
    "k_proj": "self_attn.k_proj",
    "v_proj": "self_attn.v_proj",
    "attn_out": "self_attn.o_proj",
    "ff_proj": "mlp.gate_proj",
    "up_proj": "mlp.up_proj",
    "ff_out": "mlp.down_proj",
}


def _llama_name(stored: str) -> str:
    found = re.fullmatch(r"model\.transformer\.(?:blocks\.(\d+)\.)?(\w+)\.(\w+)", stored)
    if not found:
        return stored
    block, part, kind = found.groups()
    if block is None:
        return f"{_TOP_LEVEL.get(part, part)}.{kind}"
    return f"model.layers.{block}.{_IN_A_BLOCK.get(part, part)}.{kind}"


def _llama_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "hidden_size": fields["d_model"],
        "num_hidden_layers": fields["n_layers"],
        "num_attention_heads": fields["n_heads"],
        "num_key_value_heads": fields["n_kv_heads"],
        "intermediate_size": fields["mlp_hidden_size"],
        "hidden_act": fields["activation_type"],
        "vocab_size": fields["embedding_size"],
        "max_position_embeddings": fields["max_sequence_length"],
        "tie_word_embeddings": fields["weight_tying"],
        "rms_norm_eps": fields["rms_norm_eps"],
        "rope_theta": fields["rope_theta"],
    }


LLADA = MaskedDecoderSpec(
    name="llada",
    stock_type="llama",
    defaults=Settings(sampler="confidence", max_tokens=128),
    attention="full",
    mask_token="<|mdm_mask|>",
    stop_tokens=("<|eot_id|>",),
    tokenizer_class="PreTrainedTokenizerFast",
    stock_fields=_llama_fields,
    rename=_llama_name,
)

FAMILIES = (LLADA.as_family(lambda source: source.model_type == "llada"),)
