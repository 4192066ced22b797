import json
import lzma
import re
import threading
from dataclasses import replace
from itertools import combinations, islice

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import Message, PlaygroundError, Settings, Token
from engine.actions.editing import fill_blanks, parse_blanks
from engine.actions.revision import continuation, rerun
from engine.convert.conversion import convert
from engine.core.declarations import CLASSIC_SAMPLERS
from engine.core.files import ASSETS
from engine.core.schedules import SCHEDULES
from engine.decoding.classic.repeats import repeating_tokens, word_repetition
from engine.decoding.classic.samplers import MaskGuesses, ScheduleStep, pick
from engine.models.hub import model_folder
from engine.models.trained.adapter_files import read_description
from engine.uses import USES
from engine.uses.writing import WRITING, story_topics
from engine.uses.writing.goals import goal_pins
from engine.uses.writing.training import conversion
from engine.uses.writing.training.curriculum import curriculum
from engine.uses.writing.training.examples import WritingExample, keeps_to_request, tidy
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from tests.tiny import DEVICES, needs_amx, needs_kernels


def finish(model, run):
    list(engine.denoise(model, run))
    return run


@torch.inference_mode()
def our_logits(model, ids, prompt=()):
    weights = model.weights
    with model.pass_context():
        hidden = weights.encoder.reader(prompt)(ids)
        return weights.output_layer(weights.encoder.head_features(hidden)).float().cpu()


@torch.inference_mode()
def their_logits(folder, ids):
    network = transformers.AutoModelForMaskedLM.from_pretrained(folder, dtype=torch.float32)
    return network(torch.tensor([ids])).logits[0]


def relative_error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


@pytest.mark.parametrize("device", DEVICES)
def test_our_encoder_gives_transformers_logits(tiny_encoder, device):
    model = engine.load_model(str(tiny_encoder), device=device, precision="float32")
    ids = model.tokenizer.encode("[CLS]Longer than the local [MASK] window, on both sides.[SEP]")
    assert model.identity.family == "modernbert"
    assert relative_error(our_logits(model, ids), their_logits(tiny_encoder, ids)) < 1e-4


@needs_kernels
@pytest.mark.parametrize("rows", [1, 23, 70])
def test_the_kernels_agree_with_pytorch_behind_a_cached_request(
    tiny_masked_adapter, tiny_masked, rows
):
    tuned = engine.load_model(str(tiny_masked_adapter), device="cpu", precision="int8")
    assert type(tuned.weights.encoder).__name__ == "CpuEncoder"
    prompt, ids = tuned.prompts.encode([Message("user", "a walrus")]), list(range(60, 60 + rows))
    ours, plain = (our_logits(model, ids, prompt) for model in (tuned, tiny_masked))
    assert relative_error(ours, plain) < 0.05


@needs_kernels
def test_real_modernbert_in_int8_agrees_with_transformers(modernbert):
    text = (
        "She packed her [MASK] and walked to the station. The [MASK] was late, so she read a book."
    )
    ids = modernbert.tokenizer.encode(f"[CLS]{' '.join([text] * 5)}[SEP]")
    ours = our_logits(modernbert, ids).log_softmax(-1)
    theirs = their_logits(model_folder(modernbert.identity.base_model), ids).log_softmax(-1)
    assert type(modernbert.weights.encoder).__name__ == "CpuEncoder"
    assert (theirs.exp() * (theirs - ours)).sum(-1).mean() < 0.03
    assert (ours.argmax(-1) == theirs.argmax(-1)).float().mean() > 0.95


def test_phrases_that_would_repeat_by_hand():
    ids = {0: 7, 1: 8, 2: 9, 4: 7, 5: 8, 9: 9}  # 7 8 9 _ 7 8 _ _ _ 9
    assert repeating_tokens(ids, [3, 6, 7, 8]) == [{}, {9: 1.0}, {}, {8: 0.5}]


def test_near_or_equal_tokens_wait_if_others_can_go():
    sure = {0: (1, 0.9), 1: (2, 0.8), 5: (1, 0.7), 9: (3, 0.6)}
    tokens = [Token(position, id_, p, ()) for position, (id_, p) in sure.items()]
    guesses = MaskGuesses(
        torch.tensor([[t.confidence] for t in tokens]), torch.zeros(4).long(), tokens
    )

    def picked(due, spacing):
        settings = Settings(sampler="confidence", spacing=spacing)
        return [token.position for token in pick(guesses, ScheduleStep(due, 1, 0.5), settings)]

    assert (picked(2, 0), picked(2, 3), picked(3, 3)) == ([0, 1], [0, 9], [0, 1, 9])


@given(
    st.sampled_from(CLASSIC_SAMPLERS),
    st.sampled_from(list(SCHEDULES)),
    st.integers(1, 14),
    st.integers(8, 20),
    st.sampled_from([0, 0.5, 1]),
)
def test_any_settings_fill_the_canvas_within_the_steps_and_keep_the_goal(
    tiny_masked, sampler, schedule, steps, length, remask
):
    options = {"sampler": sampler, "schedule": schedule, "remask": remask}
    settings = tiny_masked.settings(
        steps=steps, max_tokens=length, begin_with="Oh", end_with="X!", **options
    )
    run = engine.generate(tiny_masked, "a walrus", settings)
    assert (run.finish_reason, len(run.output_ids)) == ("stop", length)
    assert re.fullmatch(r"Oh\W.* X!", run.text, re.DOTALL)
    assert run.forward_passes <= steps
    assert replace(run).frames == run.frames  # its frames pass the check that a file's must


def test_remasking_reopens_settled_tokens_in_view(tiny_masked):
    def reopened(remask):
        run = engine.generate(tiny_masked, "a", tiny_masked.settings(remask=remask))
        assert run.forward_passes == 16
        steps = enumerate(run.frames)
        return [at in run.canvas(step).settled for step, frame in steps for at in frame.taken_back]

    assert reopened(0) == []
    assert set(reopened(1)) == {True}


def test_the_answer_length_is_the_canvas_and_one_block(tiny_masked):
    settings = tiny_masked.settings(max_tokens=96)
    assert (settings.block_length, settings.steps) == (96, 32)
    run = engine.new_run(tiny_masked, "a", Settings(sampler="margin", max_tokens=70))
    assert run.settings.block_length == 70
    with pytest.raises(PlaygroundError, match="at most 128 tokens"):
        engine.new_run(tiny_masked, "a", tiny_masked.settings(max_tokens=129))


def test_seeds_stop_continue_and_run_again(tiny_masked):
    settings = tiny_masked.settings(pin="Q", seed=5)
    whole = engine.generate(tiny_masked, "a", settings)
    assert engine.generate(tiny_masked, "a", replace(settings, seed=6)).text != whole.text
    assert finish(tiny_masked, rerun(tiny_masked, whole)).text == whole.text
    stopped, cancel = engine.new_run(tiny_masked, "a", settings), threading.Event()
    for _ in islice(frames := engine.denoise(tiny_masked, stopped, cancel), 5):
        pass
    frames.close()
    resumed = finish(tiny_masked, continuation(tiny_masked, stopped, settings))
    assert (stopped.finish_reason, resumed.finish_reason) == ("cancelled", "stop")
    assert (resumed.frames[:5], resumed.forward_passes) == (stopped.frames, 16)
    assert export(stopped, ".gif").startswith(b"GIF")


def pins_of(**goal):
    pins = goal_pins(Settings(max_tokens=12, **goal), lambda text: list(text.encode()))
    return "".join(chr(pins.get(at, ord("_"))) for at in range(12))


def test_goals_by_hand():
    assert pins_of(begin_with=" Hi ", end_with="so.") == "Hi______ so."
    assert pins_of(end_with="!") == "___________!"
    assert pins_of(pin="a, b") == "___ a__ b___"
    assert pins_of(pin="x@1,y @ 11, z") == "x____ z___ y"


@pytest.mark.parametrize(
    ("goal", "complaint"),
    [
        ({"begin_with": "a" * 12}, "take 12 tokens, and the answer has 12"),
        ({"pin": "a@12"}, "no room for 'a@12'"),
        ({"pin": "a@0"}, "no room"),
        ({"begin_with": "abc", "pin": "x@2"}, "no room"),
        ({"pin": "x@6, abcde"}, "do not fit between"),
    ],
)
def test_a_goal_that_cannot_be_met_says_why(goal, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        pins_of(**goal)


def test_a_chat_model_refuses_a_goal(tiny):
    with pytest.raises(PlaygroundError, match=r"has no setting.*builtin-masked"):
        engine.new_run(tiny, "Hi", Settings(end_with="bye"))


def test_it_writes_around_given_words_for_a_request(tiny_masked):
    parts = parse_blanks("THE [mask 4] END")
    run = finish(
        tiny_masked, fill_blanks(tiny_masked, parts, "a fox", tiny_masked.use.limits.defaults)
    )
    assert re.fullmatch(r"THE .+ END", run.text, re.DOTALL)
    assert tiny_masked.tokenizer.decode(run.prompt_ids) == "a fox"


@pytest.mark.parametrize(
    ("request_", "asked"),
    [
        ("A fox who flies.", "Tell a four-sentence story about a fox who flies."),
        ("a thank-you note to Mia", "Write a thank-you note to Mia."),
        ("Describe a pond", "Describe a pond"),
    ],
)
def test_the_baseline_is_asked_for_the_same_thing(request_, asked):
    assert WRITING.baseline.ask([Message("user", request_)], None)[0] == [Message("user", asked)]


def test_the_teachers_texts_are_tidied_and_filtered():
    assert tidy('"A fox ran.  \n\n It hid. And th"') == "A fox ran. It hid."
    assert tidy("Sure! Here is a story.") is None
    assert keeps_to_request("a story about two foxes", "A fox ran.")
    assert not keeps_to_request("a story about two foxes", "A heron and a fox ran.")
    assert not keeps_to_request("a story about a clever badger", "A fox ran.")


def test_no_measured_topic_or_example_is_in_the_curriculum():
    words = set(re.findall(r"\w+", curriculum().model_dump_json().lower()))
    subjects = {task.answer for part in ("test", "tuning") for task in story_topics(part)}
    assert not words & {*subjects, "fox", "lighthouse", "godfather", "lagoon"}


@pytest.mark.parametrize(
    "precision",
    [
        "float32",
        pytest.param("int8", marks=needs_kernels),
        pytest.param("bfloat16", marks=needs_amx),
    ],
)
def test_convert_trains_a_whole_canvas_adapter_that_loads_and_can_be_continued(
    tiny_encoder, tmp_path, monkeypatch, precision
):
    def teacher(*_):
        return lambda seconds, on_step: (
            on_step() or [WritingExample(f"topic {n}", "abcabcabcabc") for n in range(40)]
        )

    monkeypatch.setattr(conversion, "_Teacher", teacher)
    monkeypatch.setattr(
        "engine.convert.training.job.TrainingJob.seconds", 1e9
    )  # one batch is enough
    options = {"minutes": 0.02, "device": "cpu", "precision": precision}
    (tmp_path / "private.txt").write_text("topic 7\n")
    convert(str(tiny_encoder), tmp_path / "first", prompts=tmp_path / "private.txt", **options)
    shared = lzma.decompress((tmp_path / "first" / conversion.EXAMPLES_FILE).read_bytes())
    assert (b'"topic 6"' in shared, b'"topic 7"' in shared) == (True, False)
    monkeypatch.setenv("MERCURY_CACHE", str(tmp_path / "another machine"))
    training = convert(str(tmp_path / "first"), tmp_path / "second", **options)
    description = read_description(tmp_path / "second")
    assert (description.kind, len(description.trainings), training.examples) == ("masked", 2, 39)
    model = engine.load_model(str(tmp_path / "second"))
    assert set(engine.generate(model, "a", model.settings(max_tokens=12)).text) <= set("abcA \n")


def out_of_order(run):
    """Of two positions that settled in different passes, how often the later was first."""
    steps = {token.position: n for n, frame in enumerate(run.frames) for token in frame.settled}
    pairs = [(a, b) for a, b in combinations([steps[at] for at in sorted(steps)], 2) if a != b]
    return sum(a > b for a, b in pairs) / len(pairs)


def test_real_stories_name_their_topics_and_form_out_of_order(builtin_masked):
    assert sum(path.stat().st_size for path in (ASSETS / "uses/writing/adapter").iterdir()) <= 30e6
    tasks = story_topics("test")[:6]
    runs = [engine.generate(builtin_masked, task.prompt) for task in tasks]
    assert sum(t.answer in run.text.lower() for t, run in zip(tasks, runs, strict=True)) >= 5
    assert all(run.tokens_per_pass >= 3 for run in runs)
    # A single story may loop, and which one does depends on the processor's rounding.
    assert sum(word_repetition(run.text) for run in runs) / len(runs) < 0.15
    assert sum(map(out_of_order, runs)) / len(runs) >= 0.3


def test_real_commands_write_toward_a_goal_and_around_given_words(builtin_masked, capsys):
    goal = ["--begin-with", "Long ago,", "--end-with", "and went to sleep.", "--pin", "lantern"]
    assert main(["generate", "--model", "builtin-masked", "a walrus", *goal, "--json"]) == 0
    text = json.loads(capsys.readouterr().out)["text"]
    assert re.fullmatch(r"Long ago,.* lantern\b.* and went to sleep\.", text, re.DOTALL)
    gaps = ["Dear Mia, [mask 12] See you soon!", "--instruction", "Thank Mia for the cake"]
    assert main(["edit", "--model", "builtin-masked", *gaps]) == 0
    assert re.fullmatch(
        r"Dear Mia, .*(?i:thank).* See you soon!\n", capsys.readouterr().out, re.DOTALL
    )


def test_real_models_have_the_limits_that_are_declared(
    builtin, builtin_masked, builtin_extract, builtin_proofread, modernbert, sudoku
):
    models = builtin, builtin_masked, builtin_extract, builtin_proofread, modernbert, sudoku
    found = {model.use.model_name: model.use.limits for model in models}
    assert found == {use.model_name: use.limits for use in USES.values()}
