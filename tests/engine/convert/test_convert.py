import itertools
import math
import random
import shlex
from functools import partial
from types import SimpleNamespace

import pytest
import torch

import engine
from engine import PlaygroundError, Settings
from engine.convert.conversion import convert
from engine.convert.training.job import ExampleFile, split_examples
from engine.convert.training.muon import Muon, orthogonalised
from engine.models.causal_lm import load_causal_lm
from engine.models.trained.adapter_files import read_description
from engine.runtime.decoder import Window
from engine.runtime.device import choose_placement
from engine.runtime.windows import run_windows
from engine.uses.chat.adapter import picker_tensors
from engine.uses.chat.training.examples import ChatExample, write_chat_examples
from engine.uses.chat.training.objective import (
    Target,
    draw_windows,
    held_out_accuracy,
    list_targets,
    score_entropy_loss,
)
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.training.trainer import DrafterTrainer, groups_of_like_work, new_lora
from mercury_ui.cli import main
from tests.tiny import write_base

BRIEF = 0.02  # minutes


def some_examples(base, prompts=()):
    recipe = DrafterRecipe(writing_batch=6, longest_answer=24)
    return write_chat_examples(base, recipe, [], prompts, 600, lambda: None)


@pytest.mark.parametrize("rows", [1, 40, 4000])
def test_batched_answers_are_the_models_own(tiny, monkeypatch, rows):
    monkeypatch.setattr("engine.convert.training.teacher._PREFILL_ROWS", rows)
    examples = some_examples(tiny.base, ["Why?", "A much longer question?"])
    assert {"Why?", "A much longer question?"} < {example.question for example in examples}
    for example in examples:
        alone = engine.generate(tiny, example.question, Settings(max_tokens=24), baseline=True)
        assert example.answer_ids == alone.output_ids


def test_targets_by_hand():
    windows = [Window(10, [None, None, 7, None]), Window(13, [None, None])]
    assert list_targets(windows, 15, DrafterRecipe()) == [
        Target(0, 11, 1.0),
        Target(2, 13, math.exp(-2 / 4)),
        Target(3, 14, math.exp(-2 / 4)),
        Target(4, 14, 1.0),
    ]


def test_windows_reveal_the_true_text_but_never_their_first_row():
    example = ChatExample("", list(range(5)), list(range(5, 900)))
    windows = draw_windows(example, DrafterRecipe(), random.Random(0))
    assert max(len(window.tokens) for window in windows) == 32
    assert all(window.tokens[0] is None and window.start >= 5 for window in windows)
    shown = [(at, id_) for w in windows for at, id_ in enumerate(w.tokens, w.start) if id_]
    assert shown
    assert all(position == id_ for position, id_ in shown)


@pytest.mark.parametrize(
    ("precision", "muon"), [("float32", None), ("bfloat16", None), ("int8", None), ("int8", 0.04)]
)
def test_training_teaches_the_adapter(tiny_base, precision, muon):
    base = load_causal_lm(str(tiny_base), choose_placement("cpu", precision))
    examples = some_examples(base)[:1]
    recipe = DrafterRecipe(
        learning_rate=0.02, muon_learning_rate=muon, rows_per_step=30, warmup_steps=2
    )
    trainer = DrafterTrainer(base.decoder, new_lora(base.decoder, recipe), recipe)
    before = held_out_accuracy(base.decoder, trainer.working_lora(), examples)
    for step in range(120):
        trainer.step(examples, step / 120)
    after = held_out_accuracy(base.decoder, trainer.working_lora(), examples)
    assert sum(after) / 4 > sum(before) / 4 + 0.3


@pytest.mark.parametrize("muon", [None, 0.04])
def test_a_restored_trainer_takes_the_same_next_step(tiny, tmp_path, muon):
    decoder, examples = tiny.base.decoder, some_examples(tiny.base)
    recipe = DrafterRecipe(rows_per_step=30, muon_learning_rate=muon)
    first, second = (DrafterTrainer(decoder, new_lora(decoder, recipe), recipe) for _ in range(2))
    first.step(examples, 0)
    first.save(tmp_path / "checkpoint")
    second.restore(tmp_path / "checkpoint")
    first.step(examples, 0.5)
    second.step(examples, 0.5)
    torch.testing.assert_close(second.lora.tensors, first.lora.tensors)
    torch.testing.assert_close(second.extra_state(), first.extra_state())


def test_a_checkpoint_of_adamw_resumes_under_muon(tiny, tmp_path):
    decoder, examples = tiny.base.decoder, some_examples(tiny.base)
    recipes = [DrafterRecipe(rows_per_step=30, muon_learning_rate=rate) for rate in (None, 0.04)]
    first, second = (
        DrafterTrainer(decoder, new_lora(decoder, recipe), recipe) for recipe in recipes
    )
    first.step(examples, 0)
    first.save(tmp_path / "checkpoint")
    second.restore(tmp_path / "checkpoint")
    torch.testing.assert_close(second.lora.tensors, first.lora.tensors)
    second.step(examples, 0.5)
    assert second.tally.steps == 2


def test_workers_get_examples_of_like_size():
    examples = [ChatExample("", [1] * p, [5] * a) for p, a in [(2, 9), (2, 40), (99, 9), (2, 41)]]
    assert groups_of_like_work(examples, 2, DrafterRecipe()) == [[3, 1], [2, 0]]
    assert groups_of_like_work(examples, 3, DrafterRecipe()) == [[3, 1, 2], [0]]


@pytest.mark.parametrize("shape", [(3, 50), (50, 3)])
def test_muon_steps_as_pytorchs_does(shape):
    gradients = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.zeros(shape, requires_grad=True) for _ in range(2))
    optimisers = [
        Muon([("", ours)], 0.1, 0.85),
        torch.optim.Muon([theirs], 0.1, 0, 0.85, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.35 * ours.norm()  # theirs is orthogonal to within 30%
    assert torch.linalg.svdvals(orthogonalised(gradients[0])) == pytest.approx([1] * 3, abs=1e-3)
    assert not orthogonalised(torch.zeros(shape)).any()


def test_slow_evaluations_are_made_less_often(tiny_base, tmp_path, monkeypatch):
    now, evaluated = [0], []

    def step(trainer, *_):
        now[0] += 60
        trainer.tally.steps += 1

    def evaluate(*_):
        evaluated.append(now[0] // 60)
        now[0] += 120
        return [0.0]

    clock = SimpleNamespace(monotonic=lambda: now[0])
    monkeypatch.setattr("engine.convert.training.job.time", clock)
    monkeypatch.setattr(DrafterTrainer, "step", step)
    monkeypatch.setattr(DrafterTrainer, "evaluate", evaluate)
    recipe = partial(DrafterRecipe, writing_share=0, longest_answer=8)
    monkeypatch.setattr("engine.uses.chat.training.conversion.DrafterRecipe", recipe)
    convert(str(tiny_base), tmp_path / "out", minutes=100)
    assert evaluated == [1, 68, 100]  # two minutes are 3% of 67


def test_a_torn_example_file_loses_only_its_last_line(tmp_path):
    path, example = tmp_path / "examples.jsonl", ChatExample("q", [1], [2, 3])
    ExampleFile(path, ChatExample).add([example])
    path.write_bytes(path.read_bytes() + b'{"question": "cut')
    ExampleFile(path, ChatExample).add([example])
    assert ExampleFile(path, ChatExample).examples == [example, example]


def test_held_out_examples_stay_held_out_as_more_are_written():
    for count in (2, 40, 1000):
        training, held_out = split_examples(range(count))
        assert sorted(training + held_out) == list(range(count))
        assert set(held_out) <= set(split_examples(range(5000))[1])


@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_convert_writes_an_adapter_that_loads_and_can_be_continued(tmp_path, kind):
    base, output = str(write_base(tmp_path / "base", kind)), tmp_path / "adapter"
    training = convert(base, output, minutes=BRIEF)
    assert training.window_rows > 0
    assert f"--input {shlex.quote(base)}" in training.command
    assert engine.load_model(str(output)).identity.family == "adapter"
    convert(base, output, minutes=BRIEF)
    convert(str(output), tmp_path / "further", minutes=BRIEF)
    assert [len(read_description(f).trainings) for f in (output, tmp_path / "further")] == [2, 3]


def test_a_long_conversion_fits_a_picker_and_a_short_one_keeps_it(tiny_base, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "engine.uses.chat.training.conversion.DrafterRecipe",
            partial(DrafterRecipe, least_picker_guesses=10),
        )
        convert(str(tiny_base), tmp_path, minutes=BRIEF)
    fitted = picker_tensors(tmp_path)
    assert engine.load_model(str(tmp_path)).picker
    convert(str(tmp_path), tmp_path, minutes=1e-4)
    torch.testing.assert_close(picker_tensors(tmp_path), fitted)


def test_an_interrupted_conversion_resumes(tiny_base, tmp_path, monkeypatch):
    reached = []
    monkeypatch.setattr(
        "engine.uses.chat.training.conversion.DrafterRecipe",
        partial(DrafterRecipe, rows_per_step=30, writing_batch=8, longest_answer=24),
    )

    def interrupt(progress):
        if not progress.is_writing and progress.seconds > 90:
            reached.append(progress.seconds)
            raise KeyboardInterrupt

    # Each look at the clock costs a second, whatever the machine's speed.
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr("engine.convert.training.job.time", clock)
    monkeypatch.setattr("engine.uses.chat.training.examples.time", clock)
    monkeypatch.setattr("engine.convert.training.teacher.time", clock)
    with pytest.raises(KeyboardInterrupt):
        convert(str(tiny_base), tmp_path / "out", minutes=2.5, on_progress=interrupt)
    resumed = []
    convert(str(tiny_base), tmp_path / "out", minutes=2.5, on_progress=resumed.append)
    assert not resumed[0].is_writing
    assert reached[0] - 10 < resumed[0].seconds <= reached[0] + 1
    assert resumed[0].window_rows > 20 * 30
    assert not any(tmp_path.rglob("checkpoint-*"))


def test_convert_never_overwrites_another_models_adapter(tiny_adapter, tmp_path):
    before = (tiny_adapter / "adapter.safetensors").read_bytes()
    with pytest.raises(PlaygroundError, match="trained on other weights"):
        convert(str(write_base(tmp_path, seed=9)), tiny_adapter, minutes=BRIEF)
    assert (tiny_adapter / "adapter.safetensors").read_bytes() == before


def test_the_score_entropy_loss_is_weighted_cross_entropy_and_trains(tiny, tiny_base, tmp_path):
    decoder, (example, *_) = tiny.base.decoder, some_examples(tiny.base)
    ids, start = example.prompt_ids + example.answer_ids, len(example.prompt_ids)
    window, cache = Window(start, [None, None, ids[start + 2], None]), decoder.new_cache()
    decoder.read(ids[:-1], cache)
    logits = decoder.logits(run_windows(decoder, tiny.lora, cache, [], [window]))
    masked = torch.nn.functional.cross_entropy(
        logits[[0, 2]], torch.tensor([ids[start + 1], ids[start + 3]]), reduction="sum"
    )
    loss = score_entropy_loss(decoder, tiny.lora, example, [window], [0.25])
    assert loss.item() == pytest.approx(masked.item() / 0.25, rel=1e-4)

    recipe = DrafterRecipe(
        loss="score-entropy", learning_rate=0.02, rows_per_step=60, warmup_steps=2
    )
    trainer = DrafterTrainer(decoder, new_lora(decoder, recipe), recipe)
    before = held_out_accuracy(decoder, trainer.working_lora(), [example])
    for step in range(100):
        trainer.step([example], step / 100)
    assert sum(held_out_accuracy(decoder, trainer.working_lora(), [example])) > sum(before) + 0.8

    flags = ["--input", str(tiny_base), "--output", str(tmp_path), "--minutes", "0.02"]
    assert main(["convert", *flags, "--loss", "score-entropy"]) == 0
    assert read_description(tmp_path).trainings[0].recipe["loss"] == "score-entropy"
