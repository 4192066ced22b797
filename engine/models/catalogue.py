"""The models that users can pick by name. It imports no torch, so the command line can list it."""

from dataclasses import dataclass

BUILTIN = "builtin"
BUILTIN_BASE = "HuggingFaceTB/SmolLM2-360M-Instruct"
FAMILY_NAMES = (
    *("adapter", "llada", "dream", "qwen3-mdlm", "qwen3-bd3lm", "sdar"),
    *("masked-lm", "diffusion-gemma"),
)


@dataclass(frozen=True)
class Size:
    parameters: float
    matrices: float  # those of the parameters that int8 and int4 shrink


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    hub_id: str
    family: str
    size: Size
    download_gb: float
    licence: str
    baseline: str  # its autoregressive parent, or the nearest peer
    about: str


_QWEN3_SMALL = Size(0.6e9, 0.44e9)
_UNCONFIRMED = "Apache-2.0 (unconfirmed)"

_ENTRIES = (
    Entry(
        BUILTIN, "Built-in", BUILTIN_BASE, "adapter", Size(0.36e9, 0.31e9), 0.7, "Apache-2.0",
        BUILTIN_BASE, "SmolLM2 with our adapter. Small and quick, and it checks its drafts.",
    ),
    Entry(
        "qwen3-bd3lm", "Qwen3 0.6B BD3LM", "dllm-hub/Qwen3-0.6B-diffusion-bd3lm-v0.1",
        "qwen3-bd3lm", _QWEN3_SMALL, 1.5, _UNCONFIRMED,
        "Qwen/Qwen3-0.6B", "Block diffusion with an exact cache.",
    ),
    Entry(
        "qwen3-mdlm", "Qwen3 0.6B MDLM", "dllm-hub/Qwen3-0.6B-diffusion-mdlm-v0.1",
        "qwen3-mdlm", _QWEN3_SMALL, 1.5, "Apache-2.0",
        "Qwen/Qwen3-0.6B", "The smallest chat model that sees the whole canvas.",
    ),
    Entry(
        "sdar", "SDAR 1.7B", "JetLM/SDAR-1.7B-Chat", "sdar", Size(2.0e9, 1.41e9), 4.1, _UNCONFIRMED,
        "Qwen/Qwen3-1.7B", "Blocks of four, with an exact cache.",
    ),
    Entry(
        "dream", "Dream 7B", "Dream-org/Dream-v0-Instruct-7B", "dream", Size(7.6e9, 6.5e9), 15,
        _UNCONFIRMED, "Qwen/Qwen2.5-7B-Instruct", "Converted from Qwen2.5. Sees the whole canvas.",
    ),
    Entry(
        "llada", "LLaDA 8B", "GSAI-ML/LLaDA-8B-Instruct", "llada", Size(8.0e9, 7.0e9), 16, "MIT",
        "Qwen/Qwen2.5-7B-Instruct", "Trained as a diffusion model. Sees the whole canvas.",
    ),
    Entry(
        # Its experts are not plain matrices, so quantising spares little.
        "diffusion-gemma", "DiffusionGemma 26B", "google/diffusiongemma-26B-A4B-it",
        "diffusion-gemma", Size(26e9, 2e9), 52, _UNCONFIRMED,
        "google/gemma-4-26B-A4B-it", "Its noise is random tokens, not masks.",
    ),
    Entry(
        "roberta", "RoBERTa base", "FacebookAI/roberta-base", "masked-lm", Size(0.125e9, 0.085e9),
        0.5, "MIT", "openai-community/gpt2", "For the Edit tab only. Sees the whole canvas.",
    ),
)  # fmt: skip
CATALOGUE = {entry.name: entry for entry in _ENTRIES}


def find_entry(name: str) -> Entry | None:
    """By catalogue name or hub id. The built-in model's base, alone, is no diffusion model."""
    by_id = {entry.hub_id.lower(): entry for entry in _ENTRIES if entry.name != BUILTIN}
    return CATALOGUE.get(name) or by_id.get(name.lower())
