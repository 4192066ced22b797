import json
import shutil
from pathlib import Path

import httpx
import pytest
import safetensors.torch
import torch
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

import engine
from engine import PlaygroundError, Settings
from engine.actions.loading import open_model
from engine.models import download, hub
from engine.models.catalogue import find_entry
from engine.runtime.device import choose_placement
from tests.tiny import FIXTURES, write_base

SAMPLE = Path(__file__).parents[2] / "samples" / "adapter-v1"


def rebased(adapter, base, folder, **changes):
    """A copy of `adapter` whose description points at `base`."""
    shutil.copytree(adapter, folder)
    fields = json.loads((folder / "adapter.json").read_text())
    (folder / "adapter.json").write_text(json.dumps(fields | {"base_model": str(base)} | changes))
    return str(folder)


@pytest.mark.parametrize("version", [1, 2])
def test_each_versions_sample_opens(tmp_path, version):
    sample = SAMPLE.with_name(f"adapter-v{version}")
    model = engine.load_model(rebased(sample, SAMPLE / "base", tmp_path / "copy"))
    assert (model.picker is not None) == (version == 2)
    assert len(engine.generate(model, "Hi", Settings(steps=1, max_tokens=4)).frames) == 1


def test_an_adapter_is_refused_on_other_weights_of_the_same_shape(tiny_adapter, tmp_path):
    other = write_base(tmp_path / "other", seed=9)
    with pytest.raises(PlaygroundError, match="trained on other weights"):
        engine.load_model(rebased(tiny_adapter, other, tmp_path / "copy"))


def test_an_adapter_accepts_its_base_resharded(tiny, tiny_adapter, tmp_path):
    sharded = write_base(tmp_path / "sharded", shard="20KB")
    model = engine.load_model(rebased(tiny_adapter, sharded, tmp_path / "copy"))
    assert model.base.fingerprint == tiny.base.fingerprint


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [({"version": 99}, "Upgrade"), ({"rank": 3}, "damaged"), ({"trainings": 1}, "damaged")],
)
def test_a_bad_description_is_refused(tiny_adapter, tiny_base, tmp_path, changes, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        engine.load_model(rebased(tiny_adapter, tiny_base, tmp_path / "copy", **changes))


def replace_the_hub(monkeypatch, snapshot):
    monkeypatch.setattr(download, "snapshot_download", snapshot)


def edit_tensors(edit):
    def damage(folder):
        tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
        edit(tensors)
        safetensors.torch.save_file(tensors, folder / "model.safetensors")

    return damage


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda f: (f / "model.safetensors").unlink(), r"lacks model\.safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes(b"half"), "damaged or incomplete"),
        (
            lambda f: (f / "config.json").write_text('{"model_type": "zebra"}'),
            "unknown architecture",
        ),
        (lambda f: (f / "config.json").write_text('{"model_'), r"config\.json is damaged"),
        (edit_tensors(lambda t: t.pop("model.norm.weight")), r"lacks the tensor model\.norm"),
        (edit_tensors(lambda t: t.update(extra=torch.ones(1))), r"does not explain \(extra\)"),
    ],
)
def test_a_bad_checkpoint_names_the_cause(tiny_base, tmp_path, damage, complaint):
    damage(shutil.copytree(tiny_base, tmp_path / "copy"))
    with pytest.raises(PlaygroundError, match=complaint):
        engine.load_model(str(tmp_path / "copy"))


def test_a_plain_model_is_a_baseline_and_points_to_convert(tiny_base):
    model, settings = engine.load_model(str(tiny_base)), Settings(max_tokens=3)
    assert engine.generate(model, "Hi", settings, baseline=True).forward_passes == 3
    with pytest.raises(PlaygroundError, match="convert --input"):
        engine.generate(model, "Hi", settings)


def test_a_failed_download_names_the_cause_and_the_remedy(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("No route to host\nmore detail")

    replace_the_hub(monkeypatch, unreachable)
    with pytest.raises(PlaygroundError, match=r"a/b \(No route to host\)\. Check the network"):
        hub.model_folder("a/b")


@pytest.mark.parametrize(("complete", "downloads"), [(True, 0), (False, 1)])
def test_only_an_incomplete_cache_uses_the_network(
    tiny_base, tmp_path, monkeypatch, complete, downloads
):
    online = []

    def snapshot(name, local_files_only=False, **_):
        if local_files_only:
            return tiny_base if complete else tmp_path
        online.append(name)
        return tiny_base

    replace_the_hub(monkeypatch, snapshot)
    assert (hub.model_folder("a/b"), len(online)) == (tiny_base, downloads)


@pytest.mark.parametrize(
    ("refusal", "complaint"),
    [
        (GatedRepoError, "is gated. Accept its terms"),
        (RepositoryNotFoundError, "Check the spelling"),
    ],
)
def test_a_gated_or_misspelt_id_is_explained(monkeypatch, refusal, complaint):
    def refuse(*_, **__):
        raise refusal("no", response=httpx.Response(403, request=httpx.Request("GET", "http://a")))

    replace_the_hub(monkeypatch, refuse)
    with pytest.raises(PlaygroundError, match=complaint):
        engine.load_model("a/b")


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"n_layers": 10**9}, r"too large: in float32 it needs about [\d,.]+ GB"),
        ({"model_type": "llama", "num_hidden_layers": 1}, "convert --input a/b --output DIR"),
        ({"model_type": "gpt2"}, "left to right only"),
        ({"model_type": "llada2_moe"}, "is LLaDA 2, which does not run here"),
        ({"num_experts": 64}, "is LLaDA-MoE, which does not run here"),
        ({"model_type": "Fast_dLLM_Qwen"}, "is Fast-dLLM v2, which does not run here"),
        ({"model_type": "a2d-qwen2"}, "is a Qwen2.5 diffusion model, which does not run here"),
    ],
)
def test_a_model_is_judged_before_its_weights_are_fetched(tmp_path, monkeypatch, fields, complaint):
    config, fetched = json.loads((FIXTURES / "llada" / "config.json").read_bytes()), []
    (tmp_path / "config.json").write_text(json.dumps(config | fields))

    def snapshot(name, allow_patterns, local_files_only=False, **_):
        fetched.extend([] if local_files_only else allow_patterns)
        return tmp_path

    replace_the_hub(monkeypatch, snapshot)
    with pytest.raises(PlaygroundError, match=complaint):
        open_model("a/b", choose_placement("cpu", "float32"), baseline=False)
    assert fetched == ["config.json"]


def test_a_catalogue_model_that_is_too_large_suggests_a_precision(monkeypatch):
    monkeypatch.setattr(hub, "_cached", lambda name: None)
    monkeypatch.setattr("engine.runtime.residence.room_for_a_model", lambda device: 11e9)
    with pytest.raises(PlaygroundError, match=r"needs about 18\.1 GB.*Use --precision int4"):
        engine.load_model("llada", device="cpu", precision="bfloat16")


def test_the_samples_of_a_whole_canvas_adapter_and_a_sudoku_network_open(tiny_encoder, tmp_path):
    # Seeded random weights can differ between versions of PyTorch, so the fingerprint is renewed.
    fingerprint = engine.load_model(str(tiny_encoder)).identity.base_fingerprint
    sample = SAMPLE.with_name("adapter-v3")
    copy = rebased(sample, tiny_encoder, tmp_path / "copy", base_fingerprint=fingerprint)
    assert engine.generate(engine.load_model(copy), "a snail").forward_passes == 16
    copy = rebased(
        SAMPLE.with_name("adapter-v4"), tiny_encoder, tmp_path / "v4", base_fingerprint=fingerprint
    )
    extractor = engine.load_model(copy)
    assert engine.generate(extractor, "a", extractor.settings(fields="x")).text.startswith('{"x"')
    network = engine.load_model(str(SAMPLE.with_name("sudoku-v1")))
    assert all(engine.generate(network, "0" * 81).grid)


def test_a_catalogue_name_is_known_whatever_its_capitals():
    assert find_entry("RoBERTa") is find_entry("roberta") is not None
    assert engine.load_model("SuDoKu").identity.name == "sudoku"
