import pytest

from engine.uses.writing import story_topics
from engine.uses.writing.routing import better_mode
from mercury_ui.page.parts.modes import examples_for


@pytest.mark.parametrize(
    ("prompt", "mode"),
    [
        ("17 times 23", "math"),
        ("1200 / 300", "math"),
        ("Tom has 3 apples and buys 4. How many has he?", "math"),
        ("What is the capital of Peru", "chat"),
        ("explain inflation", "chat"),
        ("Write an email to my landlord", "chat"),
        ("fizzbuzz in Python", "code"),
        ("Hi Jo, order 5512 is late. Call me on 555-0142.", "extract"),
        ("a python who swallows a clock", None),
        ("three little pigs in 2050", None),
        ("Can you write a poem about rain?", None),
        ("Tell me a story about who stole the moon", None),
    ],
)
def test_a_prompt_finds_its_mode(prompt, mode):
    assert (better_mode(prompt) or [None])[0] == mode


def test_no_story_topic_or_example_is_interrupted():
    prompts = [own.prompt for own in (*story_topics("test"), *examples_for("writing").values())]
    assert list(filter(better_mode, prompts)) == []
