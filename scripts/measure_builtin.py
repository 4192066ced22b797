"""The built-in model's tokens a pass, its agreement with transformers, and quantising's cost."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

import engine
from engine import Model, Run, Settings
from engine.measure.bench import entrants
from engine.measure.bench.table import BASELINE, take_turns
from engine.models.hub import model_folder
from engine.uses.use import LOOKUP
from scripts.public_prompts import FILES, data_parser, public_tasks

Prompts = dict[str, list[str]]
Kinds = tuple[tuple[str, bool], ...]  # each precision, and whether bitsandbytes supplies it

_QUANTISED = (("int8", False), ("int8", True), ("int4", True))


def passes(name: str, prompts: Prompts) -> None:
    """What each source of drafts is worth. The variants take turns on each prompt."""
    model = engine.load_model(name)
    variants: dict[str, Callable[[], AbstractContextManager[object]]] = {
        "as it is": nullcontext,
        "without lookups": lambda: patch("engine.uses.chat.verified.plan.look_up", lambda *_: ()),
        "without the picker": lambda: patch.object(type(model), "picker", None),
    }

    def changed(variant: str, run: Run) -> entrants.Timing:
        with variants[variant]():
            return entrants.ours(model, baseline=False)(run)

    field: dict[str, entrants.Entrant] = {name: partial(changed, name) for name in variants}
    field[LOOKUP] = entrants.ours(model, baseline=True, with_lookups=True)
    field[BASELINE] = entrants.ours(model, baseline=True)
    list(take_turns(field, [engine.new_run(model, "Hi", Settings())]))  # to warm up
    sets = {
        kind: list(take_turns(field, [engine.new_run(model, text, Settings()) for text in texts]))
        for kind, texts in prompts.items()
    }
    sets["all"] = [timings for rounds in sets.values() for timings in rounds]
    for variant, (kind, rounds) in product([*variants, LOOKUP], sets.items()):
        pairs = [(timings[variant], timings[BASELINE]) for timings in rounds]
        rate = fmean(own.tokens / own.passes for own, _ in pairs)
        lead = median(a.tokens / a.seconds / (b.tokens / b.seconds) for a, b in pairs)
        same = sum(own.text == plain.text for own, plain in pairs)
        print(f"{variant}, {kind}: {rate:.2f} tokens a pass, lead {lead:.2f}, {same} identical")


def exactness(name: str, prompts: Prompts) -> None:
    """Whether answers equal those of transformers, and of the baseline when sampling."""
    model, settings = engine.load_model(name, precision="float32"), Settings(max_tokens=48)
    loader: Any = AutoModelForCausalLM
    reference = loader.from_pretrained(model_folder(model.identity.base_model), dtype=torch.float32)
    texts, greedy, sampled = [text for own in prompts.values() for text in own], 0, 0
    for seed, prompt in enumerate(texts):
        run = engine.generate(model, prompt, settings)
        ids = torch.tensor([run.prompt_ids])
        theirs = reference.generate(ids, max_new_tokens=settings.max_tokens, do_sample=False)
        greedy += run.prompt_ids + run.output_ids == theirs[0].tolist()
        lively = replace(settings, creativity=0.7, seed=seed)
        ours, plain = (engine.generate(model, prompt, lively, baseline=b) for b in (False, True))
        sampled += ours.output_ids == plain.output_ids
    print(f"of {len(texts)}: {greedy} equal transformers, {sampled} the baseline at 0.7")


@torch.inference_mode()
def _log_probabilities(model: Model, run: Run) -> Tensor:
    assert model.judge
    chunks = model.judge.logits_after(run.prompt_ids + run.output_ids[:-1], len(run.prompt_ids) - 1)
    return torch.cat(list(chunks)).log_softmax(-1).cpu()


def precisions(name: str, prompts: Prompts, kinds: Kinds = _QUANTISED) -> None:
    """Compares each precision with float32, on sampled answers that are none's first choice."""
    usual, settings = engine.load_model(name), Settings(max_tokens=96, creativity=0.7)
    runs = [engine.generate(usual, text, settings) for own in prompts.values() for text in own]
    exact = engine.load_model(name, precision="float32")
    theirs = torch.cat([_log_probabilities(exact, run) for run in runs])
    ids = torch.tensor([[id_] for run in runs for id_ in run.output_ids])
    print(
        f"float32: perplexity {theirs.gather(1, ids).mean().neg().exp():.3f} on {len(ids)} tokens"
    )
    for precision, by_library in kinds:
        with patch("engine.runtime.device._cpu_has_int8", return_value=not by_library):
            model = engine.load_model(name, precision=precision)
        ours = torch.cat([_log_probabilities(model, run) for run in runs])
        print(
            f"{precision}{', bitsandbytes' * by_library}: top token agrees "
            f"{(ours.argmax(-1) == theirs.argmax(-1)).float().mean():.1%}, "
            f"KL {(theirs.exp() * (theirs - ours)).sum(-1).mean():.4f}, "
            f"perplexity {ours.gather(1, ids).mean().neg().exp():.3f}",
            flush=True,
        )


def float16(name: str, prompts: Prompts) -> None:
    """The same for the default of Macs and older GPUs."""
    precisions(name, prompts, (("float16", False),))


def main() -> None:
    """Runs the script."""
    measures: list[Callable[..., None]] = [passes, exactness, precisions, float16]
    figures = {figure.__name__: figure for figure in measures}
    parser = data_parser(__doc__, 10)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("--offset", type=int, default=0, help="take each prompt's Nth successor")
    arguments = parser.parse_args()
    tasks = {n: public_tasks(arguments.data, n, arguments.count, arguments.offset) for n in FILES}
    figures[arguments.figure](
        arguments.model, {name: [t.prompt for t in own] for name, own in tasks.items()}
    )


if __name__ == "__main__":
    main()
