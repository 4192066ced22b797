"""The built-in model's tokens a pass, its speed, and its agreement with transformers."""

import time
from dataclasses import replace
from statistics import fmean, median
from typing import Any

import torch
from transformers import AutoModelForCausalLM

import engine
from engine import Model, Run, Settings
from engine.models.hub import model_folder
from scripts.public_prompts import FILES, data_parser, public_tasks


def reference_for(model: Model) -> Any:
    folder = model_folder(model.identity.base_model)
    reference: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=model.placement.dtype)
    return reference.to(model.device)


def reference_answer(reference: Any, run: Run) -> tuple[list[int], float]:
    ids, started = torch.tensor([run.prompt_ids], device=reference.device), time.perf_counter()
    output = reference.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=run.settings.max_tokens,
        do_sample=False,
    )
    return output[0, ids.shape[1] :].tolist(), time.perf_counter() - started


def passes(model: Model, prompts: dict[str, list[str]]) -> None:
    means = []
    for name, texts in prompts.items():
        runs = [engine.generate(model, text) for text in texts]
        means.append(fmean(run.tokens_per_pass for run in runs))
        pooled = sum(len(run.output_ids) for run in runs) / sum(run.forward_passes for run in runs)
        print(f"{name}: {means[-1]:.2f} tokens a pass (pooled: {pooled:.2f})", flush=True)
    print(f"mean: {fmean(means):.2f}")


def speed(model: Model, prompts: list[str]) -> None:
    reference, settings, rows, identical = reference_for(model), Settings(max_tokens=96), [], 0
    warm_up = engine.generate(model, "Hello", Settings(max_tokens=8))
    reference_answer(reference, warm_up)
    for prompt in prompts:
        ours, plain = (engine.generate(model, prompt, settings, baseline=b) for b in (False, True))
        ids, seconds = reference_answer(reference, ours)
        rows.append((ours.tokens_per_second, plain.tokens_per_second, len(ids) / seconds))
        identical += ours.text == plain.text
    for column, name in enumerate(("verified", "baseline", "transformers")):
        ratios = [row[0] / row[column] for row in rows]
        print(
            f"{name}: {median(row[column] for row in rows):.1f} tokens a second; verified is "
            f"{median(ratios):.2f} times that ({min(ratios):.2f} to {max(ratios):.2f})"
        )
    print(f"{model.identity.precision}: {identical} of {len(rows)} identical to the baseline")


def exactness(model: Model, prompts: list[str]) -> None:
    reference, settings, greedy, sampled = reference_for(model), Settings(max_tokens=64), 0, 0
    for seed, prompt in enumerate(prompts):
        run = engine.generate(model, prompt, settings)
        greedy += run.output_ids == reference_answer(reference, run)[0]
        lively = replace(settings, creativity=0.7, seed=seed)
        ours, plain = (engine.generate(model, prompt, lively, baseline=b) for b in (False, True))
        sampled += ours.output_ids == plain.output_ids
    print(f"of {len(prompts)}: {greedy} equal transformers, {sampled} the baseline at 0.7")


def main() -> None:
    parser = data_parser(__doc__, 10)
    parser.add_argument("figure", choices=("passes", "speed", "exactness"))
    arguments = parser.parse_args()
    prompts = {
        name: [task.prompt for task in public_tasks(arguments.data, name, arguments.count)]
        for name in FILES
    }
    model = engine.load_model(precision="float32" if arguments.figure == "exactness" else "auto")
    if arguments.figure == "passes":
        passes(model, prompts)
    else:
        measure = speed if arguments.figure == "speed" else exactness
        measure(model, [text for texts in prompts.values() for text in texts])


if __name__ == "__main__":
    main()
