"""Marking answers, and what a sweep recommends."""

import json
import math
from dataclasses import replace
from threading import Event

import openpyxl
import pytest

from engine import Settings
from engine.core.identity import ModelIdentity
from engine.core.prompts import Task, read_prompt_file
from engine.decoding.scheduler import run_inline
from engine.measure.race.runner import Rival
from engine.measure.saved import encode_saved, encode_tour, open_saved_or_tour
from engine.measure.sweep.accuracy import mark
from engine.measure.sweep.plan import BASELINE, MARKED_TOKENS, Sweep, SweepPlan, Trial
from engine.measure.sweep.points import summarise
from engine.measure.sweep.recommendation import recommend, sign_test
from engine.measure.sweep.runner import new_sweep, run_sweep
from engine.measure.tour import Scene, Tour
from mercury_ui.cli import main
from mercury_ui.views.sweep import describe_filmstrips
from tests.tiny import CASES, dictate


@pytest.mark.parametrize(
    ("text", "expected", "right"),
    [
        ("There are 60 minutes in 1 hour.", "60", True),
        ("There are 60 minutes in 1 hour.", "1", False),
        ("A spider has eight legs.", "8", True),
        ("It is twenty-one.", "21", True),
        ("Paris, on the Seine", "Paris.", True),
        ("It is a mammal", "A", False),
        ("A whale is a mammal: (B)", "A", False),
        ("The answer is A.", "A", True),
        ("35", "3,5", False),
        ("It is 3.5", "3,5", True),
        ("3 * 400 = $1,200.00.", "1200", True),
        ("Either 7 or 17", "7", False),
        ("She makes $18 in 2 days.", "18", True),
        ("So 6 / 3 = 2", "2", True),
        ("$\\boxed{12}$, after 3 steps", "12", True),
        ("It is TOKYO.", "Tokyo", True),
    ],
)
def test_an_answer_is_marked_as_a_person_would(text, expected, right):
    wanted = "right" if right else "wrong"
    assert mark(text, Task("What does she make in 2 days?", expected)) == wanted


@pytest.mark.parametrize("case", json.loads((CASES / "marking.json").read_bytes()))
def test_signs_fractions_and_latex_are_read(case):
    found = mark(case["text"], Task(case["prompt"], case["expected"]))
    is_offered = case["expected"] in case["prompt"]
    assert found == ("right" if case["right"] else "in doubt" if is_offered else "wrong")


@pytest.mark.parametrize(
    ("text", "task", "cut_off", "wanted"),
    [
        ("What is 12 plus 0?", Task("What is 12 plus 0?", "0"), False, "wrong"),
        ("So far 3 * 6 = 18", Task("", "18"), True, "wrong"),
        ("$\\boxed{18}$. Next we", Task("", "18"), True, "wrong"),
        ("It is Paris, which", Task("", "Paris"), True, "wrong"),
        ("It is 25%.", Task("", "0.25"), False, "right"),
        ("It is 25%.", Task("", "25"), False, "right"),
        ("It is 0.25%.", Task("", "25%"), False, "wrong"),
        ("It is $2^{10}$.", Task("", "1024"), False, "right"),
        ("It is $2^{10}$.", Task("", "10"), False, "wrong"),
        ("It is 1.5e3.", Task("", "1500"), False, "right"),
        ("He has 9 apples and 4 pears.", Task("", "9"), False, "in doubt"),
        ("I know", Task("", "no"), False, "in doubt"),
        ("It is not Paris.", Task("", "Paris"), False, "in doubt"),
        ("It is NYC.", Task("", "New York", other_answers=("NYC",)), False, "right"),
        ("It ended on 2 September 1945, after 6 years.", Task("When?", "1945"), False, "right"),
        ("It began in 1939, and ended in 1945.", Task("When?", "1939"), False, "in doubt"),
        ("It has 8 legs. Insects have 6.", Task("", "8"), False, "in doubt"),
        ("2 + 6 = 8. So it has 6.", Task("", "8"), False, "wrong"),
        ("It is 5 m.", Task("", "5 km"), False, "wrong"),
        ("It is 5 kilometres.", Task("", "5 km"), False, "right"),
        ("It is 7 cents.", Task("", "$7"), False, "wrong"),
        ("It is 7 pears.", Task("", "7 apples"), False, "in doubt"),
        ("It is 7.", Task("", "7 days"), False, "right"),
        ("It is $4.2M.", Task("", "4,200,000"), False, "right"),
        ("It is 4.2 billion.", Task("", "4.2 million"), False, "wrong"),
        ("It is 7 million.", Task("", "7"), False, "in doubt"),
        ("It is C#.", Task("", "C"), False, "wrong"),
        ("It is C++.", Task("", "C++"), False, "right"),
        ("It is Sao  Paulo.", Task("", "São Paulo"), False, "right"),
        ("Это Томск.", Task("", "Том"), False, "wrong"),
        ("首都是北京。", Task("", "北京"), False, "right"),
        ("It isn't Paris.", Task("", "Paris"), False, "in doubt"),
        ("It is 5 May.", Task("", "5 June"), False, "wrong"),
    ],
)
def test_echoes_cuts_and_doubts(text, task, cut_off, wanted):
    assert mark(text, task, cut_off) == wanted


def test_every_setting_is_marked_on_the_same_questions_with_room_to_answer(tiny, monkeypatch):
    answers = {"a": "Well, " * 12 + "it is 7.", "b": "It is 2.", "c": "Either 7, with 3 over."}
    dictate(monkeypatch, tiny, lambda ids: answers[tiny.tokenizer.decode(ids).split("#")[1]])
    tasks = tuple(Task(f"#{name}#", "7") for name in answers)

    def counts(marked_tokens):
        short = Settings(max_tokens=30)
        plan = SweepPlan(tasks, short, (32,), (0,), ("verified",), 1, marked_tokens=marked_tokens)
        trials = run_inline(
            run_sweep(tiny, Rival(tiny), new_sweep(tiny, Rival(tiny), plan), Event())
        )
        return {point.counts["accuracy"] for point in summarise(list(trials))}

    assert counts(0) == {"(0 of 3, or up to 1 with those in doubt)"}
    assert counts(MARKED_TOKENS) == {"(1 of 3, or up to 2 with those in doubt)"}


def swept(by_steps, prompts=6):
    return recommend(sweep_of(by_steps, prompts))


def sweep_of(by_steps, prompts):
    """`by_steps`: the passes, seconds and perplexity of each prompt's answer. 0 is the baseline."""
    tasks = tuple(Task(str(n)) for n in range(prompts))
    plan = SweepPlan(tasks, Settings(), tuple(filter(None, by_steps)), (0.0,), ("verified",), 1)
    sweep = Sweep(plan, ModelIdentity("m", "adapter", "b", "f", "a", "CPU", "int8"))
    for order in plan.orders():
        passes, seconds, perplexity = by_steps[order.cell.steps]
        slowness = 1 + order.task  # prompts differ far more than settings do
        figures = seconds * slowness, math.log(perplexity), 0.0, 1.0, None, None, None, None
        sweep.trials.append(Trial(order, "text", 40, passes, *figures))
    assert sweep.trials[0].order.cell.sampler == BASELINE
    return sweep


USUAL = {0: (40, 2.0, 1.5), 32: (20, 1.0, 1.5)}


def test_a_lossy_setting_must_be_clearly_faster_and_not_worse():
    advice = swept(USUAL | {4: (5, 0.3, 9), 12: (14, 0.8, 1.5), 20: (20, 0.7, 1.5)})
    assert advice.cell.steps == 12
    assert "saves 700 ms an answer (20%) against 32 steps" in advice.headline
    assert "perplexity 1.50 against 1.50" in advice.reasons
    assert "faster on 6 of 6 prompts" in advice.reasons


@pytest.mark.parametrize(
    ("others", "prompts", "reason"),
    [
        ({20: (20, 0.99, 1.5)}, 6, "All settings scored alike"),
        ({20: (19, 0.97, 1.6)}, 6, "No other setting was clearly faster"),
        ({8: (10, 0.5, 1.51)}, 6, "gave perplexity 1.51 against 1.50 (worse on 6 of 6)"),
        ({8: (10, 0.5, 1.5)}, 4, "too few prompts"),
    ],
)
def test_otherwise_the_lossless_setting_is_recommended(others, prompts, reason):
    advice = swept(USUAL | others, prompts)
    assert advice.cell.steps == 32
    assert "It is lossless, and saves" in advice.headline
    assert reason in advice.reasons


def test_a_sweep_of_ruinous_settings_alone_recommends_none_of_them():
    advice = swept({0: USUAL[0], 4: (5, 0.3, 4), 8: (10, 0.5, 4)})
    assert advice.cell.steps == 32
    assert "did not time it" in advice.headline
    assert "perplexity 4.00 against 1.50" in advice.reasons
    assert swept({0: USUAL[0], 18: (20, 1.0, 1.5)}).cell.steps == 18


def test_a_report_has_a_filmstrip_for_every_prompt():
    filmstrips = describe_filmstrips(sweep_of(USUAL, prompts=11))
    assert [(each["task"], len(each["strips"])) for each in filmstrips] == [
        (n, 1) for n in range(11)
    ]


@pytest.mark.parametrize(("passes", "said"), [(1, ["1 pass"]), (7, ["7 passes"]), (None, [])])
def test_a_filmstrip_gives_the_passes_only_where_they_are_known(passes, said):
    sweep = sweep_of(USUAL, prompts=1)
    sweep = replace(sweep, trials=[replace(trial, passes=passes) for trial in sweep.trials])
    facts = describe_filmstrips(sweep)[0]["strips"][0]["panels"][0]["facts"].split(" · ")
    assert [fact for fact in facts if "pass" in fact] == said


def test_an_older_sweeps_cut_off_answers_become_wrong_in_a_tour_too(tmp_path):
    sweep = sweep_of(USUAL, prompts=1)
    cut, whole = (replace(trial, correct=True) for trial in sweep.trials)
    plan = replace(sweep.plan, tasks=(Task("0", "Paris"),))
    older = replace(sweep, plan=plan, trials=[replace(cut, cut_off=True), whole])
    tour = encode_tour(Tour("Old", [Scene.of(older, "Sweep")]))
    for name, file, version in (("tour", tour, 1), ("sweep", encode_saved(older), 3)):
        (tmp_path / f"{name}.json").write_text(json.dumps(json.loads(file) | {"version": version}))
    in_tour = open_saved_or_tour(tmp_path / "tour.json").scenes[0].sweep
    for opened in (in_tour, open_saved_or_tour(tmp_path / "sweep.json")):
        assert [trial.correct for trial in opened.trials] == [False, True]


def test_the_sign_test_by_hand():
    assert (sign_test(5, 0), sign_test(5, 1), sign_test(0, 0)) == (1 / 32, 7 / 64, 1)


def test_a_workbook_with_an_unusual_answer_column(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Quiz"], [], ["Question", "Correct answer", "Topic"], ["2, plus\n2?", 4, "sums"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "quiz.xlsx")
    found = read_prompt_file(tmp_path / "quiz.xlsx")
    assert (found.tasks, found.unused_columns) == ([Task("2, plus\n2?", "4")], ["topic"])


def test_the_command_merges_steps_counts_a_cut_off_as_wrong_and_drops_nothing_silently(
    tiny, tiny_adapter, tmp_path, monkeypatch, capsys
):
    dictate(
        monkeypatch, tiny, lambda ids: "7" if "short" in tiny.tokenizer.decode(ids) else "x" * 99
    )
    monkeypatch.setattr("mercury_ui.cli.commands.common.model_from", lambda _: tiny)
    (tmp_path / "mine.csv").write_text("prompt,answer,note\nshort,7,\nlong,7,\nunused,7,\n")
    files = ["--prompts", tmp_path / "mine.csv", "--csv", tmp_path / "out.csv"]
    flags = ["--steps", "2,32,64", "--limit", 2, "--max-tokens", 8, "--json"]
    assert main(["sweep", *map(str, [*files, *flags])]) == 0
    printed = capsys.readouterr()
    rows = list(map(json.loads, printed.out.splitlines()))
    assert [(r["steps"], r["recommended"], r["accuracy"], r["cut_off"]) for r in rows] == [
        (2, False, 0.5, 0.5),
        (32, True, 0.5, 0.5),
    ]
    assert "Using 2 of 3 prompts. Not used: “note”" in printed.err
    header = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[0].split(",")
    assert {"cut_off", "expected"} <= set(header)
