"""Selects the extraction adapter's training file from public sets, and the parts held out of it."""

import argparse
import json
import lzma
import random
from pathlib import Path
from typing import Any

from engine.uses.extract.training.layouts import from_layout

# How many documents each set gives to training. Those with few kinds of field give fewer.
_TRAINING_ROWS = {
    **{"sgd": 900, "snips": 700, "qamr": 900, "squad2": 500, "xquad": 150, "crossner": 2600},
    **{"redocred": 600, "geneva": 1400, "nlupp": 900, "banking77": 1100},
}
_SET_ASIDE = 40  # documents of each set, for measuring
_SHORT_SETS = ("banking77", "crossner")  # which give three times as many
_FOR_CALIBRATION = 20  # documents of each set, on which the line between sure and unsure is drawn
_MOST_QUESTIONS = 7
_LONGEST = 1200  # characters, of a training document


def _asked(name: str, row: dict[str, Any], generator: random.Random) -> dict[str, Any]:
    """The row with a few of its fields. CrossNER marks every name of a kind, so it gives lists."""
    answer = row["answer"]
    answer = {
        key: answer[key]
        for key in generator.sample(list(answer), min(len(answer), _MOST_QUESTIONS))
    }
    if name == "crossner":
        for key, value in list(answer.items()):
            if isinstance(value, list) or generator.random() < 0.5:
                del answer[key]
                plural = f"{key[:-1]}ies" if key.endswith("y") else f"{key}s"
                items = value if isinstance(value, list) else [value] if value else []
                answer[generator.choice((key, plural, plural))] = items
    return {"prompt": row["prompt"], "answer": answer}


def _unseen_rows(generator: random.Random) -> dict[str, Any]:
    """A document in a layout that training never draws, and its rows."""
    document, _, (columns,) = from_layout("unseen", generator)
    cells: dict[str, Any] = {column.field.name: column.value for column in columns}
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return {"prompt": document, "answer": {columns[0].field.table: rows}}


def main() -> None:
    """Writes public.jsonl, calibration.jsonl, and a SET-held-out.jsonl for each set."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="a folder of files such as sgd-train.jsonl")
    parser.add_argument("output", type=Path)
    arguments, generator = parser.parse_args(), random.Random(0)
    arguments.output.mkdir(parents=True, exist_ok=True)

    def write(name: str, rows: list[dict[str, Any]]) -> None:
        (arguments.output / f"{name}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))

    candidates, calibration, unseen = {}, [], set[str]()
    for name in _TRAINING_ROWS:
        path = next(arguments.sets.glob(f"{name}-train.jsonl*"))
        data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        rows = [_asked(name, json.loads(line), generator) for line in data.splitlines()]
        generator.shuffle(rows)
        held_out, rest = rows[:_SET_ASIDE], rows[_SET_ASIDE:]
        held_out += [rest.pop() for _ in range(2 * _SET_ASIDE if name in _SHORT_SETS else 0)]
        calibration += [rest.pop() for _ in range(_FOR_CALIBRATION)]
        write(f"{name}-held-out", held_out)
        candidates[name] = [row for row in rest if len(row["prompt"]) <= _LONGEST]
        unseen |= {row["prompt"] for row in held_out + calibration}
    # A text may stand in several rows, and XQuAD and SQuAD share paragraphs.
    training = [
        row
        for name, count in _TRAINING_ROWS.items()
        for row in [row for row in candidates[name] if row["prompt"] not in unseen][:count]
    ]
    write("calibration", calibration)
    write("layouts-held-out", [_unseen_rows(random.Random(seed)) for seed in range(60)])
    write("public", generator.sample(training, len(training)))


if __name__ == "__main__":
    main()
