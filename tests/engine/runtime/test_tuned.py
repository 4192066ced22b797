"""The compiled path, against plain PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import Settings
from engine.runtime.device import choose_placement
from engine.runtime.windows import Window, run_windows
from tests.tiny import write_adapter, write_base

pytestmark = pytest.mark.skipif(
    not choose_placement("cpu", "int8").uses_own_int8, reason="needs AVX2"
)
SHAPE = {
    "vocab_size": 288,
    "hidden_size": 96,
    "intermediate_size": 160,
    "head_dim": 32,
    "num_attention_heads": 6,
}
IDS = [(37 * n * n + n) % 250 for n in range(300)]


@pytest.fixture(scope="module", params=["llama", "qwen2", "qwen3"])
def folder(request, tmp_path_factory):
    base = write_base(tmp_path_factory.mktemp("base"), request.param, spread=0.08, **SHAPE)
    return str(write_adapter(tmp_path_factory.mktemp("adapter"), base))


@pytest.fixture(scope="module")
def tuned(folder):
    model = engine.load_model(folder, device="cpu", precision="int8")
    assert type(model.base.decoder).__name__ == "TunedDecoder"
    return model


def test_it_agrees_with_plain_pytorch(folder, tuned, monkeypatch):
    monkeypatch.setenv("MERCURY_TUNED", "0")
    plain = engine.load_model(folder, device="cpu", precision="int8")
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
        monkeypatch.setattr("engine.runtime.tuned.decoder._THREADS", threads)
        hidden = run_windows(decoder, tuned.lora, decoder.new_cache(), IDS[:200], windows)
        return decoder.logits(hidden)

    with ThreadPoolExecutor(threads) as helpers:
        monkeypatch.setattr("engine.runtime.tuned.decoder._helpers", helpers)
        alone = logits(1)
        assert all(torch.equal(logits(threads), alone) for _ in range(20))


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
