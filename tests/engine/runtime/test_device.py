import subprocess

import pytest
import torch

import engine
from engine import PlaygroundError
from engine.runtime import device


def pretend(
    monkeypatch, cuda=None, mps=False, bfloat16=False, vnni=False, avx2=False, amx=False, dot=False
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"dot": dot})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "DEFAULT")
    monkeypatch.setattr(device, "trial_failure", lambda placement: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda is not None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda is not None))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(device, "_cpu_has_bfloat16", lambda: bfloat16)
    monkeypatch.setattr(device, "cpu_has_vnni", lambda: vnni)
    monkeypatch.setattr(device, "cpu_has_amx", lambda: amx)
    monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: avx2)


@pytest.mark.parametrize(
    ("machine", "kind", "decoding", "training"),
    [
        ({"cuda": (9, 0), "vnni": True}, "cuda", "bfloat16", "bfloat16"),
        ({"cuda": (7, 5)}, "cuda", "float16", "float32"),
        ({"mps": True}, "mps", "float16", "float32"),
        ({"bfloat16": True, "vnni": True}, "cpu", "int8", "int8"),
        ({"bfloat16": True, "vnni": True, "amx": True}, "cpu", "int8", "bfloat16"),
        ({"bfloat16": True}, "cpu", "bfloat16", "bfloat16"),
        ({"vnni": True}, "cpu", "int8", "int8"),
        ({"avx2": True}, "cpu", "int8", "int8"),
        ({"dot": True}, "cpu", "int8", "int8"),
        ({}, "cpu", "float32", "float32"),
    ],
)
def test_each_machine_gets_a_fast_precision(monkeypatch, machine, kind, decoding, training):
    pretend(monkeypatch, **machine)
    placement = device.choose_placement()
    assert (placement.device.type, placement.precision) == (kind, decoding)
    assert device.choose_training_placement().precision == training


@pytest.mark.parametrize("name", ["cuda", "cuda:1", "mps", "tpu", "cuda:x"])
def test_a_missing_device_is_named(monkeypatch, name):
    pretend(monkeypatch)
    with pytest.raises(PlaygroundError, match=name):
        device.choose_placement(name)


def test_a_gpu_that_torch_cannot_use_is_pointed_out(monkeypatch):
    listed = subprocess.CompletedProcess([], 0, "NVIDIA GeForce RTX 4070\n")
    monkeypatch.setattr(device.shutil, "which", lambda name: name)
    monkeypatch.setattr(device.subprocess, "run", lambda *_, **__: listed)
    monkeypatch.setattr(torch.version, "cuda", None)
    pretend(monkeypatch)
    assert "RTX 4070), but this PyTorch was built without CUDA" in device.unusable_gpu_notice()
    pretend(monkeypatch, cuda=(8, 9))
    assert device.unusable_gpu_notice() is None


def test_a_card_that_fails_a_trial_leaves_training_to_the_cpu(monkeypatch, caplog):
    assert device.trial_failure(device.choose_placement("cpu")) is None
    pretend(monkeypatch, cuda=(6, 1))
    monkeypatch.setattr(device, "trial_failure", lambda placement: "no kernel image is available")
    assert device.choose_training_placement().device.type == "cpu"
    assert "cannot train (no kernel image is available)" in caplog.text


def test_a_model_that_overflows_float16_tries_bfloat16_before_it_doubles_in_size():
    safer = device.Placement(torch.device("mps"), "float16").safer()
    assert [(place.device.type, place.precision) for place in safer[:2]] == [
        ("mps", "bfloat16"),
        ("mps", "float32"),
    ]
    assert safer[2].device.type == "cpu"


def test_whichever_path_this_processor_takes_answers(tiny_adapter):
    """Under emulation this also runs on an Arm core that lacks the dot product."""
    model = engine.load_model(str(tiny_adapter), device="cpu")
    assert (model.placement.precision == "int8") == bool(device.int8_instructions())
    assert len(engine.generate(model, "Hi", engine.Settings(max_tokens=8)).output_ids) == 8
