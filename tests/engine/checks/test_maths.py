import builtins

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.checks.maths.equalities import check_maths
from engine.checks.maths.spans import find_spans, hide_code


def verdicts(text, prompt="", **options):
    return [finding.verdict for finding in check_maths(text, prompt, **options)]


@pytest.mark.parametrize(
    "text",
    [
        "12 * 3 = 36",
        "So she has 16 - 3 - 4 = 9 eggs.",
        "It costs $1,200.50 + $.50 = $1,201.",
        "3 boxes x 4 pens/box = 12 pens",
        "- 5 + 3 = 8",
        "**2 ** 10 = 1024**",
        "2^3^2 = 512",
        "-2^2 = -4",
        "12 ÷ 4 × 2 − 1 = 5",
        "20% of 50 = 10",
        "3/4 * 100 = 75%",
        "80 + 10% = 88",
        "2 1/2 * 2 = 5",
        "10 / 1/2 = 20",
        "5! = 120!",
        "3² + 4² = 5²",
        "0.1 + 0.2 = 0.3",
        "10/3 = 3.33",
        "2/3 = 66.7%",
        "sqrt(16) = 4",
        "一共 3 + 4 = 7 个",
        r"$\frac{1}{2} + \frac14 = \dfrac{3}{4}$",
        r"\(\sqrt[3]{-8} = -2\)",
        r"\[ \left(1 + 2\right) \cdot 3 = \boxed{9} \]",
        r"$$\pi \times 5^2 \approx 78.54$$",
        r"$5 \text{ cm} \times 2 \text{ cm} = 10 \text{ cm}^2$",
        r"$1{,}000 \div 8 = 125$",
        r"$5 \times 3$ = 15",
        r"$(x+1)^2 = x^2 + 2x + 1$",
        r"$x(x+y) = x^2 + xy$",
        r"$\sin^2 \theta + \cos^2 \theta = 1$",
        r"$\sin 30^\circ = \frac{1}{2}$",
        r"$\log 100 = 2$",
        r"$\log_2 8 = 3$",
        r"$\ln e^2 = 2$",
        r"$|3 - 5| = 2$",
        r"$\binom{5}{2} = 10$",
        r"$\sum_{i=1}^{10} i = 55$",
        r"$\int_0^1 x^2 \, dx = \frac{1}{3}$",
        r"$\frac{d}{dx} x^3 = 3x^2$",
    ],
)
def test_true(text):
    assert verdicts(text) == ["ok"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("12 * 3 = 38", "the left side is 36"),
        ("A total of $40 + $2.50 = $43.50 is due.", "the left side is 42.5"),
        ("10/3 = 3.5", "the left side is 10/3 (about 3.333333333)"),
        ("19.99 * 3 = 59.98", "the left side is 59.97"),
        ("5 = 2 + 2", "the right side is 4"),
        ("1/2 = 0.7", "the left side is 0.5"),
        ("2^64 = 18446744073709551617", "the left side is 18446744073709551616"),
        (r"$\frac{1}{2} + \frac{1}{3} = \frac{2}{5}$", "the left side is 5/6 (about 0.8333333333)"),
        (r"$$\sqrt{144} = 14$$", "the left side is 12"),
        (r"$\sum_{k=1}^{4} k^2 = 31$", "the left side is 30"),
    ],
)
def test_false_with_the_right_value(text, message):
    assert [(f.verdict, f.message) for f in check_maths(text)] == [("error", message)]


@pytest.mark.parametrize(
    "text",
    [
        "2x + 3 = 7",
        "x + 2 + 3 = 9",
        "2x(3 + 4) = 28",
        "$x^2 = 4$",
        "$|x| = x$",
        "f(2) = 5",
        "2 hours = 120 minutes",
        "30 minutes + 30 minutes = 1 hour",
        "50 cents * 4 = $2",
        "1/4 of the class = 6 pupils",
        "7 / 2 = 3 remainder 1",
        "7 / 2 = 3",
        "He needs 10/3 = 4 buses.",
        "Twice 3 + 4 = 14",
        "Half of 10 + 4 = 7",
        "2 dozen + 1 = 25",
        "1,5 + 1,5 = 3",
        "4:30 - 1:00 = 3:30",
        "1 + 2 + ... + 9 + 10 = 55",
        "The claim 2 + 2 = 5 is false.",
        "In binary, 1 + 1 = 10.",
        r"$5 + 9 = 2 \pmod{12}$",
        r"$\lim_{x \to 0} 3 + 4 = 1$",
        r"$\gcd(4, 2 + 4) = 2$",
        r"$\sin^{-1}(1) = 90$",
        "1/0 = 5",
        r"$\sqrt{-1} = 1$",
    ],
)
def test_never_a_false_alarm(text):
    assert verdicts(text) == ["unchecked"]


def test_chains_and_aligned_lines_are_checked_link_by_link():
    text = "\\begin{align*}\n2 \\cdot 3 + 4 &= 6 + 4 \\\\\n&= 11\n\\end{align*}\n1 + 1 = 2 = 4/2"
    assert [(f.verdict, f.line) for f in check_maths(text)] == [
        ("ok", 2),
        ("error", 3),
        ("ok", 5),
        ("ok", 5),
    ]
    assert verdicts("5 + 3 = 8 * 2 = 16") == ["unchecked", "ok"]


def test_code_comparisons_and_cut_off_results_are_no_claims():
    assert verdicts("`1 + 1 = 3`, 2 <= 1, 1 == 2, 1 != 1\n```\n1 + 1 = 3\n```") == []
    assert verdicts("1 + 1 = 2, and 12 * 12 = 14", cut_off=True) == ["ok"]


@pytest.mark.parametrize(
    ("prompt", "answer", "expected"),
    [
        ("Solve 3x + 5 = 20.", "3x = 15, so x = 5.", ["unchecked", "ok"]),
        ("Solve 3x + 5 = 20.", r"$x = \frac{18}{3} = 6$", ["error", "ok"]),
        ("3x + 5 = 20", "x = 4", ["error"]),
        ("Solve $x^2 - 5x + 6 = 0$", "x = 2 or x = 4", ["ok", "error"]),
        ("Solve $x^2 - 5x + 6 = 0$", "$x_1 = 2$, $x_2 = 3$", ["ok", "ok"]),
        ("Solve x^2 = 9", r"$x = \pm 3$", ["ok"]),
        ("Solve x^2 = 2", "x = 1.41", ["ok"]),
        ("Solve x^2 = 9", "Try x = 1.\nIt is x = 3.", ["unchecked", "ok"]),
        ("Solve x + y = 5 and x - y = 1", "x = 3, y = 2", ["ok", "ok"]),
        ("Solve x + y = 5 and x - y = 1", "x = 4, y = 1", ["error", "error"]),
        ("Find y if y = 2x + 1 and x = 4.", "y = 9", ["ok"]),
        ("Where is the vertex of x^2 - 4x + 3 = 0?", "x = 2", ["unchecked"]),
        ("Expand (x + 3)^2.", "(x + 3)^2 = x^2 + 9", ["error"]),
    ],
)
def test_an_answer_is_held_against_its_prompt(prompt, answer, expected):
    assert verdicts(answer, prompt) == expected


@pytest.mark.parametrize(
    "left",
    [
        "9^9^9^9",
        "999999999!",
        "(2^3999)^3999",
        "1e999999999 + 1",
        "9" * 5000 + " + 1",
        r"\exp(\exp(\exp(100)))",
        r"\sum_{i=1}^{999999} \sum_{j=1}^{999999} i",
        r"\binom{10^{100}}{10^{50}}",
        "(x+1)^{99999999}",
    ],
    ids=lambda left: left[:20],
)
def test_huge_expressions_are_unchecked(left):
    (finding,) = check_maths(f"{left} = 1" if len(left) > 99 else f"$${left} = 1$$")
    assert (finding.verdict, finding.message) == ("unchecked", "too large to evaluate")


def test_text_never_reaches_eval(monkeypatch):
    text = r"$\sqrt{2} + x = \sin 1$, __import__('os').getpid() = 1 and 2^3 + 1.5 = 7"
    expected = verdicts(text)  # lets SymPy finish its own lazy imports
    monkeypatch.setattr(builtins, "eval", lambda *_: pytest.fail("eval was called"))
    monkeypatch.setattr("sympy.parsing.sympy_parser.parse_expr", builtins.eval)
    assert verdicts(text) == expected == ["unchecked", "unchecked", "error"]


@given(st.integers(-999, 999), st.sampled_from("+-*"), st.integers(0, 999), st.integers(1, 9))
def test_arithmetic_at_random(a, sign, b, slip):
    right = {"+": a + b, "-": a - b, "*": a * b}[sign]
    assert verdicts(f"{a} {sign} {b} = {right}\n{a} {sign} {b} = {right + slip}") == ["ok", "error"]


PARTS = [*"0123=+-*/^(){}|$x !%_.,\n", r"\frac", r"\sqrt", r"\sum", r"\log", r"\int", "hours", "="]


@given(st.lists(st.sampled_from(PARTS), max_size=40).map("".join))
def test_any_text_gives_findings_and_no_crash(text):
    assert len(check_maths(text, f"Solve x + 1 = {text}")) <= text.count("=")


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"$a$, $$b$$, \(c\) and \[d\]", ["a", "b", "c", "d"]),
        (r"\begin{equation}e\end{equation}", [r"\begin{equation}e\end{equation}"]),
        ("$5 and $10", []),
        ("$5+$3=$8, or $.50*2=$.99", []),
        ("From 5$ to 10$", []),
        ("It is $5, so $x = 5$.", ["x = 5"]),
        (r"\$a\$ and `$b$` and $HOME/$USER", []),
        ("$ x^2 $ and $2x$", [" x^2 ", "2x"]),
    ],
)
def test_formulas_are_told_from_prices_and_code(text, formulas):
    assert [text[s.tex_start : s.tex_end] for s in find_spans(hide_code(text))] == formulas


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("0.12 * $4.2M = $0.533M", "error"),
        ("0.12 * $4.2M = $0.504M", "ok"),
        ("0.12 * $4.2M = $504K", "ok"),
        ("0.12 * $4.2M = $504,000", "ok"),
        ("€2bn / 4 = €500m", "ok"),
        ("$10M / 3 = $3.33M", "ok"),
        ("$2M * 3 = $6B", "error"),
        ("4.2 million * 2 = 8.5 million", "error"),
        ("1.5 billion - 500 million = 1 billion", "ok"),
        (r"$0.12 \times \$4.2M = \$0.533M$", "error"),
        ("3 + 4 = 7 million", "unchecked"),
        ("0.12 * $4.2M = 0.504", "unchecked"),
        ("5k = 20", "unchecked"),
        ("$2k + 3k = 5k$", "ok"),
        ("$5k + 1 = 21$", "unchecked"),
    ],
)
def test_an_amount_with_a_scale_is_a_number(text, verdict):
    assert verdicts(text) == [verdict]
