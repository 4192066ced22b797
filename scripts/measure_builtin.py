"""The built-in model's tokens a pass, its agreement with transformers, and quantising's cost."""

from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

import engine
from engine import Model, Run, Settings
from engine.models.hub import model_folder
from scripts.public_prompts import FILES, data_parser, public_tasks

Prompts = dict[str, list[str]]


def passes(prompts: Prompts) -> None:
    model = engine.load_model()
    variants: dict[str, Any] = {
        "as it is": nullcontext(),
        "without copies": patch("engine.decoding.verified.copies_after", lambda text: ()),
        "without the picker": patch.object(type(model), "picker", None),
        "with 14 cheap rows": patch.object(type(model.weights[0].decoder), "cheap_rows", 14),
    }
    for variant, change in variants.items():
        with change:
            means = {
                name: fmean(engine.generate(model, text).tokens_per_pass for text in texts)
                for name, texts in prompts.items()
            }
        means["mean"] = fmean(means.values())
        print(variant, *(f"{name} {mean:.2f}" for name, mean in means.items()), sep=", ")


def exactness(prompts: Prompts) -> None:
    model, settings = engine.load_model(precision="float32"), Settings(max_tokens=48)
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
    decoder = model.weights[0].decoder
    hidden = decoder.read(run.prompt_ids + run.output_ids[:-1], decoder.new_cache())
    return decoder.logits(hidden[len(run.prompt_ids) - 1 :]).log_softmax(-1).cpu()


def precisions(prompts: Prompts) -> None:
    """On answers sampled at creativity 0.7, so that no precision reads its own first choices."""
    usual, settings = engine.load_model(), Settings(max_tokens=96, creativity=0.7)
    runs = [engine.generate(usual, text, settings) for own in prompts.values() for text in own]
    exact = engine.load_model(precision="float32")
    theirs = torch.cat([_log_probabilities(exact, run) for run in runs])
    ids = torch.tensor([[id_] for run in runs for id_ in run.output_ids])
    print(
        f"float32: perplexity {theirs.gather(1, ids).mean().neg().exp():.3f} on {len(ids)} tokens"
    )
    for precision, by_library in (("int8", False), ("int8", True), ("int4", True)):
        with patch("engine.runtime.device._cpu_has_int8", return_value=not by_library):
            model = engine.load_model(precision=precision)
        ours = torch.cat([_log_probabilities(model, run) for run in runs])
        print(
            f"{precision}{', bitsandbytes' * by_library}: top token agrees "
            f"{(ours.argmax(-1) == theirs.argmax(-1)).float().mean():.1%}, "
            f"KL {(theirs.exp() * (theirs - ours)).sum(-1).mean():.4f}, "
            f"perplexity {ours.gather(1, ids).mean().neg().exp():.3f}",
            flush=True,
        )


def main() -> None:
    figures = {figure.__name__: figure for figure in (passes, exactness, precisions)}
    parser = data_parser(__doc__, 10)
    parser.add_argument("figure", choices=figures)
    arguments = parser.parse_args()
    tasks = {name: public_tasks(arguments.data, name, arguments.count) for name in FILES}
    figures[arguments.figure]({name: [t.prompt for t in own] for name, own in tasks.items()})


if __name__ == "__main__":
    main()
