"""Runs whose canvas holds pinned text: fill blanks, re-noise tokens, branch from a step."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile
from typing import Any

from engine.actions.generation import new_run
from engine.actions.pins import held_pins, whole_word_pins, with_pins
from engine.core.errors import PlaygroundError
from engine.core.messages import Message
from engine.core.runs import MOST_BLANKS, Edits, Run
from engine.core.settings import GOALS, LONGEST_BLOCK, Settings
from engine.models.model import Model

_BLANK = re.compile(r"\[mask(?:\s+(\d{1,9}))?\]", re.IGNORECASE)
_NEAR_A_PIN = 2  # tokens


@dataclass(frozen=True)
class Pin:
    """A token that is given, and never changes."""

    id: int
    text: bytes
    held: bool = field(default=False, compare=False)  # the user pinned it, so later edits keep it


@dataclass(frozen=True)
class Blank:
    """A position for the model to fill."""

    starts_word: bool = False


Slot = Pin | Blank
Part = str | int  # text, or a number of blanks


def parse_blanks(text: str) -> list[Part]:
    """Splits a text at its blanks: `[mask]` is one token's blank, and `[mask 4]` is four."""
    split = _BLANK.split(text)
    return [int(part or 1) if index % 2 else part for index, part in enumerate(split)]


def slots_from(model: Model, parts: Sequence[Part]) -> list[Slot]:
    """Tokenises the text between the blanks."""
    _require_text(model)
    blanks = sum(part for part in parts if isinstance(part, int))
    if not 0 < blanks <= MOST_BLANKS:
        raise PlaygroundError(
            f"The text has {blanks:,} blanks. Give it from 1 to {MOST_BLANKS:,}: [mask] is one, "
            "and [mask 4] is four."
        )
    model.prompts.refuse_if_huge(*(part for part in parts if isinstance(part, str)))
    parts = [part for part in parts if part]
    slots: list[Slot] = []
    spaced = False
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        if isinstance(part, int):
            slots += [Blank(spaced), *[Blank()] * (part - 1)]
            spaced = False
            continue
        # Tokens carry the space before them, so the blank takes it over and must give it back.
        spaced = isinstance(following, int) and part.endswith(" ")
        text = part[:-1] if spaced else part
        slots += [Pin(*spelled) for spelled in model.tokenizer.encode_spelled(text)]
    return slots


def fill_blanks(model: Model, parts: Sequence[Part], instruction: str, settings: Settings) -> Run:
    """Makes a run that fills the blanks between these parts.

    The text is the model's answer to `instruction`, or else a document of its own.
    """
    raw = not (instruction.strip() and model.use.takes_requests)
    messages = [Message("user", "" if raw else instruction)]
    return pinned_run(model, messages, raw, slots_from(model, parts), settings, closed=True)


def renoise(
    model: Model,
    run: Run,
    positions: Collection[int],
    pins: Mapping[int, str],
    settings: Settings,
) -> Run:
    """Denoises `positions` again; if there are none, all that follows the first pin.

    Positions count from the start of `run.answer_ids`. A pin is the text to put in place of the
    word there.
    """
    ids = run.answer_ids
    _require_in_answer(run, [*positions, *pins])
    pins = whole_word_pins(run, pins)
    if not (positions or pins):
        raise PlaygroundError("Nothing is selected. Choose tokens to re-noise, or pin one.")
    rewrites_rest = not positions and not (model.sees_all and fills_between(run, positions, pins))
    noised = range(min(pins), len(ids)) if rewrites_rest else positions
    if not (noised or rewrites_rest):  # it mends the text around each pin, and invents no more
        noised = {at + step for at in pins for step in range(-_NEAR_A_PIN, _NEAR_A_PIN + 1)}
        noised = {at for at in noised if at > min(pins) and at < len(ids) and run.pieces[ids[at]]}
    kept = [None if at in noised else id_ for at, id_ in enumerate(ids)]
    return _redo(model, run, with_pins(run, kept, pins), settings, open_ended=rewrites_rest)


def fills_between(run: Run, positions: Collection[int], pins: Mapping[int, str]) -> bool:
    """Whether re-noising leaves a gap between two pins of a text that no canvas model wrote.

    A chat model cannot see the second pin from there, and would stutter on reaching it.
    """
    pins = whole_word_pins(run, pins)
    has_gap = bool(pins) and max(pins) - min(pins) >= len(pins)
    return has_gap and not positions and not run.has_fixed_canvas


def branch(
    model: Model, run: Run, step: int, settings: Settings, pins: Mapping[int, str] | None = None
) -> Run:
    """Keeps what had settled by `step`, and the pins, and denoises the rest again."""
    if step not in range(len(run.frames)):
        raise PlaygroundError("Nothing is left to denoise there. Scrub back to an earlier step.")
    pins = held_pins(run) if pins is None else pins
    _require_in_answer(run, pins)
    settled = run.canvas(step).settled
    size = max(len(run.output_ids), max(settled, default=-1) + 1)
    kept = [token.id if (token := settled.get(at)) else None for at in range(size)]
    chosen = with_pins(run, [*run.prefix_ids, *kept], whole_word_pins(run, pins))
    return _redo(model, run, chosen, settings, open_ended=_is_open_ended(run))


def refill(model: Model, run: Run, settings: Settings) -> Run:
    """Makes a run with the same pins and blanks, whichever model made `run`."""
    size = run.settings.max_tokens if run.has_fixed_canvas else max(run.pinned) + 1
    given, held = [*run.prefix_ids, *map(run.pinned.get, range(size))], held_pins(run)
    chosen = [held.get(at, id_) for at, id_ in enumerate(given)]
    return _redo(model, run, chosen, settings, open_ended=size < run.settings.max_tokens)


def _is_open_ended(run: Run) -> bool:
    """Whether the model decided where the text ends."""
    return max(run.pinned, default=-1) + 1 < run.settings.max_tokens


def _require_text(model: Model) -> None:
    if not model.use.is_editable:
        raise PlaygroundError(f"{model.identity.name} does not write text. Choose another model.")


def _require_in_answer(run: Run, positions: Iterable[int]) -> None:
    if not set(positions) <= set(range(len(run.answer_ids))):
        raise PlaygroundError("That selection is not from this answer. Select the tokens again.")


def _redo(
    model: Model, run: Run, chosen: Sequence[int | str | None], settings: Settings, open_ended: bool
) -> Run:
    """Makes the new run. If it is `open_ended`, the model decides where the text ends."""
    _require_text(model)
    if run.finish_reason == "stop" and run.answer_ids and not run.pieces[run.answer_ids[-1]]:
        ends_at = len(run.answer_ids) - 1
        open_ended, chosen = open_ended or list(chosen[ends_at:]) == [None], chosen[:ends_at]
    open_ended = open_ended and model.use.chats
    while open_ended and chosen and chosen[-1] is None:
        chosen = chosen[:-1]
    slots = _translate(model, run, chosen)
    raw = run.raw or not model.use.takes_requests
    messages = run.messages if model.use.takes_requests else [Message("user", "")]
    # An answer that was cut off has no end to aim for.
    closed = not open_ended and (run.finish_reason == "stop" or not model.use.chats)
    return pinned_run(model, messages, raw, slots, settings, closed, open_ended)


def _translate(model: Model, run: Run, chosen: Sequence[int | str | None]) -> list[Slot]:
    """Keeps the run's own tokens if this is its model, and else goes by their text."""
    tokenizer, same = model.tokenizer, run.model.base_model == model.identity.base_model
    ids, offset = run.answer_ids, len(run.prefix_ids)
    slots: list[Slot] = []
    handed_space = False
    unspelt = ""  # white space for which this tokenizer has no token, so the next pin carries it
    for kind, group in groupby(enumerate(chosen), lambda pair: type(pair[1])):
        places = list(group)
        if kind is type(None):
            first = places[0][0]
            was_word = first < len(ids) and run.pieces[ids[first]].startswith(b" ")
            starts_word = first > 0 and (was_word or first - offset in run.edits.word_starts)
            slots += [Blank(starts_word or handed_space), *[Blank()] * (len(places) - 1)]
            continue
        kept = [id_ for _, id_ in places if isinstance(id_, int)]
        handed_space = False
        if kept and same:
            slots += map(Pin, run.model_ids(kept), map(run.pieces.__getitem__, kept))
        else:
            typed = "".join(word for _, word in places if isinstance(word, str))
            text = unspelt + run.decode(kept) + typed
            model.prompts.refuse_if_huge(text)
            following = chosen[places[-1][0] + 1 : places[-1][0] + 2]
            handed_space = text.endswith(" ") and list(following) == [None]
            text = text[:-1] if handed_space else text
            spelled = tokenizer.encode_spelled(text)
            slots += [Pin(*token, held=not kept) for token in spelled]
            unspelt = "" if spelled or list(following) == [None] else text
    return slots


def pinned_run(
    model: Model,
    messages: Sequence[Message],
    raw: bool,
    slots: Sequence[Slot],
    settings: Settings,
    closed: bool,
    open_ended: bool = False,
) -> Run:
    """A run over these slots. `closed` pins an end token after the last."""
    tokenizer = model.tokenizer
    blanks = sum(isinstance(slot, Blank) for slot in slots)
    if not open_ended and not blanks:
        raise PlaygroundError("Nothing is left to denoise. Select some tokens to re-noise.")
    if blanks > MOST_BLANKS:
        raise PlaygroundError(f"That is more than {MOST_BLANKS:,} blanks. Select fewer tokens.")
    if closed and tokenizer.end_of_turn is not None and not model.use.has_one_block:
        slots = [*slots, Pin(tokenizer.end_of_turn, b"")]
    pins = dict.fromkeys(slot for slot in slots if isinstance(slot, Pin))
    shown = {
        pin: pin.id if pin.text == tokenizer.piece(pin.id) else -number
        for number, pin in enumerate(pins, 1)
    }
    leading = [slot for slot in takewhile(pins.__contains__, slots) if isinstance(slot, Pin)]
    rest = slots[len(leading) :]
    pinned = {at: shown[slot] for at, slot in enumerate(rest) if isinstance(slot, Pin)}

    length = max(settings.max_tokens, len(rest) + 1) if open_ended else len(rest)
    no_goal: dict[str, Any] = dict.fromkeys(GOALS)  # the slots hold any pins
    settings = replace(settings, max_tokens=length, **no_goal)
    if rest and not model.fills_gaps:
        raise PlaygroundError(
            f"{model.identity.name} cannot keep text to the right pinned. Edit with another model."
        )
    if rest and settings.verifies:  # checking goes left to right, past the pins
        settings = replace(settings, sampler="confidence")
    if rest and model.sees_all and not open_ended:
        steps = settings.steps if settings.steps_per_block < settings.block_length else None
        settings = replace(settings, block_length=min(length, LONGEST_BLOCK), steps=steps)
    held = [at for at, slot in enumerate(slots) if isinstance(slot, Pin) and slot.held]
    run = new_run(model, messages, settings, prefix_ids=[pin.id for pin in leading], raw=raw)
    return replace(
        run,
        prefix_ids=[shown[pin] for pin in leading],
        pinned=pinned,
        edits=Edits(
            held=held,
            word_starts=[at for at, slot in enumerate(rest) if slot == Blank(starts_word=True)],
            word_ends=[at + 1 - len(leading) for at in held if at + 1 not in held],
            stand_ins={id_: pin.id for pin, id_ in shown.items() if id_ < 0},
        ),
        pieces={id_: pin.text for pin, id_ in shown.items()},
    )
