"""Measures the checks on MBPP's solutions, GSM8K's worked answers and generated mistakes.

The generated lines get their true values from `fractions` and `math`, never from the checker.
"""

import argparse
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from fractions import Fraction
from pathlib import Path
from random import Random

from engine.checks.answer import check_code
from engine.checks.base.findings import LineIndex
from engine.checks.maths.equalities import check_maths

_NOTE = re.compile(r"<<[^<>]*>>")
_RESULT = re.compile(r"= ?\$?<<[^<>]*>>(\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)")
_PLAIN_FRAMES = ("{}", "So {}.", "- {}", "**{}**", "The result is {}, as expected.", "| a | {} |")
_LATEX_FRAMES = ("${}$", "We get \\({}\\).", "$${}$$", "\\[ {} \\]")
_TO_WHOLE = (ROUND_DOWN, ROUND_UP)
_CHANGES: dict[str, Callable[[Decimal, Random], Decimal]] = {
    "off by 1 to 9": lambda value, generator: (
        value + generator.choice([-1, 1]) * generator.randint(1, 9)
    ),
    "factor of 100": lambda value, generator: generator.choice([value * 100, value / 100]),
    "dropped fraction": lambda value, generator: value.quantize(1, generator.choice(_TO_WHOLE)),
    "slipped sign": lambda value, generator: -value,
}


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
        right, wrong = (
            frame.format(line.template.replace("@", result.replace("%", "\\" * is_latex + "%")))
            for result in (line.right, line.wrong)
        )
        yield line.prompt, right, wrong
        count -= 1


def falsify(answer: str, kind: str, generator: Random) -> tuple[str, tuple[int, int]] | None:
    """Changes one annotated result; returns the text, and the line and column of its sign."""
    results = list(_RESULT.finditer(answer))
    for result in generator.sample(results, len(results)):
        value = Decimal(result[1].replace(",", ""))
        if (wrong := _CHANGES[kind](value, generator)) != value:
            text = _NOTE.sub("", f"{answer[: result.start(1)]}{wrong:f}{answer[result.end() :]}")
            return text, LineIndex(text).locate(len(_NOTE.sub("", answer[: result.start()])))
    return None


def _report(label: str, verdicts: Counter[str]) -> None:
    total = verdicts.total()
    shares = (
        f"{verdicts[verdict]} {verdict} ({verdicts[verdict] / max(total, 1):.2%})"
        for verdict in ("ok", "unchecked", "error")
    )
    print(f"{label}: of {total}, {', '.join(shares)}")


def _measure_mbpp(solutions: Sequence[str]) -> None:
    forms = {"tagged": "```python\n{}\n```", "untagged": "```\n{}\n```", "bare": "{}"}
    for form, template in forms.items():
        verdicts = [{f.verdict for f in check_code(template.format(code))} for code in solutions]
        print(f"MBPP, {form}: {verdicts.count({'ok'})} of {len(solutions)} ok")


def _measure_gsm8k(answers: Sequence[str], generator: Random) -> None:
    findings = [check_maths(_NOTE.sub("", answer)) for answer in answers]
    _report("GSM8K equalities", Counter(f.verdict for each in findings for f in each))
    alarms = [found for each in findings if (found := [f for f in each if f.verdict == "error"])]
    print(f"GSM8K answers with an alarm: {len(alarms)} of {len(answers)}")
    for first, *_ in alarms:
        print(f"  {first.subject}: {first.message}")
    for kind in _CHANGES:
        verdicts: Counter[str] = Counter()
        for text, place in filter(None, (falsify(answer, kind, generator) for answer in answers)):
            at_sign = (f.verdict for f in check_maths(text) if (f.line, f.column) == place)
            verdicts[next(at_sign, "unchecked")] += 1
        _report(f"GSM8K falsified, {kind}", verdicts)


def _measure_generated(count: int, generator: Random) -> None:
    for kind in GENERATORS:
        lines = list(generate(kind, count, generator))
        _report(f"Mistakes, {kind}", Counter(overall_verdict(bad, p) for p, _, bad in lines))
        _report("  The same lines, true", Counter(overall_verdict(good, p) for p, good, _ in lines))


def main(argv: Sequence[str] | None = None) -> None:
    """Prints the rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mbpp", type=Path, help="sanitized-mbpp.json")
    parser.add_argument("--gsm8k", type=Path, help="test.jsonl")
    parser.add_argument("--count", type=int, default=1000, help="generated mistakes of each kind")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    if arguments.mbpp:
        _measure_mbpp([task["code"] for task in json.loads(arguments.mbpp.read_bytes())])
    if arguments.gsm8k:
        rows = arguments.gsm8k.read_bytes().splitlines()
        _measure_gsm8k([json.loads(row)["answer"] for row in rows], Random(arguments.seed))
    _measure_generated(arguments.count, Random(arguments.seed))


if __name__ == "__main__":
    main()
