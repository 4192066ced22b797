"""How the checks fare on MBPP's reference solutions and GSM8K's worked answers."""

import argparse
import json
import random
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path

from engine.checks.answer import check_code
from engine.checks.maths.equalities import check_maths

_NOTE = re.compile(r"<<[^<>]*>>")
_RESULT = re.compile(r"(?<=>>)\d[\d,]*(?:\.\d+)?|(?<=>>)\.\d+")


def falsify(answer: str, chance: random.Random) -> tuple[str, int] | None:
    """Changes one annotated result by 1 to 9, up or down. Returns the text and that line."""
    results = list(_RESULT.finditer(answer))
    if not results:
        return None
    result = chance.choice(results)
    value, change = Decimal(result[0].replace(",", "")), chance.randint(1, 9)
    wrong = value - change if value > change and chance.random() < 0.5 else value + change
    text = f"{answer[: result.start()]}{wrong}{answer[result.end() :]}"
    return _NOTE.sub("", text), answer.count("\n", 0, result.start()) + 1


def errors_in(text: str) -> list[int]:
    return [finding.line for finding in check_maths(text) if finding.verdict == "error"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mbpp", type=Path, required=True, help="sanitized-mbpp.json")
    parser.add_argument("--gsm8k", type=Path, required=True, help="test.jsonl")
    arguments = parser.parse_args()

    solutions = [task["code"] for task in json.loads(arguments.mbpp.read_bytes())]
    for form, template in {
        "tagged": "```python\n{}\n```",
        "untagged": "```\n{}\n```",
        "bare": "{}",
    }.items():
        verdicts = [{f.verdict for f in check_code(template.format(code))} for code in solutions]
        print(f"MBPP, {form}: {verdicts.count({'ok'})} of {len(solutions)} ok")

    answers = [json.loads(line)["answer"] for line in arguments.gsm8k.read_bytes().splitlines()]
    findings = [check_maths(_NOTE.sub("", answer)) for answer in answers]
    print("GSM8K equalities:", dict(Counter(f.verdict for each in findings for f in each)))
    alarms = [f for each in findings if (f := [f for f in each if f.verdict == "error"])]
    print(f"GSM8K answers with an alarm: {len(alarms)} of {len(answers)}")
    for first, *_ in alarms:
        print(f"  {first.subject}: {first.message}")
    chance = random.Random(0)
    falsified = [wrong for answer in answers if (wrong := falsify(answer, chance))]
    caught = sum(line in errors_in(text) for text, line in falsified)
    print(f"GSM8K falsified results caught, at their line: {caught} of {len(falsified)}")


if __name__ == "__main__":
    main()
