"""New runs made from a finished one: continue it, try it again, or repair its code."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from threading import Event

from engine.actions.editing import refill
from engine.actions.generation import decode, new_run
from engine.actions.restoring import noise
from engine.checks.answer import check_run
from engine.checks.base.blocks import find_code
from engine.checks.base.findings import Finding
from engine.core.errors import PlaygroundError
from engine.core.frames import Frame
from engine.core.insights import Insights
from engine.core.runs import Edits, Run
from engine.core.settings import Settings
from engine.decoding.scheduler import Work
from engine.models.model import Model
from engine.uses import use_of

REPAIR_TRIES = 3
_RETRY_CREATIVITY = 0.7
_REPAIR_CREATIVITY = 0.4


def fresh_seed() -> int:
    """A random seed that is short enough to type again."""
    return secrets.randbelow(1_000_000)


def _ids_for(model: Model, run: Run, ids: list[int]) -> list[int]:
    """Tokenises the text again if the model has been switched since `run`."""
    if run.model.base_model == model.identity.base_model:
        return run.model_ids(ids)
    return model.tokenizer.encode_plain(run.decode(ids))


def continuation(model: Model, run: Run, settings: Settings) -> Run:
    """Goes on from a stopped or cut-off answer, for up to `settings.max_tokens` more.

    With the same model and settings it is the same run, made longer, so it gives the text that
    was cut off. Otherwise the text so far becomes the given start of a new run.
    """
    same_weights = run.model == model.identity
    if same_weights and run.has_fixed_canvas:  # its canvas cannot grow
        return _reopened(run, run.settings)
    longer = replace(
        settings, max_tokens=len(run.output_ids) + settings.max_tokens, seed=run.settings.seed
    )
    unchanged = _alike(longer) == _alike(run.settings)
    if same_weights and unchanged and not (run.retired_settings or run.has_random_noise):
        given = run.model_ids(run.prefix_ids)
        new_run(model, run.messages, longer, prefix_ids=given, raw=run.raw)  # it must fit
        reach = max([*run.pinned, *(t.position for f in run.frames for t in f.tokens)], default=0)
        return _reopened(run, replace(longer, max_tokens=max(longer.max_tokens, reach + 1)))
    return _starting_with(model, run, run.answer_ids, settings, run.raw)


def _alike(settings: Settings) -> Settings:
    return replace(settings, max_tokens=1, steps=settings.steps_per_block)


def _reopened(run: Run, settings: Settings) -> Run:
    frames, pieces = list(run.frames), dict(run.pieces)
    return replace(
        run,
        settings=settings,
        frames=frames,
        pieces=pieces,
        finish_reason=None,
        insights=Insights(),
    )


def _starting_with(model: Model, run: Run, kept: list[int], settings: Settings, raw: bool) -> Run:
    """A new run whose answer starts with `kept`, the first of `run.answer_ids`."""
    offset, settled = len(run.prefix_ids), run.canvas().settled.items()
    doubted = [offset + at for at, token in settled if token.check in ("lenient", "unchecked")]
    unverified = sorted(at for at in [*run.edits.unverified_prefix, *doubted] if at < len(kept))
    new = new_run(model, run.messages, settings, prefix_ids=_ids_for(model, run, kept), raw=raw)
    is_same_tokens = len(new.prefix_ids) == len(kept)
    held = [at for at in run.edits.held if at < len(kept) and is_same_tokens]
    word_ends = [0] if len(kept) - 1 in held else []
    return replace(new, edits=Edits(unverified_prefix=unverified, held=held, word_ends=word_ends))


def settings_on(model: Model, run: Run) -> Settings:
    """The run's settings, or as many of them as another family can take."""
    try:
        model.check(run.settings)
    except PlaygroundError:
        kept = ("steps", "max_tokens", "creativity", "seed", "system", "mode")
        return model.settings(**{name: getattr(run.settings, name) for name in kept})
    return run.settings


def rerun(model: Model, run: Run) -> Run:
    """Makes a run with the same prompt, settings and given text, whichever model made `run`."""
    settings = settings_on(model, run)
    if noised := run.edits.noised:
        share = len(noised) / len(model.tokenizer.encode_plain(run.original))
        return noise(model, run.original.join(run.edits.fences), min(share, 1), settings)
    if run.pinned and use_of(run.model).is_editable and not settings.has_goal:  # or they are given
        return refill(model, run, settings)
    prefix = model.tokenizer.encode_plain(run.decode(run.prefix_ids)) if run.prefix_ids else []
    return new_run(
        model, run.messages, settings, baseline=run.baseline, prefix_ids=prefix, raw=run.raw
    )


def retry_settings(settings: Settings) -> Settings:
    """Settings with a new seed and some creativity, without which a retry would repeat itself."""
    return replace(settings, seed=fresh_seed(), creativity=settings.creativity or _RETRY_CREATIVITY)


def repair_settings(model: Model, broken: Run, seed: int) -> Settings:
    """Returns settings with full steps, and enough creativity to write something else."""
    return replace(
        settings_on(model, broken),
        sampler=model.use.limits.defaults.sampler,
        steps=model.use.limits.defaults.steps,
        creativity=_REPAIR_CREATIVITY,
        seed=seed,
    )


def _code_findings(run: Run) -> list[Finding]:
    return check_run(run, "code")


def first_fault(run: Run) -> Finding | None:
    """The first syntax error in the answer's code."""
    return next((found for found in _code_findings(run) if found.verdict == "error"), None)


def is_mended(attempt: Run) -> bool:
    """Whether no error is left, and the faulty block parses. It must not have vanished."""
    kept = attempt.decode(attempt.prefix_ids)
    blocks_before = sum(block.closed for block in find_code(kept))
    verdicts = [finding.verdict for finding in _code_findings(attempt)]
    return "error" not in verdicts and "ok" in verdicts[blocks_before:]


def ids_before_line(run: Run, line: int) -> list[int]:
    """The answer's tokens up to the one that holds the break before `line`.

    That token goes too: it often carries the line's indentation, which may be the fault.
    """
    ids, breaks = run.answer_ids, 0
    for index, id_ in enumerate(ids):
        breaks += run.pieces[id_].count(b"\n")
        if breaks >= line - 1:
            return ids[:index]
    return ids


def repair(
    model: Model,
    broken: Run,
    cancel: Event,
    next_seed: Callable[[], int] = fresh_seed,
    max_tokens: int = 1,
) -> Work[Run | Frame]:
    """Yields each attempt as it starts, then its frames. Stops at the first that is mended.

    An attempt may be as long as the broken answer was allowed to be, or `max_tokens` if more.
    A broken answer is garbled, and does not just have slips. Letting the proofreader try first
    made a fifth of them parse, but none of those pass its tests.
    """
    fault = first_fault(broken)
    if fault is None:
        raise PlaygroundError("This answer has no syntax error to repair.")
    block = next(b for b in reversed(find_code(broken.text)) if b.first_line <= fault.line)
    for attempt_index in range(REPAIR_TRIES):
        # A parser often notices a fault late, so each try starts a line earlier.
        kept = ids_before_line(broken, max(fault.line - attempt_index, block.first_line))
        settings = repair_settings(model, broken, next_seed())
        room = model.context - len(broken.prompt_ids) - len(_ids_for(model, broken, kept))
        settings = replace(settings, max_tokens=min(max(settings.max_tokens, max_tokens), room))
        attempt = _starting_with(model, broken, kept, settings, raw=False)
        yield from decode(model, attempt, cancel, from_start=True)
        if cancel.is_set() or is_mended(attempt):
            return
