import csv
import io
import json
import math
import threading
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

import engine
from engine import PlaygroundError, Settings
from engine.core.prompts import Task, read_tasks
from engine.decoding.classic.repeats import repetition
from engine.decoding.scheduler import run_inline
from engine.measure.race.runner import Rival
from engine.measure.sweep import quality
from engine.measure.sweep.code_tests import passes_tests
from engine.measure.sweep.estimate import PassTimes, estimate
from engine.measure.sweep.plan import (
    DEFAULT_SEEDS,
    DEFAULT_TOKENS,
    Cell,
    Sweep,
    SweepPlan,
    Trial,
    TrialKey,
    with_options,
)
from engine.measure.sweep.points import most_varied_trials, pareto_front, summarise
from engine.measure.sweep.prompt_sets import prompt_set
from engine.measure.sweep.runner import new_sweep, run_sweep
from engine.measure.sweep.spreadsheet import sweep_csv
from engine.uses.chat import CHAT
from tests.tiny import FIXTURES, make_room_for_one


def plan(tasks=("Hi",), steps=(2, 32), creativities=(0.0,), seeds=1):
    return SweepPlan(
        tuple(map(Task, tasks)), Settings(max_tokens=8), steps, creativities, ("verified",), seeds
    )


def trial(steps, speed=1.0, agreement=1.0, task=0, **fields):
    order = TrialKey(task, 0, Cell("verified", 0.0, steps))
    return replace(Trial(order, "", 10, 5, 10 / speed, 0.0, 0.0, agreement, *[None] * 4), **fields)


def test_measures_by_hand():
    assert repetition([1, 2, 3, 1, 2, 3, 1]) == pytest.approx(2 / 5)
    assert quality.agreement("a b c d", "a x c d") == 0.75
    assert quality.code_parses("```py\nx = 1\n```", False, True) is True
    assert quality.code_parses("No code", False, True) is False
    assert quality.code_parses("```py\nx = (", True, True) is None


def test_perplexity_is_transformers_loss(tiny, tiny_base):
    run = engine.generate(tiny, "Hi " * 82, Settings(max_tokens=30, steps=2))
    ids = torch.tensor([run.prompt_ids + run.output_ids])
    labels = torch.tensor([[-100] * len(run.prompt_ids) + run.output_ids])
    loss = AutoModelForCausalLM.from_pretrained(tiny_base)(ids, labels=labels).loss
    assert tiny.judge.log_perplexity(run) == pytest.approx(loss.item(), abs=1e-4)


def test_a_sweep_skips_seeds_that_would_repeat_and_keeps_what_is_done(tiny):
    sweep, cancel = Sweep(plan(creativities=(0.0, 0.7), seeds=2), tiny.identity), threading.Event()
    assert len(sweep.remaining()) == 3 + 3 * 2
    for _ in run_inline(run_sweep(tiny, Rival(tiny), sweep, cancel)):
        if len(sweep.trials) == 4:
            cancel.set()
    assert len(sweep.trials) == 4
    list(run_inline(run_sweep(tiny, Rival(tiny), sweep, threading.Event())))
    assert [t.order for t in sweep.trials] == sweep.plan.orders()
    assert {t.agreement for t in sweep.trials if t.order.cell.steps == 32} == {1.0}
    assert all(t.agreement < 1 for t in sweep.trials if t.order.cell.steps == 2)


def test_the_default_sweeps_stay_near_1500_passes():
    settings = Settings(max_tokens=DEFAULT_TOKENS)
    for name, creativities in (("mixed", (0.0,)), ("quick", (0.0, 0.7))):
        tasks = tuple(prompt_set(name))
        default = SweepPlan(
            tasks, settings, CHAT.sweeps.steps, creativities, ("verified",), DEFAULT_SEEDS
        )
        assert estimate(default, default.orders(), PassTimes(0, 1, 1, 1))[0] <= 1550


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"steps": ()}, "no steps"), ({"steps": (0,)}, "Steps is 0"), ({"seeds": 10**9}, "more than")],
)
def test_a_bad_plan_is_refused(options, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        plan(**options)


def test_the_error_is_over_prompts():
    trials = [trial(4, agreement=a, task=task) for task, a in ((0, 0.1), (0, 0.3), (1, 0.6))]
    figure = summarise(trials)[0].figures["agreement"]
    assert (figure.low, figure.value, figure.high) == pytest.approx((0.2, 0.4, 0.6))


def test_the_front_by_hand():
    measured = [(32, 10, 1.0), (24, 9, 0.95), (16, 14, 0.9), (8, 20, 0.3), (4, 30, 0.1)]
    points = summarise([trial(*fields) for fields in measured])
    assert [point.cell.steps for point in pareto_front(points, "agreement")] == [32, 16, 8, 4]


def test_a_loop_with_low_perplexity_is_not_on_the_front():
    loop = trial(4, 30, log_perplexity=0.1, repetition=0.6)
    points = summarise([loop, trial(32, 10, log_perplexity=0.2, repetition=0.1)])
    assert [point.cell.steps for point in pareto_front(points, "perplexity")] == [32]


def test_the_filmstrip_goes_where_quality_changes():
    agreements = {2: 0.0, 4: 0.02, 8: 0.3, 10: 0.55, 12: 0.8, 16: 1.0, 24: 1.0, 32: 1.0}
    chosen = most_varied_trials([trial(steps, agreement=a) for steps, a in agreements.items()])
    assert [t.order.cell.steps for t in chosen] == [2, 8, 10, 12, 32]


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "\t=a"])
def test_a_formula_stays_text_in_a_spreadsheet(tiny, text):
    sweep = Sweep(plan([text]), tiny.identity, [trial(2, text=text, log_perplexity=math.log(3))])
    (row,) = csv.DictReader(io.StringIO(sweep_csv(sweep).decode("utf-8-sig")))
    assert (row["prompt"], row["text"], row["perplexity"]) == (f"'{text}", f"'{text}", "3")


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("return 2 * x", True),
        ("return x", False),
        ("raise SystemExit(0)", False),
        ("return 2 * x + 0 * len(bytearray(3 * 10**9))", False),
        ("return input()", False),
    ],
)
def test_code_is_run_against_mbpp_and_humaneval_tests(tmp_path, body, passes):
    mbpp = {"prompt": "Double.", "test_list": ["assert f(2) == 4"], "test_imports": []}
    check = "def check(candidate):\n    assert candidate(2) == 4"
    humaneval = {"prompt": 'def f(x):\n    """Double."""\n', "test": check, "entry_point": "f"}
    (tmp_path / "tasks.json").write_text(json.dumps([mbpp, humaneval]))
    for task in read_tasks(tmp_path / "tasks.json"):
        assert passes_tests(f"Here:\n```python\ndef f(x):\n    {body}\n```", task, 60) == passes


def test_endless_code_is_stopped():
    assert not passes_tests(
        "```py\ndef f():\n    while True: pass\n```", Task("", tests="f()"), 0.5
    )


def test_options_are_swept_and_a_single_value_is_shared_with_the_baseline(tiny):
    lists = {"cooling": "0, 1", "end_last": "off,ON", "top_p": "0.5", "spacing": ""}
    settings, options = with_options(Settings(max_tokens=8), lists)
    assert (settings.top_p, len(options)) == (0.5, 4)
    sweep = new_sweep(
        tiny,
        Rival(tiny),
        SweepPlan((Task("Hi"),), settings, (2,), (0,), ("margin",), 1, options=options),
    )
    used = {
        t.order.cell.options: (
            t.run.settings.cooling,
            t.run.settings.end_last,
            t.run.settings.top_p,
        )
        for t in run_inline(run_sweep(tiny, Rival(tiny), sweep, threading.Event()))
    }
    assert used["cooling=1 end_last=off"] == (1, False, 0.5)
    assert used["cooling=0 end_last=on"] == (0, True, 0.5)
    assert used[""] == (0, False, 0.5)
    with pytest.raises(PlaygroundError, match="Rank end tokens last is 'maybe'"):
        with_options(settings, {"end_last": "maybe"})


def test_another_family_is_scored_by_its_baseline_even_in_turn(tiny_base, monkeypatch):
    model = engine.load_model(str(FIXTURES / "llada"), precision="float32")
    rival = engine.load_model(str(tiny_base), precision="float32")
    with pytest.raises(PlaygroundError, match="cannot run the verified sampler"):
        new_sweep(model, Rival(rival), plan())

    def scores():
        sweep = new_sweep(model, Rival(rival), replace(plan(), samplers=("confidence",)))
        return [
            (t.text, t.log_perplexity)
            for t in run_inline(run_sweep(model, Rival(rival), sweep, threading.Event()))
        ]

    together = scores()
    assert len({score for _, score in together}) == 3
    rival.residence.unload()
    make_room_for_one(monkeypatch, model, rival)
    assert scores() == together
    assert not model.is_loaded
