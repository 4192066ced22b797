import pytest

import engine
from engine.checks.echo import repeated_from, repeated_part
from tests.tiny import dictate

CODE = "def mean(values):\n    return sum(values) / len(value)"


@pytest.mark.parametrize(
    ("prompt", "answer", "part"),
    [
        (
            f"Fix this:\n{CODE}",
            f"Here is the fixed code:\n```python\n{CODE}  \n\n```\nDone.",
            "code",
        ),
        (f"Fix:\n```\n{CODE}\n```", CODE, "code"),
        (f"Fix this:\n{CODE}", f"```python\n{CODE.replace('value)', 'values)')}\n```", None),
        ("Fix:\ndef f(x):\nreturn x", "```python\ndef f(x):\n    return x\n```", None),
        ("Fix: total = add(a, b))", "```python\ntotal = add(a, b)\n```", None),
        ("Fix: He go to the shop.", 'Here is the corrected text:\n"He go to the shop."', "text"),
        ("Fix: He go to the shop.", "He goes to the shop.", None),
        ("Fix: he went to the shop.", "He went to the shop.", None),
        ("Ann ran to the old mill, and Bo sat. Where did Ann run?", "to the old mill", None),
        ("Say hello", "hello", None),
    ],
)
def test_an_answer_that_only_repeats_is_told_from_one_that_changes_something(prompt, answer, part):
    assert repeated_from(prompt, answer) == part


def test_a_run_is_compared_with_its_last_message(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "He go to the shop.")
    assert repeated_part(engine.generate(tiny, "Fix: He go to the shop.")) == "text"
    assert repeated_part(engine.generate(tiny, "Write a line.")) is None
