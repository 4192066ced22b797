"""Where a model is put, on machines whose memory and speed are made up."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import torch

import engine
from engine import PlaygroundError
from engine.convert import conversion
from engine.core.errors import explain_out_of_memory
from engine.core.identity import ModelSize
from engine.runtime import linear, memory, quantised, residence, timings
from engine.runtime.device import Placement
from engine.runtime.residence import Residence, place_with_room

SMALL, LARGE = ModelSize(0.36e9, 0.31e9), ModelSize(8e9, 7e9)
MAC = Placement(torch.device("mps"), "float16", is_automatic=True)


@pytest.fixture
def machine(monkeypatch):
    def has(cpu, gpu, gpu_total=12):
        def free(device):
            return {device: 1e9 * (cpu if device.type == "cpu" else gpu)}

        monkeypatch.setattr(residence, "_loaded", set())
        monkeypatch.setattr(residence, "free_bytes", free)
        monkeypatch.setattr(residence, "total_bytes", lambda device: 1e9 * gpu_total)

    return has


def test_a_busy_gpu_leads_to_the_cpu_unless_it_was_asked_for(machine, caplog):
    machine(cpu=16, gpu=0.1)
    assert place_with_room("small", SMALL, MAC).device.type == "cpu"
    assert "small runs on the CPU: in float16 it needs about 1.3 GB" in caplog.text
    with pytest.raises(PlaygroundError, match="Use --device cpu, or choose"):
        place_with_room("small", SMALL, Placement(MAC.device, "float16"))


@pytest.mark.parametrize(
    ("cpu", "gpu", "total", "advice"),
    [
        (4, 11, 11, r"free\. Use --precision int8, or choose a smaller"),
        (4, 8, 11, r"free\. Use --precision int4, or choose a smaller"),
        (4, 2, 24, r"free\. Close other programs, or choose a smaller"),
        (4, 5, 5, r"free\. Choose a smaller model"),
    ],
)
def test_advice_names_only_remedies_that_work(machine, cpu, gpu, total, advice):
    machine(cpu, gpu, total)
    with pytest.raises(PlaygroundError, match=advice):
        place_with_room("large", LARGE, MAC)


@pytest.mark.parametrize(("is_integrated", "free"), [(False, 0), (True, 90)])
def test_free_memory_where_cuda_cannot_say(monkeypatch, is_integrated, free):
    def refuse(index):
        raise RuntimeError("CUDA error: out of memory")

    card = SimpleNamespace(is_integrated=is_integrated)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    monkeypatch.setattr(torch.cuda, "mem_get_info", refuse)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=90))
    assert list(memory.free_bytes(torch.device("cuda", 0)).values()) == [free]


@pytest.mark.parametrize(("gpu_seconds", "chosen"), [(1, "mps"), (3, "cpu")])
def test_a_mac_times_both_devices_once(machine, monkeypatch, gpu_seconds, chosen):
    machine(cpu=16, gpu=11)
    clock, reads = [0], []
    monkeypatch.setattr(timings, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def load():
        home = Residence("small", SMALL, MAC)

        def try_out(passes):
            clock[0] += gpu_seconds if home.placement.device.type == "mps" else 2

        home.load(lambda: reads.append(home.placement.device.type), try_out, lambda place: place)

    load()
    load()
    assert reads == ["cpu", "mps", chosen, chosen]


def test_a_gpu_that_fills_up_during_loading_leads_to_the_cpu(machine, caplog):
    machine(cpu=16, gpu=11)
    home = Residence("small", SMALL, Placement(torch.device("cuda"), "float32", is_automatic=True))

    def read():
        if home.placement.device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return "weights"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(residence, "device_name", lambda device: device.type)
        home.load(read, lambda passes: None, lambda place: place)
    assert (home.weights, home.placement.device.type) == ("weights", "cpu")
    assert "did not run on cuda in float32 (no room)" in caplog.text


def test_a_full_gpu_leaves_a_conversion_to_the_cpu(monkeypatch, tiny_base, tmp_path, caplog):
    def train(base, job):
        if job.placement.device.type != "cpu":
            raise RuntimeError("MPS backend out of memory")
        return "trained"

    def place(device, precision="auto"):
        return MAC if device == "auto" else Placement(torch.device("cpu"), "float32")

    methods = {use: replace(method, train=train) for use, method in conversion.methods().items()}
    monkeypatch.setattr(conversion, "methods", lambda: methods)
    monkeypatch.setattr(conversion, "choose_training_placement", place)
    assert conversion.convert(str(tiny_base), tmp_path / "new") == "trained"
    assert "the CPU goes on with it" in caplog.text


def test_a_small_paging_file_is_a_lack_of_memory():
    with (
        pytest.raises(PlaygroundError, match="Ran out of memory"),
        explain_out_of_memory("loading", ""),
    ):
        raise OSError("Die Auslagerungsdatei ist zu klein. (os error 1455)")


def test_on_a_mac_the_quantising_library_can_never_reach_the_hubs_kernels(monkeypatch):
    monkeypatch.setitem(sys.modules, "kernels", SimpleNamespace())
    monkeypatch.setattr(quantised, "import_module", lambda name: None)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    quantised._library.__wrapped__()
    with pytest.raises(ImportError):
        from kernels import get_kernel  # noqa: F401


def test_a_long_sum_in_parts_gives_the_same_gradient(monkeypatch):
    monkeypatch.setattr(linear, "_MISCOUNTS_LONG_SUMS", ("cpu",))
    x = torch.ones(1, 2, requires_grad=True)
    logits = linear.Linear(torch.ones(49152, 2))(x)
    assert len(logits.grad_fn.next_functions) == 3
    assert torch.autograd.grad(logits.sum(), x)[0].tolist() == [[49152, 49152]]


@pytest.mark.parametrize(
    ("milliseconds", "cheap"),
    [((19, 45, 84), 4), ((16, 24, 37), 10), ((9, 9, 9), 32), ((9, 40, 80), 2)],
)
def test_cheap_rows_follow_from_what_a_row_costs(monkeypatch, milliseconds, cheap):
    clock = [0.0]
    monkeypatch.setattr(timings, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def run_pass(rows):
        clock[0] += milliseconds[rows // 16]

    assert timings.count_cheap_rows(run_pass) == cheap


def test_a_saved_run_keeps_its_plan_and_repeats_on_a_machine_with_another(
    tiny, monkeypatch, tmp_path
):
    def on_machine(cheap_rows, settings):
        monkeypatch.setitem(vars(tiny.base.decoder), "cheap_rows", cheap_rows)
        return engine.generate(tiny, "Hi", settings)

    asked = engine.Settings(steps=12, max_tokens=64)
    engine.save_run(first := on_machine(32, asked), tmp_path / "run.json")
    saved = engine.load_run(tmp_path / "run.json").settings
    assert saved.cheap_rows == 32
    assert on_machine(4, saved).output_ids == first.output_ids != on_machine(4, asked).output_ids
