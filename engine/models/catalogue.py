"""The models that users can pick by name. It imports no torch, so the command line can list it."""

from engine.core.identity import CatalogueEntry, ModelSize
from engine.uses import USES

_QWEN3_SMALL = ModelSize(0.6e9, 0.44e9)
_UNCONFIRMED = "Apache-2.0 (unconfirmed)"

_PUBLIC = (
    CatalogueEntry(
        "qwen3-bd3lm", "Qwen3 0.6B BD3LM", "dllm-hub/Qwen3-0.6B-diffusion-bd3lm-v0.1",
        "qwen3-bd3lm", _QWEN3_SMALL, 1.5, "Block diffusion with an exact cache.",
        _UNCONFIRMED, "Qwen/Qwen3-0.6B", fixtures_only=True,
    ),
    CatalogueEntry(
        "qwen3-mdlm", "Qwen3 0.6B MDLM", "dllm-hub/Qwen3-0.6B-diffusion-mdlm-v0.1",
        "qwen3-mdlm", _QWEN3_SMALL, 1.5, "The smallest chat model that sees the whole canvas.",
        "Apache-2.0", "Qwen/Qwen3-0.6B", fixtures_only=True,
    ),
    CatalogueEntry(
        "sdar", "SDAR 1.7B", "JetLM/SDAR-1.7B-Chat", "sdar", ModelSize(2.0e9, 1.41e9), 4.1,
        "Blocks of four, with an exact cache.",
        _UNCONFIRMED, "Qwen/Qwen3-1.7B", fixtures_only=True,
    ),
    CatalogueEntry(
        "dream", "Dream 7B", "Dream-org/Dream-v0-Instruct-7B", "dream", ModelSize(7.6e9, 6.5e9), 15,
        "Converted from Qwen2.5. Sees the whole canvas.",
        _UNCONFIRMED, "Qwen/Qwen2.5-7B-Instruct", fixtures_only=True,
    ),
    CatalogueEntry(
        "llada", "LLaDA 8B", "GSAI-ML/LLaDA-8B-Instruct", "llada", ModelSize(8.0e9, 7.0e9), 16,
        "Trained as a diffusion model. Sees the whole canvas.",
        "MIT", "Qwen/Qwen2.5-7B-Instruct", fixtures_only=True,
    ),
    CatalogueEntry(
        # Its experts are not plain matrices, so quantising spares little.
        "diffusion-gemma", "DiffusionGemma 26B", "google/diffusiongemma-26B-A4B-it",
        "diffusion-gemma", ModelSize(26e9, 2e9), 52, "Its noise is random tokens, not masks.",
        _UNCONFIRMED, "google/gemma-4-26B-A4B-it", fixtures_only=True,
    ),
    CatalogueEntry(
        "roberta", "RoBERTa base", "FacebookAI/roberta-base", "masked-lm",
        ModelSize(0.125e9, 0.085e9), 0.5, "It only fills gaps. Sees the whole canvas.",
        "MIT", "openai-community/gpt2",
    ),
)  # fmt: skip
_OURS = [entry for use in sorted(USES.values(), key=lambda u: not u.chats) for entry in use.models]
CATALOGUE = {entry.name: entry for entry in (*_OURS, *_PUBLIC)}
PINNED_REVISIONS = {entry.hub_id: entry.revision for entry in _OURS if entry.revision}
# Each is listed in a use's `family.py`. When a model is detected, the first to claim it wins.
FAMILY_NAMES = tuple(dict.fromkeys(entry.family for entry in CATALOGUE.values()))


def find_entry(name: str) -> CatalogueEntry | None:
    """Finds an entry by its name or hub id. A base model's id never means our adapter on it."""
    by_id = {entry.hub_id.lower(): entry for entry in CATALOGUE.values() if not entry.asset}
    return CATALOGUE.get(name.lower()) or by_id.get(name.lower())
