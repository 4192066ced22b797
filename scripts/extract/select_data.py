"""Selects the extraction adapter's training file from public sets, and the parts held out of it."""

import argparse
import json
import lzma
import random
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.uses.extract.fields import parse_field
from engine.uses.extract.training.examples import without_determiner
from engine.uses.extract.training.layouts import from_layout
from engine.uses.extract.training.templates import plural

# How many documents each set gives to training. Those with few kinds of field give fewer.
_TRAINING_ROWS = {
    **{"sgd": 400, "snips": 400, "qamr": 900, "squad2": 550, "xquad": 180, "crossner": 2200},
    **{"redocred": 700, "geneva": 2000, "nlupp": 600, "banking77": 1000},
}
_JOINED = {"sgd": 450, "snips": 180}  # documents of rows, each made of several of a set's texts
_RIGHT_LABEL_DROPPED = 0.2  # of Banking77's training questions, beside the fifth that lack theirs
_SETS_OF_PHRASES = ("qamr", "squad2", "xquad", "geneva")  # whose answers are not only names
# One to three words, which do not begin a range or a phrase that the other items share.
_ITEM = re.compile(r"(?!(between|both|of|on|in|to|for|by|with|from) )\w[\w-]*( [\w-]+){0,2}")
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
                items = value if isinstance(value, list) else [value] if value else []
                answer[generator.choice((key, plural(key), plural(key)))] = items
    return {"prompt": row["prompt"], "answer": answer}


def _maybe_listed(value: str | None, generator: random.Random) -> str | list[str] | None:
    """An answer such as "levees, locks and dams" is mostly asked for as a list of its parts."""
    items = re.split(r",? and |, ", value or "")
    is_series = " and " in (value or "") and all(_ITEM.fullmatch(item) for item in items)
    is_listed = is_series and generator.random() < 0.85
    return [without_determiner(item) for item in items] if is_listed else value


def _for_training(name: str, row: dict[str, Any], generator: random.Random) -> dict[str, Any]:
    """The row with a few of its fields. A choice that loses its right label is null."""
    row = _asked(name, row, generator)
    if name in _SETS_OF_PHRASES:
        row["answer"] = {key: _maybe_listed(v, generator) for key, v in row["answer"].items()}
    if name == "banking77" and generator.random() < _RIGHT_LABEL_DROPPED:
        ((written, right),) = row["answer"].items()
        field = parse_field(written)
        if len(others := tuple(label for label in field.labels if label != right)) > 1:
            row["answer"] = {str(replace(field, labels=others)): None}
    return row


def _joined(rows: list[dict[str, Any]], generator: random.Random) -> dict[str, Any]:
    """Texts that give the same fields, as one document with a row for each: in people's words."""
    for first in generator.sample(rows, len(rows)):
        given = [name for name, value in first["answer"].items() if value]
        columns = generator.sample(given, min(len(given), generator.choice((2, 3, 3, 4))))
        alike = [row for row in rows if all(isinstance(row["answer"].get(c), str) for c in columns)]
        if len(alike) > 1 and len(columns) > 1:
            break
    else:
        raise SystemExit("No two texts of a set give the same two fields, so none can be joined.")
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
