import math

import pytest
import torch
from torch.overrides import TorchFunctionMode

import engine
from engine import PlaygroundError, Settings
from engine.core.frames import Token
from engine.decoding.readings import DRAFT_COLUMN, read_out
from engine.runtime.backends import backend_of
from tests.tiny import needs_kernels


def test_a_reading_by_hand():
    logits = torch.tensor([[0.1, 0.6, 0.3]]).log() + 5
    (reading,) = read_out(logits, [4], Settings(), drafts=[2])
    assert reading.token() == Token(4, 1, 0.6, ((1, 0.6), (2, 0.3), (0, 0.1)))
    assert (reading.token(DRAFT_COLUMN).id, reading.token(DRAFT_COLUMN).confidence) == (2, 0.3)
    assert reading.shortfall == pytest.approx(math.log(2))


def test_a_draft_outside_the_nucleus_falls_short_by_any_tolerance():
    logits = torch.tensor([[0.1, 0.6, 0.3]]).log()
    (reading,) = read_out(logits, [0], Settings(creativity=1, top_p=0.8), drafts=[0])
    assert reading.shortfall == math.inf


@needs_kernels
@pytest.mark.parametrize("size", [64, 4096])
@pytest.mark.parametrize("options", [{}, {"creativity": 1.5}, {"creativity": 1, "top_p": 0.5}])
def test_the_kernel_reads_out_what_pytorch_does(monkeypatch, size, options):
    logits = 3 * torch.randn(4, size, generator=torch.Generator().manual_seed(0))
    logits[0, :40] += 9  # all in one stretch
    logits[1] = logits[1].sort().values  # so that every logit enters the list
    logits[2, 5:9] = -math.inf
    work = logits, range(4), Settings(**options), [3, 2]
    assert backend_of(logits.device).top_tokens(logits, 32)
    ours = read_out(*work)
    monkeypatch.setenv("MERCURY_TUNED", "0")
    for tuned, plain in zip(ours, read_out(*work), strict=True):
        assert tuned.ids.tolist() == plain.ids.tolist()
        assert tuned.log_probabilities == pytest.approx(plain.log_probabilities, abs=1e-4)
        assert tuned.noise == pytest.approx(plain.noise)


@pytest.mark.parametrize("size", [63, 128])
def test_of_equal_logits_the_first_is_taken(size):
    logits = torch.zeros(1, size)
    logits[0, [7, 8, size - 1]] = 1
    assert read_out(logits, [0], Settings())[0].token().id == 7


@pytest.mark.parametrize("size", [2, 128])
@pytest.mark.parametrize("value", [math.inf, math.nan])
@pytest.mark.parametrize("place", [0, -1, slice(None)])
def test_an_overflow_is_named(size, value, place):
    logits = torch.zeros(2, size)
    logits[1, place] = value
    with pytest.raises(PlaygroundError, match="overflowed"):
        read_out(logits, [0, 1], Settings())


class Fetches(TorchFunctionMode):
    """Counts the calls that would wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        waits = ("cpu", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__")
        self.count += function.__name__ in waits
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("baseline", [False, True])
@pytest.mark.parametrize("options", [{}, {"creativity": 0.7, "lookahead": 32}, {"steps": 6}])
def test_a_pass_makes_one_transfer_to_the_host(monkeypatch, tiny, baseline, options):
    monkeypatch.setenv("MERCURY_TUNED", "0")  # so that it reads out as a GPU does
    with Fetches() as fetches:
        run = engine.generate(tiny, "Hi", Settings(max_tokens=40, **options), baseline=baseline)
    assert fetches.count == run.forward_passes > 3
