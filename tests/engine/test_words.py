"""How a count is worded."""

import pytest

from engine.core.words import counted


@pytest.mark.parametrize(
    ("count", "noun", "worded"),
    [(1, "pass", "1 pass"), (0, "pass", "0 passes"), (1200, "token", "1,200 tokens")],
)
def test_a_noun_agrees_with_its_count(count, noun, worded):
    assert counted(count, noun) == worded
