import pytest
import torch
from transformers import AutoModelForCausalLM

from engine.models.causal_lm import load_causal_lm
from engine.runtime.decoder import Window
from engine.runtime.device import choose_placement
from engine.runtime.linear import Int8Head, Int8Linear
from engine.runtime.windows import POSITION, row_table, run_windows, visible_keys
from tests.tiny import write_base

IDS = list(range(10, 50))
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def logits_of(folder, precision, device="cpu"):
    decoder = load_causal_lm(str(folder), choose_placement(device, precision)).decoder
    cache = decoder.new_cache()
    parts = [decoder.read(IDS[:25], cache), decoder.read(IDS[25:], cache)]
    return decoder.logits(torch.cat(parts)).cpu()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("llama", {"tie_word_embeddings": True}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "shard": "20KB"}),
        ("llama", {"rope_parameters": LLAMA3_ROPE}),
        ("mistral", {}),
        ("qwen2", {}),
        ("qwen3", {"head_dim": 16}),
    ],
)
def test_logits_match_transformers(tmp_path, kind, options):
    write_base(tmp_path, kind, **options)
    expected = AutoModelForCausalLM.from_pretrained(tmp_path)(torch.tensor([IDS])).logits[0]
    torch.testing.assert_close(logits_of(tmp_path, "float32"), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["bfloat16", "float16", "int8"])
def test_lower_precisions_stay_close(tiny_base, precision):
    exact, rounded = logits_of(tiny_base, "float32"), logits_of(tiny_base, precision)
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.1


@pytest.mark.skipif(choose_placement().device.type == "cpu", reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu(tiny_base):
    on_gpu = logits_of(tiny_base, "float32", "auto")
    torch.testing.assert_close(on_gpu, logits_of(tiny_base, "float32"), atol=1e-2, rtol=1e-2)


def test_int8_passes_gradients_to_its_input():
    torch.manual_seed(0)
    weight, x, upstream = torch.randn(24, 32), torch.randn(5, 32), torch.randn(5, 24)
    linear = Int8Linear(weight.clone, weight.shape, None)
    linear(torch.randn(50, 32))
    linear(x.requires_grad_()).backward(upstream)
    assert (x.grad - upstream @ weight).norm() / x.grad.norm() < 0.02


def test_the_int8_head_keeps_a_softmaxs_tail_in_its_gradient():
    torch.manual_seed(0)
    weight, upstream = torch.randn(2000, 32) + 1, torch.full((1, 2000), 1 / 1999)
    upstream[0, 0] = -1
    head, x = Int8Head(weight.clone, weight.shape, None), torch.randn(1, 32, requires_grad=True)
    head(torch.randn(50, 32))
    head(x).backward(upstream)
    assert (x.grad - upstream @ weight).norm() / x.grad.norm() < 0.02


def test_a_window_sees_the_text_before_it_and_itself():
    table = row_table(1, [8, 9], [Window(2, [None, None]), Window(3, [None])])
    assert table[:, POSITION].tolist() == [1, 2, 2, 3, 3]
    assert visible_keys(table, 6).int().tolist() == [
        [1, 1, 0, 0, 0, 0],
        [1, 1, 1, 0, 0, 0],
        [1, 1, 0, 1, 1, 0],
        [1, 1, 0, 1, 1, 0],
        [1, 1, 1, 0, 0, 1],
    ]


def test_the_adapter_changes_window_rows_only(tiny):
    decoder = tiny.base.decoder
    plain = decoder.read(IDS, decoder.new_cache())
    mixed = run_windows(decoder, tiny.lora, decoder.new_cache(), IDS, [Window(39, [IDS[39]])])
    torch.testing.assert_close(mixed[:40], plain)
    assert (mixed[40] - plain[39]).abs().max() > 0.01
