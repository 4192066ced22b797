"""Generated lines, whose true values come from `fractions` and `math`, never from the checker."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from random import Random

import pytest

from engine.checks.maths.equalities import check_maths

_PLAIN_FRAMES = ("{}", "So {}.", "- {}", "**{}**", "The result is {}, as expected.", "| a | {} |")
_LATEX_FRAMES = ("${}$", "We get \\({}\\).", "$${}$$", "\\[ {} \\]")


@dataclass(frozen=True)
class GeneratedLine:
    """A line with a gap for its result, and a right and a wrong result to put there."""

    template: str  # with "@" for the result
    right: str
    wrong: str
    prompt: str = ""


def _decimal(value: Fraction | float, places: int = 6) -> str:
    return f"{float(value):.{places}f}".rstrip("0").rstrip(".")


def _proper_fraction(generator: Random) -> Fraction:
    denominator = generator.choice([2, 3, 4, 5, 6, 8, 10, 12])
    return Fraction(generator.randint(1, denominator - 1), denominator)


def _factor_of_100(generator: Random) -> GeneratedLine:
    rate, amount = generator.randint(1, 99), generator.randint(2, 400)
    share, part = Fraction(rate, 100), Fraction(rate * amount, 100)
    template, value, sign = generator.choice(
        [
            (f"{rate}% * {amount} = @", part, ""),
            (f"{rate}% of {amount} = @", part, ""),
            (f"{amount} \\times {rate}\\% = @", part, ""),
            (f"{_decimal(share)} * {amount} = @", part, ""),
            (f"{share} = @", Fraction(rate), "%"),
            (f"{share} * 100 = @", Fraction(rate), "%"),
            (f"{share} * 100% = @", Fraction(rate), "%"),
            (f"{rate}% = @", share, ""),
            (f"{rate}% + {amount}% = @", Fraction(rate + amount), "%"),
        ]
    )
    wrong = value * generator.choice([Fraction(100), Fraction(1, 100)])
    return GeneratedLine(template, _decimal(value) + sign, _decimal(wrong) + sign)


def _dropped_fraction(generator: Random) -> GeneratedLine:
    a, b = _proper_fraction(generator), _proper_fraction(generator)
    x, y = Fraction(generator.randint(1, 99), 10), Fraction(generator.randint(1, 99), 10)
    whole, divisor = generator.randint(2, 200), generator.randint(2, 9)
    top, other = (f"\\frac{{{f.numerator}}}{{{f.denominator}}}" for f in (a, b))
    template, value, slip = generator.choice(
        [
            (f"{a} + {b} = @", a + b, a),
            (f"{top} + {other} = @", a + b, b),
            (f"{top} \\times {whole} = @", a * whole, a.numerator * whole),
            (f"{divisor}{top} = @", divisor + a, divisor * a),
            (f"{divisor} {a} + {whole} = @", divisor + a + whole, divisor + whole),
            (f"{whole} ÷ {a} = @", whole / a, Fraction(whole, a.numerator * a.denominator)),
            (f"{_decimal(x)} + {_decimal(y)} = @", x + y, int(x) + int(y)),
            (f"{_decimal(x)} * {_decimal(y)} = @", x * y, int(x) * int(y)),
            (f"{whole} / {divisor} = @", Fraction(whole, divisor), whole // divisor),
        ]
    )
    wrong = generator.choice([math.floor(value), round(value), math.ceil(value), slip])
    return GeneratedLine(template, str(value), str(wrong))


def _slipped_sign(generator: Random) -> GeneratedLine:
    a, b, c = (generator.randint(2, 60) for _ in range(3))
    template, right, wrong = generator.choice(
        [
            (f"{a} - {b} = @", a - b, b - a),
            (f"-{a} + {b} = @", b - a, a + b),
            (f"-{a} - {b} = @", -a - b, a - b),
            (f"{a} - (-{b}) = @", a + b, a - b),
            (f"{a} - ({b} - {c}) = @", a - b + c, a - b - c),
            (f"(-{a}) \\times (-{b}) = @", a * b, -a * b),
            (f"(-{a})^2 = @", a * a, -a * a),
            (f"-{a}^2 = @", -a * a, a * a),
            (f"\\sqrt{{{a * a}}} = @", a, -a),
            (f"(x - {a})^2 = @", f"x^2 - {2 * a}x + {a * a}", f"x^2 + {2 * a}x + {a * a}"),
        ]
    )
    return GeneratedLine(template, str(right), str(wrong))


def _degrees(generator: Random) -> GeneratedLine:
    name = generator.choice(["sin", "cos", "tan"])
    function, angle = getattr(math, name), generator.randint(1, 89)
    radians, divisor = math.radians(angle), generator.randint(3, 12)
    template, right, wrong = generator.choice(
        [
            (f"{name}({angle}°) = @", radians, angle),
            (f"\\{name} {angle}^\\circ = @", radians, angle),
            (f"\\{name}({angle}^{{\\circ}}) = @", radians, angle),
            (f"{name}({angle} degrees) = @", radians, angle),
            (
                f"\\{name}(\\pi/{divisor}) = @",
                math.pi / divisor,
                math.radians(math.pi / divisor),
            ),
        ]
    )
    places = generator.randint(3, 4)
    return GeneratedLine(template, f"{function(right):.{places}f}", f"{function(wrong):.{places}f}")


def _wrong_root(generator: Random) -> GeneratedLine:
    a, b, c = generator.sample(range(-12, 13), 3)
    prompt = f"Solve x^2 {-a - b:+}x {a * b:+} = 0."
    listed = generator.choice(
        [
            "x = {}, {}",
            "x = {} or {}",
            "x = {} and x = {}",
            "x_1 = {}, x_2 = {}",
            "x = {} \\text{{ or }} {}",
            "x \\in \\{{{}, {}\\}}",
            "the roots are {} and {}",
        ]
    )
    wrong = listed.format(*generator.sample([a, c], 2))
    return GeneratedLine("@", listed.format(a, b), wrong, prompt)


GENERATORS = {
    "factor of 100": _factor_of_100,
    "dropped fraction": _dropped_fraction,
    "slipped sign": _slipped_sign,
    "degrees as radians": _degrees,
    "one wrong root": _wrong_root,
}


def overall_verdict(text: str, prompt: str = "") -> str:
    """The worst verdict on the text, or "unchecked" if there is none."""
    verdicts = {finding.verdict for finding in check_maths(text, prompt)}
    return next((v for v in ("error", "unchecked", "ok") if v in verdicts), "unchecked")


def generate(kind: str, count: int, generator: Random) -> Iterator[tuple[str, str, str]]:
    """Yields a prompt, a true line and the same line with a mistake, `count` times."""
    while count:
        line = GENERATORS[kind](generator)
        if line.right == line.wrong:
            continue
        is_latex = "\\" in line.template + line.right
        frame = generator.choice(_LATEX_FRAMES if is_latex else _PLAIN_FRAMES)
        percent = "\\%" if is_latex else "%"
        right, wrong = (
            frame.format(line.template.replace("@", result.replace("%", percent)))
            for result in (line.right, line.wrong)
        )
        yield line.prompt, right, wrong
        count -= 1


@pytest.mark.parametrize("kind", GENERATORS)
def test_no_generated_mistake_passes_and_no_true_line_fails(kind):
    for prompt, right, wrong in generate(kind, 30, Random(0)):
        assert overall_verdict(right, prompt) != "error", right
        assert overall_verdict(wrong, prompt) != "ok", wrong
