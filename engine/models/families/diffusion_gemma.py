"""DiffusionGemma, through transformers' own class. It has one sampler and one canvas length."""

from pathlib import Path

from engine.errors import PlaygroundError
from engine.models.stock import StockModel
from engine.runtime.device import Placement
from engine.settings import Settings

_FIXED = ("block_length", "schedule", "top_p", "end_last", "refine")


class DiffusionGemma(StockModel):
    family = "diffusion-gemma"
    loader = "AutoModelForImageTextToText"
    samplers = ("entropy",)
    fills_gaps = False

    def __init__(self, name: str, folder: Path, placement: Placement) -> None:
        super().__init__(name, folder, placement)
        if self.config.model_type != "diffusion_gemma":
            raise PlaygroundError(f"{name} is no DiffusionGemma model. Check --family.")
        self.defaults = Settings(
            sampler="entropy",
            steps=48,
            block_length=self.config.canvas_length,
            creativity=0.8,
            cooling=0.5,
        )

    def check(self, settings: Settings, baseline: bool = False) -> None:
        super().check(settings, baseline)
        for field in _FIXED:
            if getattr(settings, field) != (own := getattr(self.defaults, field)):
                raise PlaygroundError(
                    f"DiffusionGemma's own sampler has a fixed {field.replace('_', ' ')}. Leave it "
                    f"at {own}."
                )
