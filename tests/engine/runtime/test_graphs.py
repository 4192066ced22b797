"""The GPU path, against plain PyTorch. On a CPU, a tape of operations stands for the CUDA graph."""

import sys
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import engine
from engine import Settings
from engine.runtime.backends.cuda import cuda_decoder
from engine.runtime.backends.cuda.encoder import CudaEncoder, cuda_encoder
from engine.runtime.backends.cuda.recording import record_on_gpu
from engine.runtime.backends.cuda.stack import RecordedLayers
from engine.runtime.decoder import Window
from engine.runtime.windows import run_windows
from tests.tiny import DEVICES, needs_cuda

IDS = [(37 * n * n + n) % 250 for n in range(2400)]


class Tape(TorchDispatchMode):
    """Like a graph, it freezes every Python value and address, and refuses to read a number."""

    def __init__(self):
        super().__init__()
        self.steps = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        result = operation(*arguments, **(options or {}))
        self.steps.append((operation, (arguments, options or {}), tree_leaves(result)))
        return result

    def replay(self):
        fresh = {}
        for operation, inputs, outputs in self.steps:
            arguments, options = tree_map_only(torch.Tensor, lambda t: fresh.get(id(t), t), inputs)
            results = tree_leaves(operation(*arguments, **options))
            fresh.update(zip(map(id, outputs), results, strict=True))


def record_on_tape(work, device):
    with Tape() as tape:
        work()
    return tape.replay


class Counting:
    def __init__(self, device):
        self.record, self.replays = record_on_gpu if device == "cuda" else record_on_tape, 0

    def __call__(self, work, device):
        replay = self.record(work, device)

        def counted():
            self.replays += 1
            replay()

        return counted


@pytest.fixture(params=DEVICES)
def plain(request, tiny_adapter, monkeypatch):
    monkeypatch.setenv("MERCURY_TUNED", "0")
    return engine.load_model(str(tiny_adapter), device=request.param, precision="float32")


@pytest.fixture
def recorder(plain):
    return Counting(plain.device.type)


@pytest.fixture(params=[False, True], ids=["pytorch", "fused"])
def graphed(request, plain, recorder):
    if request.param and plain.device.type == "cpu":
        pytest.skip("a tape cannot hold Triton's kernels")
    decoder = cuda_decoder(plain.base.decoder, plain.lora, recorder, fused=request.param)
    assert decoder.path == "CUDA graphs" + " of fused kernels" * request.param
    return decoder


def assert_close(ours, expected):
    torch.testing.assert_close(ours, expected, atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize(
    ("text_rows", "widths", "replays"),
    [(1, [], 1), (5, [], 1), (0, [1], 1), (3, [3, 2], 1), (8, [8], 1), (9, [8], 1), (65, [64], 0)],
)
def test_a_pass_is_one_replay_unless_it_is_too_wide(
    plain, graphed, recorder, text_rows, widths, replays
):
    windows = [Window(90 + n, [None] * width) for n, width in enumerate(widths)]
    results = []
    for decoder in plain.base.decoder, graphed:
        cache = decoder.new_cache()
        decoder.read(IDS[:90], cache)
        recorder.replays = 0
        results.append(run_windows(decoder, plain.lora, cache, IDS[90 : 90 + text_rows], windows))
    assert_close(results[1], results[0])
    assert recorder.replays == replays


def test_texts_that_take_turns_and_outgrow_a_store_keep_their_rows(plain, graphed):
    eager, decoder, least = plain.base.decoder, graphed, graphed.recordings.stack.least_capacity
    texts, sizes = (IDS, IDS[::-1]), [least - 150, 1, 20, 1, 1, 7, 40, 1, 80, 1, 3]
    caches, rows = [decoder.new_cache() for _ in texts], [[], []]
    with torch.inference_mode():
        for size in sizes:
            for text, cache, chunks in zip(texts, caches, rows, strict=True):
                chunks.append(decoder.read(text[cache.length :][:size], cache))
    for text, cache, chunks in zip(texts, caches, rows, strict=True):
        expected = eager.read(text[: sum(sizes)], eager.new_cache())
        assert_close(torch.cat(chunks), expected)
        cache.length = 10  # as when a conversation is edited
        assert_close(decoder.read(text[10:12], cache), expected[10:12])


@pytest.mark.parametrize(
    "options",
    [
        {"settings": Settings(max_tokens=24, creativity=0.8), "baseline": True},
        {"settings": Settings(max_tokens=24, creativity=0.8)},
        {"settings": Settings(max_tokens=40, steps=6, lookahead=32)},
        {"settings": Settings(max_tokens=16, block_length=8, steps=4, sampler="confidence")},
    ],
)
def test_answers_are_those_of_plain_pytorch(plain, graphed, recorder, options, monkeypatch):
    monkeypatch.setitem(vars(plain.base.decoder), "cheap_rows", graphed.cheap_rows)

    def answer():
        run = engine.new_run(plain, "Hello there", **options)
        return [[token.id for token in frame.settled] for frame in engine.denoise(plain, run)]

    expected = answer()
    plain.residence.weights = replace(plain.weights, base=replace(plain.base, decoder=graphed))
    recorder.replays = 0
    assert answer() == expected
    assert recorder.replays >= len(expected) > 1


def reads_a_number(work, device):
    return Counting(device.type)(lambda: (work(), torch.ones(1, device=device).item()), device)


def records_nothing(work, device):
    work()
    return lambda: None


@pytest.mark.parametrize("record", [reads_a_number, records_nothing])
def test_a_failed_capture_falls_back_with_one_notice(plain, record, caplog):
    eager = plain.base.decoder
    decoder = cuda_decoder(eager, plain.lora, record)
    assert_close(decoder.read(IDS[:9], decoder.new_cache()), eager.read(IDS[:9], eager.new_cache()))
    assert caplog.text.count("Running without CUDA graphs") == 1
    assert decoder.path == "plain PyTorch"


def test_without_triton_graphs_hold_pytorchs_kernels(plain, recorder, caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "engine.runtime.backends.cuda.fused", None)
    assert cuda_decoder(plain.base.decoder, plain.lora, recorder, fused=True).path == "CUDA graphs"
    assert caplog.text.count("Running without fused kernels") == 1


def test_a_long_text_whose_capture_fails_goes_on_eagerly(plain, recorder, caplog):
    eager, ids = plain.base.decoder, IDS[: RecordedLayers.least_capacity + 200]
    decoder = cuda_decoder(eager, plain.lora, recorder)
    recorder.record = records_nothing
    assert_close(decoder.read(ids, decoder.new_cache()), eager.read(ids, eager.new_cache()))
    assert caplog.text.count("Running without CUDA graphs on long texts") == 1


def test_quantised_matrices_are_not_recorded(tiny_adapter):
    model = engine.load_model(str(tiny_adapter), device="cpu", precision="int8")
    assert cuda_decoder(model.base.decoder, model.lora, record_on_tape) is model.base.decoder


@pytest.fixture(params=DEVICES)
def encoder(request, tiny_encoder, monkeypatch):
    monkeypatch.setenv("MERCURY_TUNED", "0")
    monkeypatch.setattr("engine.runtime.backends.cuda.encoder._ROWS", (64, 128))
    model = engine.load_model(str(tiny_encoder), device=request.param, precision="float32")
    return model.weights.encoder


@pytest.mark.parametrize(
    ("lengths", "replays"), [([1], 1), ([30, 1, 33], 1), ([50, 100, 20], 2), ([9, 129, 9], 2)]
)
def test_an_encoders_texts_share_a_replay(encoder, lengths, replays):
    recorder = Counting(encoder.device.type)
    graphed = cuda_encoder(encoder, recorder)
    for first in (0, 7):
        texts = [IDS[first + length :][:length] for length in lengths]
        recorder.replays = 0
        assert_close(graphed.read_batch(texts), encoder.read_batch(texts))
    assert recorder.replays == replays


def test_an_encoders_recorded_prompt_does_not_see_what_follows(encoder):
    graphed = cuda_encoder(encoder, Counting(encoder.device.type))
    assert type(graphed) is CudaEncoder
    ours, expected = (
        each.read_together([each.reader(IDS[:n]) for n in (21, 0, 9, 30)], [IDS[21:50]] * 4)
        for each in (graphed, encoder)
    )
    assert_close(ours, expected)


@pytest.mark.parametrize("record", [reads_a_number, records_nothing])
def test_an_encoders_failed_capture_falls_back_with_one_notice(encoder, record, caplog):
    assert cuda_encoder(encoder, record) is encoder
    assert caplog.text.count("Running without CUDA graphs") == 1


@needs_cuda
def test_a_gpu_uses_graphs_unasked(tiny_adapter, tiny_encoder):
    assert type(engine.load_model(str(tiny_encoder)).weights.encoder) is CudaEncoder
    assert engine.load_model(str(tiny_adapter)).base.decoder.path.startswith("CUDA graphs")
