import json
from random import Random

import pytest

from scripts.measure_checks import GENERATORS, falsify, generate, main, overall_verdict

ANSWER = "She has 3 + 4 = <<3+4=7>>7 pens.\n#### 7"


def test_it_measures_tiny_files(tmp_path, capsys):
    (mbpp := tmp_path / "mbpp.json").write_text(json.dumps([{"code": "def f():\n    return 1"}]))
    rows = [{"answer": ANSWER}, {"answer": "So 2 * 3 = 7."}]
    (gsm8k := tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    main(["--mbpp", str(mbpp), "--gsm8k", str(gsm8k), "--count", "2"])
    output = capsys.readouterr().out
    assert "MBPP, bare: 1 of 1 ok" in output
    assert "GSM8K answers with an alarm: 1 of 2\n  2 * 3 = 7: the left side is 6" in output
    assert "slipped sign: of 1, 0 ok (0.00%), 0 unchecked (0.00%), 1 error (100.00%)" in output
    assert "Mistakes, one wrong root: of 2, 0 ok" in output


def test_a_falsified_result_comes_with_the_place_of_its_sign():
    assert falsify(ANSWER, "slipped sign", Random(0)) == (
        "She has 3 + 4 = -7 pens.\n#### 7",
        (1, 15),
    )
    assert falsify(ANSWER, "dropped fraction", Random(0)) is None


@pytest.mark.parametrize("kind", GENERATORS)
def test_no_generated_mistake_passes_and_no_true_line_fails(kind):
    for prompt, right, wrong in generate(kind, 30, Random(0)):
        assert overall_verdict(right, prompt) != "error", right
        assert overall_verdict(wrong, prompt) != "ok", wrong
