import random

import pytest

from engine.uses.offers import offer_for
from engine.uses.writing import story_topics
from engine.uses.writing.training.curriculum import curriculum
from mercury_ui.page.modes import examples_for


@pytest.mark.parametrize(
    ("prompt", "mode"),
    [
        ("17 times 23", "math"),
        ("1200 / 300", "math"),
        ("what is 12x12", "math"),
        ("Tom has 3 apples and buys 4. How many has he?", "math"),
        ("What is the capital of Peru", "chat"),
        ("where is Paris", "chat"),
        ("when did the war of 1914-1918 end", "chat"),
        ("Redact the names: Ann met Bo on 555-0142, at 10:30.", "chat"),
        ("Tidy up this list: pears, figs", "chat"),
        ("Summarise this story: a fox ran.", "chat"),
        ("explain inflation", "chat"),
        ("Write an email to my landlord", "chat"),
        ("fizzbuzz in Python", "code"),
        ("Hi Jo, order 5512 is late. Call me on 555-0142.", "extract"),
        ("Fix this poem: roses is red", "proofread"),
        ("the summer of 1969 in room 101", None),
        ("a soldier in the war of 1914-1918", None),
        ("a 4x4 truck at a 24/7 diner", None),
        ("when the moon fell", None),
        ("where the wild geese go", None),
        ("a python who swallows a clock", None),
        ("three little pigs in 2050", None),
        ("Can you write a poem about rain?", None),
        ("Tell me a story about who stole the moon", None),
    ],
)
def test_a_prompt_in_short_writing_finds_its_mode(prompt, mode):
    offer = offer_for("writing", prompt)
    assert (offer and offer.mode) == mode


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("Fix the grammar: He go home.", "He go home."),
        ("Can you proofread my email?\n\nDear Jo,\nthanks alot", "Dear Jo,\nthanks alot"),
        ("fix this code:\n```python\ndef f(x)\n    return x\n```", "def f(x)\n    return x"),
        ("Please check this for typos. Its a nice day.", "Its a nice day."),
        ("How do I fix a flat tyre?", None),
        ("Fix the roof", None),
        ("Correct me if I am wrong: is Rome in Italy?", None),
        ("17 times 23", None),
    ],
)
def test_chat_offers_only_to_proofread_and_hands_over_the_bare_text(prompt, text):
    offer = offer_for("chat", prompt)
    assert (offer and (offer.mode, offer.prompt)) == (text and ("proofread", text))
    assert offer_for("proofread", prompt) is None


def test_no_story_topic_example_or_taught_request_is_interrupted():
    tasks = *story_topics("test"), *story_topics("tuning"), *examples_for("writing").values()
    generator, taught = random.Random(0), curriculum()
    kinds = [taught.draw_kind(generator) for _ in range(1000)]
    prompts = [task.prompt for task in tasks]
    prompts += [
        generator.choice(k.phrasings).format(taught.draw_topic(k, generator)) for k in kinds
    ]
    assert [prompt for prompt in prompts if offer_for("writing", prompt)] == []
