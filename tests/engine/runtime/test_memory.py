import platform
import subprocess
import sys

import pytest
import torch

import engine
from engine.models.catalogue import CATALOGUE
from engine.runtime import device
from engine.runtime.device import Placement
from engine.runtime.memory import needed_bytes, spread
from engine.runtime.quantised import LibraryLinear
from tests.tiny import FIXTURES

GPUS = [torch.device("cuda", index) for index in range(3)]


def test_an_8b_model_fits_a_consumer_card_when_quantised(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 6))
    needs = [
        needed_bytes(CATALOGUE["llada"].size, Placement(GPUS[0], p))
        for p in ("bfloat16", "int8", "int4")
    ]
    assert needs[0] > 16e9 > 12e9 > needs[1] > 8e9 > needs[2]


def test_a_model_stays_on_one_gpu_if_it_can_and_else_spreads_in_order():
    parts = [1e9] * 16
    assert spread(parts, dict.fromkeys(GPUS, 24 * 10**9)) == [GPUS[0]] * 16
    places = [place.index for place in spread(parts, dict.fromkeys(GPUS, 8 * 10**9))]
    assert places == sorted(places)
    assert [places.count(index) for index in range(3)] == [5, 6, 5]
    with pytest.raises(MemoryError):
        spread(parts, dict.fromkeys(GPUS, 4 * 10**9))


def test_a_pass_follows_its_layers_from_device_to_device(monkeypatch):
    """`meta` stands in for a second GPU: it too refuses tensors from another device."""
    devices = [torch.device(name) for name in ("cpu", "cpu", "meta", "meta")]
    monkeypatch.setattr("engine.models.weights.spread", lambda *_: devices)
    decoder = engine.load_model(str(FIXTURES / "qwen3-bd3lm"), precision="float32").weights
    cache = decoder.new_cache()
    logits = decoder.logits(decoder.read_blocks([1, 2, 3], cache, torch.tensor([0, 0, 1])))
    assert (logits.device.type, logits.shape) == ("meta", (3, 256))
    assert [store.device.type for store in cache.layers] == ["cpu", "meta"]


GROW_A_CACHE = """
import psutil, torch
from engine.runtime.cache import Cache

torch.ones(30 << 20, dtype=torch.uint8)  # once freed, glibc puts blocks up to this size in its heap
memory = psutil.Process().memory_info
before, cache = memory().rss, Cache([torch.zeros(2, 1, 5, 0, 64) for _ in range(16)])
for _ in range(16):
    cache.reserve(cache.length + 256)
    cache.keep(256)
print((memory().rss - before) / sum(store.nbytes for store in cache.layers))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the heap is glibc's")
def test_a_growing_cache_holds_no_more_memory_than_its_size():
    assert float(subprocess.check_output([sys.executable, "-c", GROW_A_CACHE])) < 1.1


@pytest.mark.parametrize(("precision", "agreement"), [("int8", 0.85), ("int4", 0.7)])
def test_library_precisions_keep_most_of_the_real_models_choices(
    builtin, monkeypatch, precision, agreement
):
    text = (
        "The sun rises in the east and sets in the west. Water boils at 100 degrees Celsius, and "
        "freezes at 0 degrees. There are seven days in a week and twelve months in a year."
    )
    ids = builtin.tokenizer.encode(text)
    monkeypatch.setattr(device, "_cpu_has_int8", lambda: False)
    small = engine.load_model(device="cpu", precision=precision).base.decoder
    assert isinstance(small.layers[0].projections["qkv"], LibraryLinear)
    with torch.inference_mode():
        ours, theirs = (
            d.logits(d.read(ids, d.new_cache())).argmax(-1).cpu()
            for d in (small, builtin.base.decoder)
        )
    assert (ours == theirs).float().mean() >= agreement
