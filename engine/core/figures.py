"""Figures that are computed from a run's record, in the same way for every kind of run."""

from collections import Counter
from dataclasses import asdict

from engine.core.frames import Check
from engine.core.runs import Run


def is_verifiable(run: Run) -> bool:
    """Whether a base model stands behind the run, that its tokens could be checked against."""
    return bool(run.model.adapter_fingerprint) and not run.has_fixed_canvas


def count_checks(run: Run) -> Counter[Check | None]:
    """How many tokens settled in each way."""
    return Counter(token.check for token in run.canvas().settled.values())


def unverified_tokens(run: Run) -> int:
    """How many tokens settled leniently or unchecked, those kept from an earlier run too."""
    checks = count_checks(run)
    return checks["lenient"] + checks["unchecked"] + len(run.edits.unverified_prefix)


def restored_share(run: Run) -> float | None:
    """The share of a noised text's masks that came back as they were."""
    settled, noised = run.canvas().settled, run.edits.noised.items()
    marks = [at in settled and run.pieces[settled[at].id] == run.pieces[id_] for at, id_ in noised]
    return sum(marks) / len(marks) if marks else None


def peak_memory_bytes(run: Run) -> int:
    """The most memory that was in use after any pass."""
    return max((frame.memory_bytes for frame in run.frames), default=0)


def summary(run: Run) -> dict[str, object]:
    """What `generate --json` prints."""
    checks = count_checks(run)
    of_passes = {
        "output_ids": run.output_ids,
        "forward_passes": run.forward_passes,
        "tokens_per_pass": run.tokens_per_pass,
        "pass_budget": run.pass_budget,
        "lenient_tokens": checks["lenient"],
        "unchecked_tokens": checks["unchecked"],
        "peak_memory_bytes": peak_memory_bytes(run),
        "prompt_tokens": len(run.prompt_ids),
    }
    return {
        "tokens": run.token_count,
        "text": run.text,
        "finish_reason": run.finish_reason,
        "seconds": run.seconds,
        "first_frame_seconds": run.frames[0].seconds if run.frames else None,
        "tokens_per_second": run.tokens_per_second,
        **(of_passes if run.has_passes else dict.fromkeys(of_passes)),
        **({"restored": restored_share(run)} if run.edits.noised else {}),
        "settings": asdict(run.settings),
        "model": asdict(run.model),
        **run.particular_figures(),
    }
