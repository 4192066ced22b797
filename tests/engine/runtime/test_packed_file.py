"""Packed weights in the cache folder, and the rest of what makes a start quick."""

import gc
import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load, save_file
from transformers import AutoTokenizer

import engine
from engine.core.files import cache_folder
from engine.core.messages import Message
from engine.models import causal_lm
from engine.models.hub import model_folder
from engine.models.tokenizer import Tokenizer
from engine.runtime.device import choose_placement
from engine.uses.chat import BUILTIN_BASE
from tests.tiny import TUNABLE_SHAPE, needs_kernels, write_base


@pytest.fixture
def builds(monkeypatch):
    calls, build = [], causal_lm.build_decoder
    monkeypatch.setattr(causal_lm, "build_decoder", lambda *a: calls.append(1) or build(*a))
    return calls


def logits_of(folder, packed=True):
    placement = choose_placement("cpu", "int8")
    decoder = causal_lm.load_causal_lm(str(folder), placement, packed=packed).decoder
    with torch.no_grad():
        return decoder.logits(decoder.read([5, 80, 7], decoder.new_cache()))


@needs_kernels
def test_tensors_come_back_aligned_and_only_under_their_key(tmp_path):
    logits_of(write_base(tmp_path / "base", **TUNABLE_SHAPE))  # it imports the kernels
    from engine.runtime.backends.cpu.packed_file import read_mapped, write_mapped

    tensors = {"a": torch.arange(3, dtype=torch.uint8), "b": torch.randn(2, 5).bfloat16()}
    write_mapped(tmp_path / "file", "key", tensors)
    found = read_mapped(tmp_path / "file", "key")
    assert all(torch.equal(found[name], tensor) for name, tensor in tensors.items())
    assert [tensor.data_ptr() % 64 for tensor in found.values()] == [0, 0]
    assert read_mapped(tmp_path / "file", "another") is None


@needs_kernels
@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3"])
def test_a_second_start_maps_what_the_first_packed(tmp_path, builds, kind):
    base = write_base(tmp_path / "base", kind, spread=0.08, **TUNABLE_SHAPE)
    first = logits_of(base)
    assert torch.equal(logits_of(base), first)
    assert len(builds) == 1
    assert torch.cosine_similarity(first, logits_of(base, packed=False)).min() > 0.99


@needs_kernels
@pytest.mark.parametrize(
    "tear",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2 + 1],
        lambda data: data[:4096] + bytes(4096) + data[8192:],
        lambda data: data + bytes(8),
        lambda data: data.replace(b'"key"', b'"kez"'),
        lambda data: data.replace(b'"embedding": [', b'"embedding":[9'),
        lambda data: data.replace(b'"embedding": [', b'"embedding":[-'),
    ],
)
def test_a_torn_file_is_rebuilt(tmp_path, builds, tear):
    base = write_base(tmp_path / "base", **TUNABLE_SHAPE)
    first = logits_of(base)
    (path,) = (cache_folder() / "weights").iterdir()
    whole = path.read_bytes()
    path.write_bytes(tear(whole))
    assert torch.equal(logits_of(base), first)
    assert (len(builds), path.read_bytes()) == (2, whole)


@needs_kernels
def test_changed_weights_replace_their_stale_file(tmp_path):
    base = write_base(tmp_path / "base", **TUNABLE_SHAPE)
    first, tensors = logits_of(base), load((base / "model.safetensors").read_bytes())
    tensors["model.norm.weight"] = -tensors["model.norm.weight"]  # the fingerprint stays the same
    save_file(tensors, base / "new")
    gc.collect()  # Windows replaces no file that a model still has mapped
    (base / "new").replace(base / "model.safetensors")
    assert torch.allclose(logits_of(base), -first, atol=1e-3)
    assert len(list((cache_folder() / "weights").iterdir())) == 1


@needs_kernels
def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, caplog):
    cache_folder().mkdir()
    (cache_folder() / "weights").write_text("in the way")
    assert logits_of(write_base(tmp_path / "base", **TUNABLE_SHAPE)).isfinite().all()
    assert "The next start will be as slow" in caplog.text


def test_the_real_tokenizer_is_the_one_that_transformers_would_find(builtin):
    stock, text = AutoTokenizer.from_pretrained(model_folder(BUILTIN_BASE)), "In  2024,\n\n 你好 é"
    assert builtin.tokenizer.encode(text) == stock.encode(text)
    for roles in (["user"], ["system", "user", "assistant", "user"]):
        turns = [{"role": role, "content": text} for role in roles]
        expected = stock.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        ids = builtin.tokenizer.encode_chat([Message(role, text) for role in roles])
        assert ids == stock.encode(expected)


def test_a_changed_tokenizer_or_a_torn_copy_of_it_is_read_anew(tmp_path):
    base = write_base(tmp_path / "base")
    first = Tokenizer(base).encode("ab")
    (copy,) = (cache_folder() / "configs").iterdir()
    copy.write_bytes(copy.read_bytes()[:99])
    assert Tokenizer(base).encode("ab") == first
    stored = json.loads((base / "tokenizer.json").read_bytes())
    stored["model"]["vocab"] |= {"a": first[1], "b": first[0]}
    (base / "tokenizer.json").write_text(json.dumps(stored))
    assert Tokenizer(base).encode("ab") == first[::-1]


@needs_kernels
@pytest.mark.parametrize("name", ["builtin", "builtin-masked"])
def test_real_cached_starts_import_no_slow_module_that_they_do_not_need(name):
    engine.load_model(name, device="cpu")
    code = (
        "import json, sys; from mercury_ui.cli import main; "
        f"main(['generate', 'Hi', '--model', '{name}', '--max-tokens', '8', '--device', 'cpu']); "
        "print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    slow = {"gradio", "matplotlib", "engine.checks.maths.values", "transformers"}
    slow.add("huggingface_hub.hf_api")
    assert not slow & set(json.loads(output.splitlines()[-1]))
