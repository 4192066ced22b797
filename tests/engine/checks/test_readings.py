"""`ok` means true as an ordinary reader takes the line."""

import math
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from engine.checks.maths.equalities import check_maths

QUADRATIC = "Solve $x^2 - 5x + 6 = 0$."


def verdicts(text, prompt="", **options):
    return [finding.verdict for finding in check_maths(text, prompt, **options)]


@pytest.mark.parametrize(
    "text",
    [
        "15% of 200 = 30",
        "1/3 * 100 = 33%",
        "3/4 * 100% = 75%",
        "80 - 10% = 72",
        "19.99 * 0.08 = 1.60",
        "10/3 ≈ 3",
        "To the nearest whole, 20/3 = 7.",
        "sin(90) = 1",
        "sin(1) = 0.841",
        "180° - 60° = 120",
        r"$\pi = 180^\circ$",
        r"$\cos(2 \cdot 30^\circ) = 0.5$",
        r"$\pi \cdot 10^2 = 314$",
        r"$\log e = 1$",
        "1/2 / 1/4 = 2",
        "3/4 ÷ 1/2 = 3/2",
        r"$(4 \pm 2)/2 = 2 \pm 1$",
        r"$\sqrt{2} \cdot \sqrt{2} - 2 = 0$",
        r"$\int_{-1}^{1} x^3 \, dx = 0$",
        "2 hours * 60 = 120 minutes",
        "3 + 6 = 9 hours a week",
        "2 * 12 = 24 times a year",
        "(a) 2 + 3 = 5 ✓",
        "| sum | 2 + 3 = 5 |",
        "| first<br>2 + 3 = 5<br>last |",
        "答案是**2 + 3 = 5**。",
    ],
)
def test_true_as_written(text):
    assert verdicts(text) == ["ok"]


@pytest.mark.parametrize(
    "text",
    [
        "1/4 = 0.25%",
        "1/2 * 100 = 5000%",
        "100 - 25 = 75%",
        "25 - 5 = 2000%",
        "2 * 20% = 40",
        "1/2 + 1/3 = 1",
        "1.2 + 1.3 = 3",
        "1.25 + 1.3 = 2.6",
        "1/3 = 0.3",
        "0.001 * 0.2 = 0.00",
        r"$2\frac{1}{2} = 1$",
        "100/5/2 = 40",
        "10 / 1/2 = 5",
        "6/2(1+2) = 1",
        "sin(90) = 0.894",
        "sin(1) = 0.0175",
        "sin(5 degrees) = -0.959",
        r"$\pi/2 = 1.57^\circ$",
        r"$\log 8 = 3$",
        r"$2 + 2 = \pm 4$",
        r"$x \pm 1 = x + 1$",
        r"$e^{-100} = 0$",
        r"$\sqrt{2} + 1 = 1.41 + 1$",
        r"$2000/3 = 6.67 \times 10^2$",
        "2 hours = 2 minutes",
        "2 hours + 30 minutes = 32 minutes",
        "50 cents * 4 = $200",
        "Twice 3 + 4 = 7",
        "Half of 10 + 4 = 14",
        "2 + 3 = 5 million",
        "2 + 3 = 5 apples plus 1",
        "5 squared = 5",
        "1 + 2 = 3½",
        "1 000 + 5 = 5",
        r"$9/3 = 3.\overline{3}$",
    ],
)
def test_true_only_by_a_strained_reading(text):
    assert verdicts(text) == ["unchecked"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("15% * 80 = 1200", "12"),
        ("5% of 10 = 50", "0.5"),
        ("50% + 10% = 55%", "0.6"),
        ("80 + 10% * 80 = 720", "88"),
        ("1/4 * 100 = 52%", "25"),
        ("sin(90°) = 0.894", "1"),
        (r"$\sin(\pi/2) = 0.0274$", "1"),
        ("The result is -12 - 57 = -45.", "-69"),
        ("| sum | 2 + 3 = 6 |", "5"),
    ],
)
def test_false_under_every_reading(text, value):
    (finding,) = check_maths(text)
    assert (finding.verdict, finding.message) == ("error", f"the left side is {value}")


@given(st.integers(1, 99), st.integers(2, 999), st.sampled_from(["*", "of"]))
def test_a_factor_of_100_never_passes(rate, amount, times):
    results = [rate * amount / 100, rate * amount, f"{rate * amount / 10000:.4f}"]
    right, *wrong = verdicts("\n".join(f"{rate}% {times} {amount} = {r}" for r in results))
    assert right == "ok"
    assert "ok" not in wrong


@given(st.fractions(0, 9, max_denominator=12), st.fractions(0, 9, max_denominator=12))
def test_a_dropped_fraction_never_passes(a, b):
    assume((a + b).denominator > 1)
    assert verdicts(f"{a} + {b} = {Fraction(a + b)}") == ["ok"]
    for whole in (math.floor(a + b), math.ceil(a + b)):
        assert verdicts(f"{a} + {b} = {whole}") != ["ok"]


@given(st.sampled_from(["sin", "cos", "tan"]), st.integers(1, 89))
def test_degrees_are_never_read_as_radians(name, angle):
    function = getattr(math, name)
    assert verdicts(f"{name}({angle}°) = {function(math.radians(angle)):.4f}") == ["ok"]
    assert verdicts(f"{name}({angle}°) = {function(angle):.4f}") == ["error"]


@pytest.mark.parametrize(
    "form",
    [
        "x = A, B",
        "- x = A or B",
        "x = A; B",
        "x = A (or B)",
        "x = A 或 B",
        "x = 2, A, and B.",
        "x = A and B are the roots.",
        "$x = A$ or $B$",
        "**x = A** or **B**",
        r"$x = A \text{ or } B$",
        r"$x = A, \quad B$",
        r"$x = \boxed{A, B}$",
        r"$x_{1,2} = A, B$",
        r"$x \in \{A, B\}$",
        "x ∈ {A, B}",
        "The solutions are $A$ and $B$.",
        "The roots are:\n- A\n- B",
        "x = A\nx = B",
    ],
)
def test_every_stated_root_is_tested(form):
    def findings(a, b):
        return check_maths(form.replace("A", a).replace("B", b), QUADRATIC)

    assert {finding.verdict for finding in findings("2", "3")} == {"ok"}
    miss = "x = 7 does not solve x^2 - 5x + 6 = 0: the left side is 20 and the right 0"
    for pair in [("2", "7"), ("7", "3")]:
        assert [f.message for f in findings(*pair) if f.verdict == "error"] == [miss]


@pytest.mark.parametrize(
    ("prompt", "answer", "expected"),
    [
        (QUADRATIC, r"$x = \frac{5 \pm 3}{2}$", ["error"]),
        (QUADRATIC, "x = 2, 4 - 10 + 6 = 0", ["ok", "ok"]),
        (QUADRATIC, "x = 2 or 3i", ["unchecked"]),
        (QUADRATIC, "The sum and product of the roots are 5 and 6.", []),
        ("Solve 2x = 5", "x = 2,5", ["unchecked"]),
        ("Solve 2x = 5", "x = 2 and 1/2", ["unchecked"]),
        ("Solve 2x = 10", "x = 5, and 10 is twice that.", ["unchecked"]),
        ("Solve x^2 = 2", r"$x \approx \pm 1.41$", ["ok"]),
        ("Solve x^2 = 2", "x = 1.5", ["unchecked"]),
        ("Solve x^2 = 2", "x = 1.6", ["error"]),
        ("Solve 1/(x - 1.52) = 0", "x = 1.5", ["error"]),
        ("Solve sin(x) = 0.5", "x = 30°", ["ok"]),
        ("Solve sin(x) = 0.5", "x = 30", ["unchecked"]),
        ("Solve sqrt(x) = x - 2", "x = 1 or 4.\nOnly x = 4 fits.", ["unchecked", "ok"]),
    ],
)
def test_roots_and_their_look_alikes(prompt, answer, expected):
    assert verdicts(answer, prompt) == expected


def test_a_half_written_root_is_left_out():
    assert verdicts("x = 2, 1", "Solve (x - 2)(x - 13) = 0", cut_off=True) == ["ok"]


PARTS = [*"x=12,.{}$\n:±°%/-( ", " or ", "roots are ", r"\in", "_{1,2}", "sin", "1e999", "≈", "0"]


@given(st.lists(st.sampled_from(PARTS), max_size=20).map("".join), st.booleans())
def test_any_list_of_roots_gives_findings_inside_the_text(text, cut_off):
    lines = f"x = {text}".split("\n")
    for finding in check_maths(f"x = {text}", QUADRATIC, cut_off):
        assert finding.column <= len(lines[finding.line - 1])


def test_unclosed_bold_takes_linear_time():
    """A search that rescans the line from each mark would take many minutes."""
    assert verdicts("**a " * 100_000 + "\n1 + 1 = 3") == ["error"]
