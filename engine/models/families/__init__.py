"""The public diffusion families. Adding one is a file here and a line in each table."""

import re
from pathlib import Path
from typing import Any, Protocol

from engine.models.catalogue import Size
from engine.models.families.diffusion_gemma import DiffusionGemma
from engine.models.families.dream import DREAM
from engine.models.families.llada import LLADA
from engine.models.families.masked_lm import MaskedLm, is_masked_lm
from engine.models.families.qwen3 import BD3LM, MDLM, SDAR
from engine.models.model import Model
from engine.models.stock import StockFamily
from engine.runtime.device import Placement


class Family(Protocol):
    def size(self, fields: dict[str, Any], name: str) -> Size: ...

    def open(self, name: str, folder: Path, placement: Placement) -> Model: ...


FAMILIES: dict[str, Family] = {
    "llada": LLADA,
    "dream": DREAM,
    "qwen3-mdlm": MDLM,
    "qwen3-bd3lm": BD3LM,
    "sdar": SDAR,
    "masked-lm": StockFamily(MaskedLm),
    "diffusion-gemma": StockFamily(DiffusionGemma),
}
_BY_MODEL_TYPE = {
    "llada": "llada",
    "Dream": "dream",
    "sdar": "sdar",
    "diffusion_gemma": "diffusion-gemma",
}


def detect_family(fields: dict[str, Any], name: str) -> str | None:
    model_type = str(fields.get("model_type"))
    if model_type == "a2d-qwen3":  # the two share one config, so only the name tells them apart
        return f"qwen3-{['mdlm', *re.findall('bd3lm|mdlm', name.lower())][-1]}"
    return _BY_MODEL_TYPE.get(model_type) or ("masked-lm" if is_masked_lm(model_type) else None)
