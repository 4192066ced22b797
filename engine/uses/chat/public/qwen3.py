"""Three families on the stock Qwen3 stack."""

import re
from dataclasses import replace
from pathlib import Path

from engine.core.errors import PlaygroundError
from engine.core.settings import Settings
from engine.models.families.family import ModelSource
from engine.models.hub import is_folder
from engine.uses.chat.public.masked_decoder import MaskedDecoderSpec

MDLM = MaskedDecoderSpec(
    name="qwen3-mdlm",
    stock_type="qwen3",
    defaults=Settings(sampler="confidence", schedule="rounded"),
    attention="full",
    mask_token="<|mask|>",
    stop_tokens=("<|im_end|>", "<|endoftext|>"),  # training fills the tail with padding
)
BD3LM = replace(MDLM, name="qwen3-bd3lm", attention="blocks")
SDAR = replace(
    MDLM,
    name="sdar",
    defaults=Settings(sampler="threshold", threshold=0.85, block_length=4),
    attention="shared blocks",
    mask_token="<|MASK|>",
    block_length_field="block_size",
    turns_thinking_off=False,  # its authors' prompt has no empty think block
)


def _variant(source: ModelSource) -> str | None:
    """MDLM and BD3LM share one config, so only the name tells them apart."""
    if source.model_type != "a2d-qwen3":
        return None
    name = source.location
    if is_folder(name):  # the hub's cache keeps a model's name two folders up
        folder = Path(name).expanduser().resolve()
        cached = (part for part in folder.parts if part.startswith("models--"))
        name = " ".join([Path(name).name, folder.name, *cached])
    if len(named := set(re.findall("bd3lm|mdlm", name.lower()))) != 1:
        raise PlaygroundError(
            f"{source.name} is an MDLM or a BD3LM, and neither its config nor its name says which. "
            "Give --family qwen3-mdlm or --family qwen3-bd3lm."
        )
    return str(named.pop())


FAMILIES = (
    MDLM.as_family(lambda source: _variant(source) == "mdlm"),
    BD3LM.as_family(lambda source: _variant(source) == "bd3lm"),
    SDAR.as_family(lambda source: source.model_type == "sdar"),
)
