"""Picks the loop for a run. A loop never ends by itself; it reads a canvas that is kept for it."""

from collections.abc import Callable, Generator
from threading import Event

from engine.decoding.baseline import decode_baseline
from engine.decoding.classic import decode_classic
from engine.decoding.context import Context, TextCache
from engine.decoding.denoisers import (
    BlockDenoiser,
    Denoiser,
    FullDenoiser,
    MaskedLmDenoiser,
    WindowDenoiser,
)
from engine.decoding.gemma import decode_gemma
from engine.decoding.refine import refine_blocks
from engine.decoding.verified import decode_verified
from engine.frames import Canvas, Frame
from engine.models.causal import CausalModel
from engine.models.families.diffusion_gemma import DiffusionGemma
from engine.models.families.masked_lm import MaskedLm
from engine.models.foreign import ForeignContext, ForeignModel
from engine.models.masked import MaskedModel
from engine.models.model import Model
from engine.runs import Run


def start_loop(
    model: Model, run: Run, canvas: Canvas, cancel: Event, cache: TextCache | None
) -> tuple[Callable[[int], bool], Generator[Frame, None, None]]:
    """A function that reads more of the prompt until it returns False, and then the passes."""
    given, settings = run.prompt_ids + run.model_ids(run.prefix_ids), run.settings
    if isinstance(model, DiffusionGemma):
        return lambda size: False, decode_gemma(model, canvas, run, cancel)
    if isinstance(model, ForeignModel):
        foreign = ForeignContext(model, given)
        return foreign.read_prompt_chunk, decode_baseline(foreign, canvas, settings)

    rough = run.blank_canvas() if settings.refine else canvas
    denoiser: Denoiser
    if isinstance(model, CausalModel):
        context = Context(model, given, cache)
        if run.baseline:
            return context.read_prompt_chunk, decode_baseline(context, canvas, settings)
        denoiser = WindowDenoiser(context, model.tokenizer, run)
    elif isinstance(model, MaskedModel):
        denoiser = (FullDenoiser if model.sees_all else BlockDenoiser)(model, run)
    elif isinstance(model, MaskedLm):
        denoiser = MaskedLmDenoiser(model, run)
    else:
        raise TypeError(f"no loop runs a {type(model).__name__}")

    if settings.sampler == "verified":
        passes = decode_verified(context, rough, settings)
    else:
        passes = decode_classic(denoiser, rough, run)
    if settings.refine:
        passes = refine_blocks(passes, rough, denoiser, canvas, run)
    return denoiser.read_prompt_chunk, passes
