import pytest

from engine import PlaygroundError, Settings
from engine.core.settings import auto_steps, quality_steps


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"steps": 0}, "Steps is 0. Choose a whole number from 1 up"),
        ({"steps": 2.5}, "Steps is 2.5"),
        ({"creativity": 2.1}, "Creativity is 2.1. Choose a number from 0 to 2"),
        ({"creativity": float("nan")}, "Creativity is nan"),
        ({"block_length": 0}, "Block length"),
        ({"lookahead": 9999}, "Look-ahead"),
        ({"max_tokens": None}, r"Answer length \(max tokens\) is empty"),
        ({"threshold": 1.5}, "Threshold"),
        ({"seed": -1}, "Seed"),
        ({"sampler": "best"}, "Choose verified, confidence"),
        ({"schedule": "fast"}, "Choose linear, cosine"),
    ],
)
def test_a_bad_setting_is_named_with_its_range(options, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        Settings(**options)


def test_steps_default_to_the_block_length_and_never_exceed_it():
    assert [Settings(steps=n, block_length=20).steps_per_block for n in (None, 7, 99)] == [
        20,
        7,
        20,
    ]


def test_presets():
    assert [quality_steps(level, 32) for level in range(1, 6)] == [4, 8, 12, 16, 32]
    assert quality_steps(1, 3) == 1
    assert [auto_steps(8192, 32), auto_steps(8192, 16), auto_steps(16, 16)] == [14, 7, 3]
