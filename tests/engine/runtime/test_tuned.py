"""The compiled path, against plain PyTorch."""

import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import Settings
from engine.models import causal_lm
from engine.models.causal_lm import load_causal_lm
from engine.models.trained.adapter_files import read_description
from engine.runtime.backends import backend_of
from engine.runtime.backends.cpu.target import AVX512, NEON, VNNI, WIDE_SUMS
from engine.runtime.decoder import Window
from engine.runtime.device import choose_placement
from engine.runtime.windows import rows_of, run_windows
from engine.uses.chat.adapter import read_lora
from engine.uses.chat.training.examples import ChatExample, write_chat_examples
from engine.uses.chat.training.objective import distillation_loss, draw_windows
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.training.trainer import DrafterTrainer
from tests.tiny import TUNABLE_SHAPE, needs_amx, needs_kernels, write_adapter, write_base

pytestmark = needs_kernels
IDS = [(37 * n * n + n) % 250 for n in range(300)]


@pytest.fixture(scope="module", params=["llama", "qwen2", "qwen3"])
def folder(request, tmp_path_factory):
    base = write_base(tmp_path_factory.mktemp("base"), request.param, spread=0.08, **TUNABLE_SHAPE)
    return str(write_adapter(tmp_path_factory.mktemp("adapter"), base))


@pytest.fixture(scope="module")
def tuned(folder):
    model = engine.load_model(folder, device="cpu", precision="int8")
    assert type(model.base.decoder).__name__ == "CpuDecoder"
    return model


def quantise_with_room(rows):
    """The scale without VNNI, at which 16 bits hold the sums of a block of 16."""
    blocks = rows.view(len(rows), -1, 4, 2, 2)
    bounds = rows.abs(), blocks.sum(4).abs(), blocks.abs().sum((2, 4)) / 2
    scale = torch.cat([bound.flatten(1) for bound in bounds], 1).amax(1, keepdim=True) / 127
    return (rows / scale).round().to(torch.int8), scale


@pytest.mark.parametrize("pattern", [[1], [1, 0], [1, -1], [1, 0, 0, 0], [1, 1, 0, 0, 0, 0, 0, 0]])
def test_the_largest_sums_do_not_overflow(tuned, pattern):
    from engine.runtime.backends.cpu.matrices import Packed

    row = torch.tensor(pattern * (64 // len(pattern))).float()
    matrix = torch.stack([row, -row, torch.ones(64), -torch.ones(64)] * 8)
    rows = torch.stack([row, -row, row * torch.linspace(0.9, 1, 64)])
    product = Packed.of(matrix, torch.ones(64)).times(rows, 1)
    torch.testing.assert_close(product[:2], rows[:2] @ matrix.t(), rtol=0.02, atol=1e-3)
    torch.testing.assert_close(product[2], rows[2] @ matrix.t(), rtol=0.02, atol=0.3)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9), st.integers(0, 9)), min_size=1))
def test_texts_that_share_a_pass_get_what_each_would_alone(tuned, shapes):
    decoder, texts = tuned.base.decoder, []
    for n, (cached, text_rows, masks) in enumerate(shapes):
        cache, windows = decoder.new_cache(), [Window(cached + 1, [None] * masks)]
        if cached:
            decoder.read(IDS[n : n + cached], cache)
        texts.append(rows_of(decoder, tuned.lora, cache, IDS[2 * n :][:text_rows], windows))
    together = decoder.forward_together(texts, tuned.lora)
    for text, hidden in zip(texts, together, strict=True):
        assert torch.equal(hidden, decoder.forward_together([text], tuned.lora)[0])


def test_a_padded_batch_writes_what_each_prompt_would_alone(tuned):
    recipe = DrafterRecipe(writing_batch=6, longest_answer=24)
    examples = write_chat_examples(
        tuned.base, recipe, [], ["Why?", "And why not?"], 600, lambda: None
    )
    assert len(examples) > 2
    for example in examples:
        alone = engine.generate(tuned, example.question, Settings(max_tokens=24), baseline=True)
        assert example.answer_ids == alone.output_ids


@pytest.mark.parametrize("fast", ["int8", pytest.param("bfloat16", marks=needs_amx)])
def test_training_on_the_kernels_follows_the_exact_gradient(folder, fast):
    def gradient(precision):
        description = read_description(Path(folder))
        base = load_causal_lm(description.base_model, choose_placement("cpu", precision))
        lora = read_lora(Path(folder), description, base)
        decoder = backend_of(base.decoder.device).decoder(base.decoder, "training")
        trainer = DrafterTrainer(decoder, lora, DrafterRecipe(rows_per_step=600))
        example = ChatExample("", IDS[:20], IDS[20:120])
        windows = draw_windows(example, trainer.recipe, random.Random(0))
        loss, _ = distillation_loss(
            decoder, trainer.working_lora(), example, windows, trainer.recipe
        )
        parts = torch.autograd.grad(loss, [trainer.lora.tensors[n] for n in sorted(lora.tensors)])
        return decoder.path, torch.cat([part.flatten() for part in parts])

    (path, ours), (_, exact) = gradient(fast), gradient("float32")
    assert path == "tuned kernels"
    assert (ours - exact).norm() < 0.2 * exact.norm()


def test_it_agrees_with_plain_pytorch(folder, tuned, monkeypatch):
    monkeypatch.setenv("MERCURY_TUNED", "0")
    plain = engine.load_model(folder, device="cpu", precision="int8")
    if not WIDE_SUMS:
        monkeypatch.setattr("engine.runtime.linear.quantise_rows", quantise_with_room)
    assert type(plain.base.decoder).__name__ == "Decoder"

    def logits(model):
        decoder = model.base.decoder
        cache = decoder.new_cache()
        windows = [Window(291, [None] * 3), Window(293, [None, 7, None, None] * 8)]
        read = decoder.read(IDS[:290], cache)
        guessed = run_windows(decoder, model.lora, cache, IDS[290:293], windows)
        whole = decoder.read_blocks(IDS[:21], decoder.new_cache(), None)
        return decoder.logits(torch.cat([read, guessed, whole]))

    ours, theirs = logits(tuned), logits(plain)
    errors = (ours - theirs).norm(dim=-1) / theirs.norm(dim=-1)
    assert errors.max() < 0.05  # a level that rounds the other way, and the adapter in int8
    assert errors[0] < 1e-4


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 33))
def test_a_row_does_not_depend_on_the_rows_that_share_its_pass(tuned, chunks, masks):
    decoder = tuned.base.decoder
    together = decoder.logits(decoder.read(IDS[: sum(chunks)], decoder.new_cache()))
    cache = decoder.new_cache()
    for size in chunks:
        start = cache.length
        windows = [Window(start + size, [None] * masks)] * bool(masks)
        apart = decoder.logits(
            run_windows(decoder, tuned.lora, cache, IDS[start : start + size], windows)
        )
        assert torch.equal(apart[:size], together[start : start + size])
        cache.keep(size)


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_share_the_work_without_changing_it(tuned, monkeypatch, threads):
    def logits(threads):
        decoder, windows = tuned.base.decoder, [Window(200, [None] * 9)]
        monkeypatch.setattr("engine.runtime.backends.cpu.decoder.THREADS", threads)
        hidden = run_windows(decoder, tuned.lora, decoder.new_cache(), IDS[:200], windows)
        return decoder.logits(hidden)

    alone = logits(1)
    assert all(torch.equal(logits(threads), alone) for _ in range(20))


@pytest.mark.parametrize("instructions", ["avx512", "avx2"])
def test_the_kernels_of_older_processors_are_right_too(instructions, monkeypatch):
    if not {"avx512": VNNI, "avx2": AVX512}[instructions]:
        pytest.skip("this processor has nothing newer")
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", instructions)
    program = (
        "import sys, pytest, torch\n"
        "torch.cpu._is_vnni_supported = lambda: False\n"
        "from engine.runtime.backends.cpu.target import AVX512\n"
        f"assert AVX512 == {instructions == 'avx512'}\n"
        "sys.exit(pytest.main(sys.argv[1:]))"
    )
    chosen = "llama and (overflow or plain_pytorch or share_its_pass) or sees_what"
    files = __file__, Path(__file__).with_name("test_encoder.py")
    command = [sys.executable, "-c", program, *files, "-n", "0", "-k", chosen]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "10 passed" in result.stdout


def test_real_answers_are_the_baselines_in_int8(builtin):
    for prompt, options in (
        ("Why is the sky blue?", {}),
        ("Name a boat.", {"creativity": 0.7, "lookahead": 32}),
    ):
        settings = Settings(max_tokens=64, **options)
        ours, theirs = (
            engine.generate(builtin, prompt, settings, baseline=b) for b in (False, True)
        )
        assert ours.canvas().settled == theirs.canvas().settled  # confidences too


@pytest.mark.skipif(not NEON, reason="the test above does this at full length")
def test_real_weights_on_arm_in_the_time_that_emulation_allows(monkeypatch):
    """Calibrating runs in floating point, which would take qemu half an hour on the whole text."""
    whole = causal_lm.calibration_ids
    monkeypatch.setattr(causal_lm, "calibration_ids", lambda tokenizer: whole(tokenizer)[:12])
    model, settings = engine.load_model(device="cpu"), Settings(max_tokens=14, system="Be brief.")
    ours, theirs = (
        engine.generate(model, "What is the capital of France?", settings, baseline=baseline)
        for baseline in (False, True)
    )
    assert (model.base.decoder.path, "Paris" in ours.text) == ("tuned kernels", True)
    assert ours.canvas().settled == theirs.canvas().settled  # confidences too
    assert ours.forward_passes < theirs.forward_passes
