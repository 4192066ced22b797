"""What can fairly be said of a race: its table, its headline, and the reasons behind that."""

from collections.abc import Iterator
from typing import Any

from engine import Run
from engine.core.figures import is_verifiable, peak_memory_bytes, summary, unverified_tokens
from engine.measure.race.result import Race, word_diff
from engine.uses import use_of
from mercury_ui.views.answer import describe_answer
from mercury_ui.views.run import view_of


def race_table(race: Race) -> list[tuple[str, ...]]:
    """A header, and then each figure's name with its value in each lane."""
    lanes = list(map(_figures, race.lanes))
    return [("", *race.names), *((name, *(lane[name] for lane in lanes)) for name in lanes[0])]


def _figures(run: Run) -> dict[str, str]:
    """A remote server tells neither its passes nor its memory, and may not count its tokens."""
    counted, local = summary(run)["tokens"] is not None, run.has_passes
    first = next((frame.seconds for frame in run.frames if frame.settled), None)
    figures = {
        "Total time": f"{run.seconds:.{2 + (run.seconds < 0.2)}f} s",
        "Time to first token": "–" if first is None else f"{first:.2f} s",
        "Tokens": str(run.token_count) if counted else "–",
        "Tokens a second": f"{run.tokens_per_second:.1f}" if counted else "–",
        "Passes": str(run.forward_passes) if local else "–",
        "Peak memory of the process": f"{peak_memory_bytes(run) / 1e9:.2f} GB" if local else "–",
    }
    return figures if run.frames else dict.fromkeys(figures, "–")  # that lane never ran


def describe_race(race: Race) -> dict[str, Any]:
    """The headline, the details and each lane's answer."""
    is_text = not race.diffusion.has_fixed_canvas
    is_comparable = is_text and race.finished and not race.identical
    return {
        "headline": {"text": race_headline(race), "won": is_won(race)},
        "identical": race.identical and race.finished,
        "explanations": race_explanations(race),
        "table": race_table(race),
        "diff": word_diff(race.baseline.text, race.diffusion.text) if is_comparable else None,
        "answers": [describe_answer(run, raced=race.diffusion) for run in race.lanes],
        "speeds": {
            name: run.tokens_per_second for name, run in zip(race.names, race.lanes, strict=True)
        }
        if race.speedup and use_of(race.diffusion.model).writes_text
        else None,
    }


def is_won(race: Race) -> bool:
    """Whether diffusion was quicker, with an answer that is known to be as good."""
    ours, theirs = race.diffusion, race.baseline
    if race.finished and (judgement := view_of(ours).race_judgement(theirs)):
        return judgement.level == "ok"
    quicker = round(race.speedup or 0, 2) > 1 and ours.seconds < theirs.seconds
    quicker &= all(round(lead, 2) > 1 for lead in race.leads.values())
    return quicker and (race.identical or (race.same_weights and not unverified_tokens(ours)))


def race_headline(race: Race) -> str:
    """The headline. It names a winner only where the answers are known to be as good."""
    ours, theirs = race.diffusion, race.baseline
    if not race.finished:
        return "The race was stopped, so there is no winner."
    if judgement := view_of(ours).race_judgement(theirs):
        return judgement.text
    waits = f"{ours.seconds:.1f} s against {theirs.seconds:.1f} s"
    if race.speedup is None:
        return f"A server gave no token count, so only the total times compare: {waits}."
    figures = f"{waits}, at {race.speedup:.2f}× the baseline's tokens a second"
    if leads := race.leads:
        figures = (
            f"{ours.seconds:.1f} s: {leads['plain']:.2f}× as fast as plain left to right, and "
            f"{leads['lookups']:.2f}× as fast as left to right with lookups"
        )
        if race.identical or not unverified_tokens(ours):
            return f"Diffusion took {figures}."
    if not race.identical and not race.same_weights:
        return f"Two models, two answers, so read both. Diffusion took {figures}."
    if not race.identical and ours.has_fixed_canvas:
        return f"Two orders, two answers, so read both. Diffusion took {figures}."
    if not race.identical and unverified_tokens(ours):
        return f"Diffusion's answer differs, and is likely worse. It took {figures}."
    if is_won(race):
        return f"Diffusion was faster: {figures}."
    if round(race.speedup, 2) == 1:
        return f"Diffusion was as fast as the baseline: {waits}."
    return f"Diffusion was slower: {figures}."


def race_explanations(race: Race) -> list[str]:
    """Why the speeds differ, why the texts do, and what the baseline is."""
    if explanations := view_of(race.diffusion).race_explanations(race.baseline):
        return explanations
    remote = [
        f"The {'baseline' if run.baseline else 'diffusion'} lane is {run.model.base_model} on "
        f"the endpoint {run.model.name}. Its time includes the network. It shows the chunks "
        "that the server sent, and the server's token count."
        for run in (race.diffusion, race.baseline)
        if not run.has_passes
    ]
    return [*_why_speeds_differ(race), *_why_texts_differ(race), *remote, *_baseline(race)]


def _why_speeds_differ(race: Race) -> Iterator[str]:
    ours, theirs = race.diffusion, race.baseline
    is_local = ours.has_passes and theirs.has_passes
    if race.finished and is_local and min(ours.forward_passes, theirs.forward_passes) > 1:
        cost = _seconds_a_pass(ours) / _seconds_a_pass(theirs)
        yield (
            f"It settled {ours.tokens_per_pass:.2f} tokens a pass, and a pass took {cost:.2f}× "
            "as long as the baseline's."
        )
        if looked_up := _looked_up(ours):
            has_rival = race.third or theirs.with_lookups
            fair = " The lane with lookups gets those too." if has_rival else ""
            yield (
                f"Lookups, not diffusion, supplied {looked_up} of its {ours.token_count} "
                "tokens: they were copied from earlier text or from the training answers, "
                f"and verified.{fair}"
            )


def _why_texts_differ(race: Race) -> Iterator[str]:
    ours = race.diffusion
    if race.finished and not race.identical and race.same_weights and is_verifiable(ours):
        yield (
            f"{unverified_tokens(ours)} of its tokens were kept leniently or unchecked."
            if unverified_tokens(ours)
            else f"Every token was verified, but in {ours.model.precision} rounding depends on "
            "how many rows share a pass, and tipped a near-tie."
        )
        yield from _parting(race)
    if ours.settings.has_goal and not race.same_weights:
        yield "The baseline got the request alone, since it cannot write toward a goal."


def _baseline(race: Race) -> Iterator[str]:
    ours, theirs = race.diffusion, race.baseline
    if not theirs.has_passes:
        return
    setup = f"{theirs.model.device}, {theirs.model.precision}"
    if race.same_weights:
        aids = "a KV cache and the same lookups" if theirs.with_lookups else "a KV cache"
        aids = "one token a pass" if theirs.has_fixed_canvas else f"with {aids}"
        about = f"the same weights, left to right, {aids}, on the same runtime ({setup})"
    else:
        # Our runtime fingerprints the weights that it reads, and transformers does not.
        runtime = "our runtime" if theirs.model.base_fingerprint else "transformers"
        name = theirs.model.base_model
        about = f"{name}, another model, with a KV cache, on {runtime} ({setup})"
    warmed = "Both were warmed up, and" if ours.has_passes else "It was warmed up, and the two"
    yield f"The baseline is {about}. {warmed} ran in turn."
    sizes = [round(run.model.parameters / 1e6) for run in (ours, theirs)]
    if all(sizes) and not race.same_weights and sizes[0] != sizes[1]:
        yield (
            f"The two differ in size: {sizes[0]:,} million parameters against the baseline's "
            f"{sizes[1]:,} million. That explains some of any gap, in speed or in quality."
        )


def _parting(race: Race) -> list[str]:
    """Where two answers from one tokenizer first differ."""
    runs = race.diffusion, race.baseline
    settled = [sorted(run.canvas().settled.items()) for run in runs]
    for (position, ours), (_, theirs) in zip(*settled, strict=False):
        if ours.id != theirs.id:
            one, other = (
                f"“{run.decode([token.id]).strip()}” ({token.confidence:.0%} likely)"
                for run, token in zip(runs, (ours, theirs), strict=True)
            )
            return [f"They part at token {position + 1}: {one} against the baseline's {other}."]
    return []


def _seconds_a_pass(run: Run) -> float:
    return max(run.frames[-1].seconds - run.frames[0].seconds, 1e-9) / (run.forward_passes - 1)


def _looked_up(run: Run) -> int:
    """How many accepted tokens had not been drafts. Refining hides which those were."""
    if not run.settings.verifies or run.retired_settings:
        return 0
    canvas, count = run.blank_canvas(), 0
    for frame in run.frames:
        checked = [token for token in frame.settled if token.check in ("exact", "lenient")]
        count += sum(token.position not in canvas.drafts for token in checked[:-1])
        canvas.apply(frame)  # the last one checked was the base model's own
    return count
