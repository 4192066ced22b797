import json
from dataclasses import replace
from pathlib import Path

import pytest

from engine import Frame, Message, Run, Settings, Token
from engine.checks.answer import check_answer, check_run
from engine.core.identity import ModelIdentity
from tests.tiny import CASES as FAILING

CASES = json.loads(Path(__file__).with_name("cases.json").read_bytes())
ALLOWED = {"not ok": {"error", "unchecked"}, "not error": {"ok", "unchecked"}}
MODEL = ModelIdentity("tiny", "test", "base", "0", None, "cpu", "float32")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_worst_verdict_of_each_case(case):
    verdicts = {f.verdict for f in check_answer(case["text"], case["mode"], case.get("prompt", ""))}
    worst = next(verdict for verdict in ("error", "unchecked", "ok") if verdict in verdicts)
    assert worst in ALLOWED.get(case["right"], {case["right"]})


def run_of(text, pins_end, finish_reason="stop"):
    """A run that wrote `text` as one token, followed by an end token."""
    written = [Token(0, 1, 1.0, ()), *([] if pins_end else [Token(1, 2, 1.0, ())])]
    return Run(
        messages=[Message("user", "")],
        settings=Settings(),
        model=MODEL,
        baseline=False,
        prompt_ids=[],
        pinned={1: 2} if pins_end else {},
        pieces={1: text.encode(), 2: b""},
        frames=[Frame(0, settled=tuple(written))],
        finish_reason=finish_reason,
    )


def verdicts(run, *mode):
    return [finding.verdict for finding in check_run(run, *mode)]


@pytest.mark.parametrize(
    "text",
    ["```python\ndef f(x):\n    return g(x,", "```c\nint f() {", "def f(x):\n    return g(x,"],
)
def test_an_open_block_is_an_error_only_if_the_model_ended_it(text):
    assert verdicts(run_of(text, pins_end=False)) == ["error"]
    assert verdicts(run_of(text, pins_end=True)) == ["unchecked"]
    assert verdicts(run_of(text, pins_end=True, finish_reason="length")) == ["unchecked"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("def f(x):\n    return x", "ok"),
        ("```python\nf(x,\n```", "error"),
        ("```python\ndef def f():\n    pass\nx =", "error"),
        ("12 * 12 = 144", "ok"),
        ("12 * 12 = 145", "error"),
        ("12 * 12 = 14", "unchecked"),
        ("12 * 12 = 14.", "error"),
    ],
)
def test_an_edited_text_is_still_checked(text, expected):
    mode = "math" if text[0].isdigit() else "code"
    assert verdicts(run_of(text, pins_end=True), mode) == [expected]


def test_a_canvas_that_ends_in_a_blank_has_a_given_end_too():
    run = run_of("```c\nint f() {", pins_end=False)
    run.pieces[2] = b" g("
    assert verdicts(run) == ["error"]
    run.pinned, run.frames = {0: 1}, [Frame(0, settled=(Token(1, 2, 1.0, ()),))]
    assert verdicts(run) == ["unchecked"]


def test_a_sudoku_grid_has_no_findings():
    run = run_of("1 + 1 = 3", pins_end=False)
    assert verdicts(run) == ["error"]
    run.model = replace(MODEL, canvas="grid")
    assert verdicts(run) == []


CASE_LIST = json.loads((FAILING / "checks.json").read_bytes())
CASE_LIST += [
    {"mode": mode, "text": text, "right": right}
    for mode, right, texts in [
        ("math", "error", ["1/2 + 1/2 = 1/4 = 0.25", "5! = 5 × 3!"]),
        ("math", "ok", ["4 × 3 × 2 = 4!", "So 2 + 2 = 4!"]),
        ("math", "not error", ["3 + 4 = 7 * 2 = 14", "1 kg + 500 g = 1500 g", "0b11 + 1 = 4"]),
        ("chat", "not ok", ["2 + 2 = 4, so 2 hours = 120 minutes"]),
        (
            "code",
            "ok",
            ["Try:\n\nSELECT name, age\nFROM users\nWHERE age > 30;", "select * from t"],
        ),
        (
            "code",
            "ok",
            ["```sql\nSELECT TOP 3 [a b] FROM t;\n```", "INSERT INTO t (a) VALUES (1);"],
        ),
        (
            "code",
            "error",
            ["SELECT name FROM users WHERE;", "```bash\nif true; then\n  echo y\n```"],
        ),
        ("code", "not error", ["```cpp\nint (C::*p)(int) = &C::operator+;\nusing enum E;\n```"]),
    ]
    for text in texts
]


@pytest.mark.parametrize("case", CASE_LIST, ids=lambda case: case["text"][:30])
def test_the_worst_finding_is_the_right_verdict(case):
    found = {finding.verdict for finding in check_answer(case["text"], case["mode"])}
    worst = next(verdict for verdict in ("error", "unchecked", "ok") if verdict in found)
    negated, _, verdict = case["right"].rpartition(" ")
    assert (worst == verdict) != bool(negated)
