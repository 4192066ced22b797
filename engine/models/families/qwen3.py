"""Three families on the stock Qwen3 stack."""

from dataclasses import replace

from engine.models.masked import Stack
from engine.settings import Settings

MDLM = Stack(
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
    defaults=Settings(sampler="confidence", block_length=4),
    attention="shared blocks",
    mask_token="<|MASK|>",
)
