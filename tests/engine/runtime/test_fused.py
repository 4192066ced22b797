"""The Triton kernels, against plain PyTorch. Without CUDA, Triton's interpreter runs them."""

import pytest
import torch

import engine
from engine import Settings
from engine.runtime.backends.cuda.stack import RecordedLayers
from engine.runtime.decoder import Window
from engine.runtime.windows import row_table
from tests.tiny import needs_cuda, write_adapter, write_base

pytest.importorskip("triton")
from engine.runtime.backends.cuda.fused import FusedLayers

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IDS = [(37 * n * n + n) % 250 for n in range(200)]
CACHED = 120  # so that a pass's rows lie on both sides of attention's first step


def load(folder, precision, kind="llama", **options):
    adapter = write_adapter(folder / "adapter", write_base(folder / "base", kind, **options))
    return engine.load_model(str(adapter), device=DEVICE, precision=precision)


def one_pass(stack, lora, text, windows=()):
    """Its logits, and the cache after it."""
    decoder = stack.decoder
    cache = decoder.new_cache(256)
    decoder.read(IDS[:CACHED], cache)
    hidden = stack.hidden(row_table(CACHED, text, windows).to(DEVICE), cache.layers, lora)
    return stack.logits(hidden), torch.stack(cache.layers).float()


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setenv("MERCURY_TUNED", "0")


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True, "intermediate_size": 200}),
        ("qwen3", {"head_dim": 24, "num_key_value_heads": 1}),
    ],
)
@pytest.mark.parametrize(
    ("precision", "most_error"),
    [("float32", 1e-4), ("float16", 0.01), pytest.param("bfloat16", 0.08, marks=needs_cuda)],
)
def test_a_pass_gives_pytorchs_logits_and_cache(tmp_path, kind, options, precision, most_error):
    model = load(tmp_path, precision, kind, **options)
    windows = [Window(CACHED + 1, [None, 7, None, None]), Window(CACHED + 6, [None] * 9)]
    ours, theirs = (
        one_pass(stack(model.base.decoder), model.lora, IDS[CACHED : CACHED + 6], windows)
        for stack in (FusedLayers, RecordedLayers)
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert (found - expected).norm() < most_error * expected.norm()


@pytest.mark.usefixtures("eager")
def test_a_text_row_gets_the_same_bits_alone_as_beside_a_window(tmp_path):
    model = load(tmp_path, "float16")
    stack, text = FusedLayers(model.base.decoder), IDS[CACHED : CACHED + 2]
    alone, _ = one_pass(stack, None, text[:1])
    beside, _ = one_pass(stack, model.lora, text, [Window(CACHED + 1, [None] * 15)])
    assert torch.equal(alone[0], beside[0])


@needs_cuda
@pytest.mark.parametrize("options", [{}, {"creativity": 0.8}, {"lookahead": 32}])
def test_checked_answers_are_the_baselines_in_bfloat16(tmp_path, options):
    model = load(tmp_path, "bfloat16", hidden_size=192, intermediate_size=512, spread=0.1)
    assert model.base.decoder.path == "CUDA graphs of fused kernels"
    settings = Settings(max_tokens=300, **options)
    ours, plain = (engine.generate(model, "Hi", settings, baseline=b) for b in (False, True))
    assert [token.confidence for token in ours.canvas().settled.values()] == [
        token.confidence for token in plain.canvas().settled.values()
    ]
    assert ours.output_ids == plain.output_ids
