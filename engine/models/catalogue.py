"""The models that users can pick by name. It imports no torch, so the command line can list it."""

from dataclasses import dataclass

from engine.core.identity import ModelSize

BUILTIN = "builtin"
BUILTIN_BASE = "HuggingFaceTB/SmolLM2-360M-Instruct"
BUILTIN_LARGE = "builtin-large"
LARGE_BASE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MASKED_BASE = "answerdotai/ModernBERT-base"
BUILTIN_MASKED = "builtin-masked"
MODERNBERT = "modernbert"
LOOKUP = "lookup"  # a baseline: the same weights, left to right, with the lookups
SUDOKU = "sudoku"
# The commits whose weights our adapters were trained on.
PINNED_REVISIONS = {
    BUILTIN_BASE: "a10cc1512eabd3dde888204e902eca88bddb4951",
    LARGE_BASE: "31b70e2e869a7173562077fd711b654946d38674",
    MASKED_BASE: "8949b909ec900327062f0ebf497f51aef5e6f0c8",
}
# Each is defined in a module of `families`. When a model is detected, the first to claim it wins.
FAMILY_NAMES = (
    *("adapter", "llada", "dream", "qwen3-mdlm", "qwen3-bd3lm", "sdar"),
    *("masked-adapter", "modernbert", "masked-lm", "diffusion-gemma", "sudoku"),
)


@dataclass(frozen=True)
class CatalogueEntry:
    """What the Models tab says of a model, and where it comes from."""

    name: str
    title: str
    hub_id: str
    family: str
    size: ModelSize
    download_gb: float
    licence: str
    baseline: str  # its autoregressive parent, or the nearest peer
    about: str
    asset: str = ""  # the folder in assets/ that holds what we ship of it
    fixtures_only: bool = False  # our code has never run on its real weights


_MODERNBERT = ModelSize(0.149e9, 0.11e9)
_QWEN3_SMALL = ModelSize(0.6e9, 0.44e9)
_UNCONFIRMED = "Apache-2.0 (unconfirmed)"

_ENTRIES = (
    CatalogueEntry(
        BUILTIN, "Built-in", BUILTIN_BASE, "adapter", ModelSize(0.36e9, 0.31e9), 0.7, "Apache-2.0",
        BUILTIN_BASE, "SmolLM2 with our adapter. Small and quick, and it verifies its drafts.",
        asset="adapter",
    ),
    CatalogueEntry(
        BUILTIN_LARGE, "Built-in large", LARGE_BASE, "adapter", ModelSize(1.71e9, 1.61e9), 3.4,
        "Apache-2.0", LARGE_BASE,
        "The larger SmolLM2 with our adapter. Right more often, and slower.", asset="large-adapter",
    ),
    CatalogueEntry(
        BUILTIN_MASKED, "Built-in masked", MASKED_BASE, "masked-adapter", _MODERNBERT, 0.6,
        "Apache-2.0", BUILTIN_BASE,
        "ModernBERT with our adapter. It writes short pieces, all over the canvas at once.",
        asset="masked-adapter",
    ),
    CatalogueEntry(
        MODERNBERT, "ModernBERT", MASKED_BASE, "modernbert", _MODERNBERT, 0.6, "Apache-2.0",
        BUILTIN_BASE, "Fills gaps in the Edit tab. Sees the whole text.",
    ),
    CatalogueEntry(
        SUDOKU, "Sudoku", "", "sudoku", ModelSize(24e3, 0), 0, "Apache-2.0", SUDOKU,
        "A tiny network of our own, which shows why the order of filling matters.", asset="sudoku",
    ),
    CatalogueEntry(
        "qwen3-bd3lm", "Qwen3 0.6B BD3LM", "dllm-hub/Qwen3-0.6B-diffusion-bd3lm-v0.1",
        "qwen3-bd3lm", _QWEN3_SMALL, 1.5, _UNCONFIRMED,
        "Qwen/Qwen3-0.6B", "Block diffusion with an exact cache.",
        fixtures_only=True,
    ),
    CatalogueEntry(
        "qwen3-mdlm", "Qwen3 0.6B MDLM", "dllm-hub/Qwen3-0.6B-diffusion-mdlm-v0.1",
        "qwen3-mdlm", _QWEN3_SMALL, 1.5, "Apache-2.0",
        "Qwen/Qwen3-0.6B", "The smallest chat model that sees the whole canvas.",
        fixtures_only=True,
    ),
    CatalogueEntry(
        "sdar", "SDAR 1.7B", "JetLM/SDAR-1.7B-Chat", "sdar", ModelSize(2.0e9, 1.41e9), 4.1,
        _UNCONFIRMED, "Qwen/Qwen3-1.7B", "Blocks of four, with an exact cache.",
        fixtures_only=True,
    ),
    CatalogueEntry(
        "dream", "Dream 7B", "Dream-org/Dream-v0-Instruct-7B", "dream", ModelSize(7.6e9, 6.5e9), 15,
        _UNCONFIRMED, "Qwen/Qwen2.5-7B-Instruct", "Converted from Qwen2.5. Sees the whole canvas.",
        fixtures_only=True,
    ),
    CatalogueEntry(
        "llada", "LLaDA 8B", "GSAI-ML/LLaDA-8B-Instruct", "llada", ModelSize(8.0e9, 7.0e9), 16,
        "MIT", "Qwen/Qwen2.5-7B-Instruct", "Trained as a diffusion model. Sees the whole canvas.",
        fixtures_only=True,
    ),
    CatalogueEntry(
        # Its experts are not plain matrices, so quantising spares little.
        "diffusion-gemma", "DiffusionGemma 26B", "google/diffusiongemma-26B-A4B-it",
        "diffusion-gemma", ModelSize(26e9, 2e9), 52, _UNCONFIRMED,
        "google/gemma-4-26B-A4B-it", "Its noise is random tokens, not masks.",
        fixtures_only=True,
    ),
    CatalogueEntry(
        "roberta", "RoBERTa base", "FacebookAI/roberta-base", "masked-lm",
        ModelSize(0.125e9, 0.085e9), 0.5, "MIT", "openai-community/gpt2",
        "For the Edit tab only. Sees the whole canvas.",
    ),
)  # fmt: skip
CATALOGUE = {entry.name: entry for entry in _ENTRIES}


def find_entry(name: str) -> CatalogueEntry | None:
    """Finds an entry by its name or hub id. A base model's id never means our adapter on it."""
    by_id = {entry.hub_id.lower(): entry for entry in _ENTRIES if not entry.asset}
    return CATALOGUE.get(name) or by_id.get(name.lower())
