import math

import pytest
import torch
from torch.overrides import TorchFunctionMode

import engine
from engine import PlaygroundError, Settings
from engine.core.frames import Token
from engine.decoding.readings import ASKED, largest, read_out


def test_a_reading_by_hand():
    logits = torch.tensor([[0.1, 0.6, 0.3]]).log() + 5
    (reading,) = read_out(logits, [4], Settings(), asked=[2])
    assert reading.token() == Token(4, 1, 0.6, ((1, 0.6), (2, 0.3), (0, 0.1)))
    assert (reading.token(ASKED).id, reading.token(ASKED).confidence) == (2, 0.3)
    assert reading.shortfall == pytest.approx(math.log(2))


def test_a_draft_outside_the_nucleus_falls_short_by_any_tolerance():
    logits = torch.tensor([[0.1, 0.6, 0.3]]).log()
    (reading,) = read_out(logits, [0], Settings(creativity=1, top_p=0.8), asked=[0])
    assert reading.shortfall == math.inf


@pytest.mark.parametrize("size", [5, 4096, 4097])
def test_the_search_by_stretches_finds_what_a_plain_one_does(size):
    scores = torch.randn(6, size, generator=torch.Generator().manual_seed(0))
    scores[0, :40] += 9  # all in one stretch
    assert torch.equal(largest(scores, 32), scores.topk(min(32, size)).indices)
    tied = scores.round().clamp_max(1)
    assert torch.equal(largest(tied, 1)[:, 0], tied.argmax(-1))


def test_an_overflow_is_named():
    with pytest.raises(PlaygroundError, match="overflowed"):
        read_out(torch.tensor([[math.inf, 0.0]]), [0], Settings())


class Fetches(TorchFunctionMode):
    """Counts the calls that would wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        waits = ("cpu", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__")
        self.count += function.__name__ in waits
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("baseline", [False, True])
@pytest.mark.parametrize("options", [{}, {"creativity": 0.7, "lookahead": 32}, {"steps": 6}])
def test_a_pass_makes_one_transfer_to_the_host(tiny, baseline, options):
    with Fetches() as fetches:
        run = engine.generate(tiny, "Hi", Settings(max_tokens=40, **options), baseline=baseline)
    assert fetches.count == run.forward_passes > 3
