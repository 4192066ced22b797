"""How far an answer's fields are the known ones. A sweep averages these over its documents."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from engine.core.errors import PlaygroundError
from engine.core.prompts import Task
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.uses.extract.answers import read_answer
from engine.uses.extract.fields import FormField, Value, format_form, known_values, parse_form
from engine.uses.extract.run import FormRun
from engine.uses.use import Score

_LEFT_OUT: Any = object()


def asked_of(task: Task, settings: Settings) -> dict[FormField, Value]:
    """The known values of the fields that are named. A row that has none brings its own fields."""
    known = known_values(task.answer, settings.fields)
    named = parse_form(settings.fields) if settings.fields else ()
    return {field: value for field, value in known.items() if field in named} or known


def settings_for_task(task: Task, settings: Settings) -> Settings:
    """The settings under which a row is measured."""
    known, named = asked_of(task, settings), parse_form(settings.fields) if settings.fields else ()
    return settings if known.keys() <= {*named} else settings.changed(fields=format_form(known))


def values_of(run: Run, form: Sequence[FormField]) -> dict[str, Value]:
    """The fields that a run gives, whether it filled the form or a chat model wrote JSON."""
    if isinstance(run, FormRun):
        return {field.name: field.value for field in run.filled()}
    return read_answer(run.text, form)


def is_right(found: Value, known: Value) -> bool:
    """Exactly right, but for the order of a list's items."""
    if isinstance(found, list) and isinstance(known, list):
        return len(found) == len(known) and all(found.count(i) == known.count(i) for i in known)
    return found == known


def items_f1(found: Value, known: Value) -> float:
    """The harmonic mean of the share of items found that are right, and of right ones found."""
    ours, theirs = (Counter(items if isinstance(items, list) else ()) for items in (found, known))
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


def cells_right(found: Value, known: Value) -> float:
    """Each known row is paired with the row most like it. A row too many or too few is wrong."""
    ours: list[dict[str, Any]] = [*found] if isinstance(found, list) else []
    theirs: list[dict[str, Any]] = known if isinstance(known, list) else []
    rows, right = max(len(ours), len(theirs)), 0.0
    for row in theirs:
        shares = [sum(other[name] == row[name] for name in row) / len(row) for other in ours]
        best = max(shares, default=0.0)
        if best:
            right += best
            ours.pop(shares.index(best))
    return right / rows if rows else 1.0


def _score(
    label: str,
    meaning: str,
    counts: Callable[[FormField, Value, Value], bool],
    mark: Callable[[Value, Value], float] = is_right,
    only_sure: bool = False,
) -> Score:
    """The mean mark of the fields that count, by what was found for each and what is known."""

    def of(run: Run, task: Task, settings: Settings) -> float | None:
        known = asked_of(task, settings)
        if only_sure:
            filled = run.filled() if isinstance(run, FormRun) else []
            sure = {field.name for field in filled if not field.unsure}
            known = {field: value for field, value in known.items() if field.name in sure}
        values = values_of(run, list(known))
        pairs = (
            (field, values.get(field.name, _LEFT_OUT), value) for field, value in known.items()
        )
        marks = [mark(found, value) for field, found, value in pairs if counts(field, found, value)]
        return fmean(marks) if marks else None

    return Score(label, meaning, of, lambda share: f"{share:.0%} {label.lower()}")


SCORES = {
    "fields_right": _score(
        "Fields right",
        "The share of a form's fields that are exactly the known values, nulls included.",
        lambda field, found, known: True,
    ),
    "sure_fields_right": _score(
        "Sure fields right",
        "The same, of the fields that were not marked as unsure.",
        lambda field, found, known: True,
        only_sure=True,
    ),
    "single_values_right": _score(
        "Single values right",
        "The same, of the fields that are neither lists nor rows.",
        lambda field, found, known: not isinstance(known, list),
    ),
    "list_items_f1": _score(
        "List items found",
        "The F1 of a list's items. A list that is rightly empty does not count.",
        lambda field, found, known: (
            field.is_list and any(isinstance(v, list) and v for v in (found, known))
        ),
        items_f1,
    ),
    "row_cells_right": _score(
        "Row cells right",
        "The share of the cells of rows that are exactly right, and in the right row.",
        lambda field, found, known: bool(field.columns),
        cells_right,
    ),
    "absent_choices_null": _score(
        "Absent choices null",
        "Of the choices that the document does not support, the share that were left null.",
        lambda field, found, known: bool(field.labels) and known is None,
    ),
}


def marks_of(run: Run, task: Task | None) -> dict[str, float]:
    """Each score that applies, if the task knows the right values of some of the run's fields."""
    with suppress(PlaygroundError):  # an answer that is no form
        if task and settings_for_task(task, run.settings) == run.settings:
            marks = ((name, score.of(run, task, run.settings)) for name, score in SCORES.items())
            return {name: mark for name, mark in marks if isinstance(mark, float)}
    return {}
