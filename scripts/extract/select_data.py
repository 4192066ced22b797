"""Selects the extraction adapter's training file from public sets, and the parts held out of it."""

import argparse
import json
import lzma
import random
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.uses.extract.fields import parse_field
from engine.uses.extract.training.layouts import from_layout

# How many documents each set gives to training. Those with few kinds of field give fewer.
_TRAINING_ROWS = {
    **{"sgd": 500, "snips": 600, "qamr": 900, "squad2": 500, "xquad": 150, "crossner": 2800},
    **{"redocred": 500, "geneva": 1100, "nlupp": 1300, "banking77": 1900},
}
_JOINED = {"sgd": 550, "snips": 200}  # documents of rows, each made of several of a set's texts
_RIGHT_LABEL_DROPPED = 0.2  # of Banking77's training questions, beside the fifth that lack theirs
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


def _for_training(name: str, row: dict[str, Any], generator: random.Random) -> dict[str, Any]:
    """The row with a few of its fields. A choice that loses its right label is null."""
    row = _asked(name, row, generator)
    if name == "banking77" and generator.random() < _RIGHT_LABEL_DROPPED:
        ((written, right),) = row["answer"].items()
        field = parse_field(written)
        if len(others := tuple(label for label in field.labels if label != right)) > 1:
            row["answer"] = {str(replace(field, labels=others)): None}
    return row


def _joined(rows: list[dict[str, Any]], generator: random.Random) -> dict[str, Any]:
    """Texts that give the same fields, as one document with a row for each: in people's words."""
    given = [name for name, value in generator.choice(rows)["answer"].items() if value]
    columns = generator.sample(given, min(len(given), generator.choice((2, 3, 3, 4))))
    alike = [row for row in rows if all(isinstance(row["answer"].get(c), str) for c in columns)]
    if len(alike) < 2 or len(columns) < 2:
        return _joined(rows, generator)
    alike = generator.sample(alike, min(len(alike), generator.choice((2, 2, 3, 4))))
    table = generator.choice(("requests", "offers", "entries", "options", "messages", "bookings"))
    return {
        "prompt": generator.choice(("\n", "\n", "\n\n")).join(row["prompt"] for row in alike),
        "answer": {table: [{name: row["answer"][name] for name in columns} for row in alike]},
    }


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
        whole = [json.loads(line) for line in data.splitlines()]
        rows = [_asked(name, row, generator) for row in whole]
        generator.shuffle(rows)
        held_out, rest = rows[:_SET_ASIDE], rows[_SET_ASIDE:]
        held_out += [rest.pop() for _ in range(2 * _SET_ASIDE if name in _SHORT_SETS else 0)]
        calibration += [rest.pop() for _ in range(_FOR_CALIBRATION)]
        write(f"{name}-held-out", held_out)
        candidates[name] = [row for row in whole if len(row["prompt"]) <= _LONGEST]
        unseen |= {row["prompt"] for row in held_out + calibration}
    # A text may stand in several rows, and XQuAD and SQuAD share paragraphs.
    training = []
    for name, count in _TRAINING_ROWS.items():
        rows = [row for row in candidates[name] if row["prompt"] not in unseen]
        chosen = generator.sample(rows, min(count, len(rows)))
        training += [_for_training(name, row, generator) for row in chosen]
        training += [_joined(rows, generator) for _ in range(_JOINED.get(name, 0))]
    write("calibration", calibration)
    write("layouts-held-out", [_unseen_rows(random.Random(seed)) for seed in range(60)])
    write("public", generator.sample(training, len(training)))


if __name__ == "__main__":
    main()
