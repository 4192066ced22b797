"""Noise and restore: masks a share of a text, as training does, for the model to denoise."""

import random
from dataclasses import replace

from engine.actions.editing import Blank, Pin, pinned_run
from engine.checks.base.blocks import find_code
from engine.core.errors import PlaygroundError
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import LONGEST_BLOCK, Settings
from engine.models.model import Model

USUAL_NOISE = 0.5
USUAL_STEPS = 16


def noise(model: Model, text: str, share: float, settings: Settings) -> Run:
    """A run that restores the text. With one seed, more noise only adds masks."""
    if not (isinstance(share, int | float) and 0 < share <= 1):
        raise PlaygroundError(f"The noise is {share!r}. Choose a share above 0, up to 1.")
    if not (model.sees_all and model.fills_gaps):
        raise PlaygroundError(
            f"{model.identity.name} cannot read a text on both sides of a mask. Choose modernbert."
        )
    if not text.strip():
        raise PlaygroundError("The text is empty. Paste some prose or code.")
    if model.tokenizer.is_longer_than(text, LONGEST_BLOCK - 1):
        raise PlaygroundError(f"The text has over {LONGEST_BLOCK - 1} tokens. Paste a part of it.")
    text, language = _unfenced(text)
    pins = [Pin(*spelled) for spelled in model.tokenizer.encode_spelled(text)]
    order = random.Random(settings.seed).sample(range(len(pins)), len(pins))
    masked = sorted(order[: max(round(share * len(pins)), 1)])
    slots = [Blank() if at in masked else pin for at, pin in enumerate(pins)]
    settings = replace(settings, steps=settings.steps or USUAL_STEPS, block_length=LONGEST_BLOCK)
    run = pinned_run(model, [Message("user", "")], True, slots, settings, closed=True)
    # The hidden tokens keep their own spelling, under ids that no other token has.
    hidden = {at - len(run.prefix_ids): -len(pins) - 2 - at for at in masked}
    pieces = {id_: pins[at].text for at, id_ in zip(masked, hidden.values(), strict=True)}
    edits = replace(run.edits, noised=hidden, language=language)
    return replace(run, edits=edits, pieces=run.pieces | pieces)


def _unfenced(text: str) -> tuple[str, str]:
    """A text that is all one block of code, as that code and its language."""
    blocks, lines = find_code(text := text.strip("\n")), text.count("\n") + 1
    if len(blocks) == 1 and len(blocks[0].lines) >= lines and blocks[0].language:
        return blocks[0].code, blocks[0].language
    return text, ""
