import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

import engine
from engine import PlaygroundError, Settings
from engine.models import hub
from tests.tiny import write_base

SAMPLE = Path(__file__).parents[2] / "samples" / "adapter-v1"


def rebased(adapter, base, folder, **changes):
    """A copy of `adapter` whose description points at `base`."""
    shutil.copytree(adapter, folder)
    fields = json.loads((folder / "adapter.json").read_text())
    (folder / "adapter.json").write_text(json.dumps(fields | {"base_model": str(base)} | changes))
    return str(folder)


def test_the_version_1_sample_opens(tmp_path):
    model = engine.load_model(rebased(SAMPLE, SAMPLE / "base", tmp_path / "copy"))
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
    [({"version": 2}, "Upgrade"), ({"rank": 3}, "damaged"), ({"trainings": 1}, "damaged")],
)
def test_a_bad_description_is_refused(tiny_adapter, tiny_base, tmp_path, changes, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        engine.load_model(rebased(tiny_adapter, tiny_base, tmp_path / "copy", **changes))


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
        (lambda f: (f / "config.json").write_text('{"model_type": "gpt2"}'), "a gpt2 model"),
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

    monkeypatch.setattr(hub, "snapshot_download", unreachable)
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

    monkeypatch.setattr(hub, "snapshot_download", snapshot)
    assert (hub.model_folder("a/b"), len(online)) == (tiny_base, downloads)
