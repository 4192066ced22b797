"""The public families, against tiny checkpoints whose outputs came from their authors' code."""

import json
import shutil
import threading
from dataclasses import replace

import pytest
import safetensors.torch
import torch

import engine
from engine import Message, PlaygroundError
from engine.actions.run_files import encode_run
from engine.uses.chat.public.masked_decoder import BlockDenoiser, FullDenoiser
from tests.tiny import DEVICES, FIXTURES, write_gemma

FAMILIES = ("llada", "dream", "qwen3-mdlm", "qwen3-bd3lm")
SAMPLERS = {"low_confidence": "confidence", "maskgit_plus": "confidence", "topk_margin": "margin"}


def load(folder, **options):
    return engine.load_model(str(folder), **{"device": "cpu", "precision": "float32"} | options)


def expected(family):
    return json.loads((FIXTURES / family / "expected.json").read_bytes())


def replay(model, case):
    theirs = case["settings"]
    length, block = theirs["gen_length"], theirs.get("block_length", theirs["gen_length"])
    changes = {"creativity": 0, "max_tokens": length, "block_length": block}
    if "threshold" in theirs:
        changes |= {"sampler": "threshold", "threshold": theirs["threshold"]}
    else:
        changes["sampler"] = SAMPLERS.get(theirs["order"], theirs["order"])
        changes["steps"] = theirs["steps"] // -(-length // block)
    return engine.generate(
        model, [Message(**m) for m in case["messages"]], model.settings(**changes)
    )


def assert_replays(model, case):
    run = replay(model, case)
    assert run.prompt_ids == case["prompt_ids"]
    assert run.forward_passes == len(case["canvases"])
    for step, whole in enumerate(case["canvases"], 1):
        theirs = enumerate(whole[case["answer_start"] :])
        ours = {at: token.id for at, token in run.canvas(step).settled.items()}
        assert ours == {at: id_ for at, id_ in theirs if id_ != model.mask_id}
    assert (run.output_ids, run.text) == (case["output_ids"], case["output_text"])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("device", DEVICES)
def test_every_run_replays_canvas_by_canvas(family, device):
    model, facts = load(FIXTURES / family, device=device), expected(family)
    assert model.identity.family == family
    assert len(facts["runs"]) == 3
    for case in facts["runs"]:
        assert_replays(model, case)


@pytest.mark.parametrize("family", FAMILIES)
def test_tokens_and_logits_match(family):
    model, facts = load(FIXTURES / family), expected(family)
    tokenizer, ids = model.tokenizer, facts["token_ids"]
    assert (model.mask_id, tokenizer.end_of_turn) == (ids["mask"], ids["end_of_turn"])
    assert tokenizer.end_ids == {ids["eos"], ids["pad"], ids["end_of_turn"]}
    for case in facts["encode"]:
        assert tokenizer.encode(case["text"]) == case["ids"]
    assert (
        tokenizer.encode_chat([Message(**m) for m in facts["chat"]["messages"]])
        == facts["chat"]["ids"]
    )
    assert model.mask_id not in tokenizer.encode_chat([Message("user", model.spec.mask_token)])

    theirs = safetensors.torch.load_file(FIXTURES / family / "logits.safetensors")
    for case in facts["forward"]:
        rows = torch.tensor(case["attention_mask"]).nonzero()[:, 0]
        blocks = rows // case["block_length"] if "block_length" in case else None
        decoder = model.weights
        hidden = decoder.read_blocks(
            [case["input_ids"][r] for r in rows], decoder.new_cache(), blocks
        )
        torch.testing.assert_close(
            decoder.logits(hidden), theirs[case["name"]][rows], atol=1e-3, rtol=0
        )


def copy_of(family, folder):
    return shutil.copytree(FIXTURES / family, folder / family)


def rewrite(folder, edit):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    safetensors.torch.save_file(edit(tensors), folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_sharded_copy_gives_what_the_single_file_gives(family, dtype, tmp_path):
    single = rewrite(copy_of(family, tmp_path), lambda ts: {n: t.to(dtype) for n, t in ts.items()})
    sharded = shutil.copytree(single, tmp_path / f"sharded-{family}")
    tensors = safetensors.torch.load((sharded / "model.safetensors").read_bytes())
    (sharded / "model.safetensors").unlink()
    files = {name: f"model-0000{n % 3}-of-00003.safetensors" for n, name in enumerate(tensors)}
    for file in set(files.values()):
        safetensors.torch.save_file(
            {n: tensors[n] for n in files if files[n] == file}, sharded / file
        )
    (sharded / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    case = expected(family)["runs"][1]
    assert replay(load(sharded), case).output_ids == replay(load(single), case).output_ids
    assert replay(load(sharded, precision="bfloat16"), case).finish_reason

    (sharded / "model-00001-of-00003.safetensors").unlink()
    with pytest.raises(PlaygroundError, match=r"lacks model-00001.*Finish its download"):
        load(sharded)


def test_dream_needs_no_tokenizer_json(tmp_path):
    (copy_of("dream", tmp_path) / "tokenizer.json").unlink()
    for case in expected("dream")["runs"]:
        assert_replays(load(tmp_path / "dream"), case)


def test_family_overrides_the_name(tmp_path):
    folder = shutil.copytree(FIXTURES / "qwen3-bd3lm", tmp_path / "bd3lm" / "my-mdlm")
    assert load(folder).identity.family == "qwen3-mdlm"
    assert_replays(load(folder, family="qwen3-bd3lm"), expected("qwen3-bd3lm")["runs"][1])
    with pytest.raises(PlaygroundError, match="no llada model"):
        load(folder, family="llada")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_missing_extra_or_misshapen_tensor_is_an_error(family, tmp_path):
    def without_one(tensors):
        del tensors[max(tensors)]
        return tensors

    for number, (edit, complaint) in enumerate(
        [
            (without_one, "lacks the tensor"),
            (lambda ts: ts | {"model.extra.weight": torch.ones(1)}, "does not explain"),
            (lambda ts: ts | {max(ts): torch.ones(3)}, r"shape \[3\]"),
        ]
    ):
        with pytest.raises(PlaygroundError, match=complaint):
            load(rewrite(copy_of(family, tmp_path / str(number)), edit))


@pytest.fixture
def sdar(tmp_path):
    folder = shutil.copytree(FIXTURES / "qwen3-bd3lm", tmp_path / "chat")
    for path in folder.glob("*.json"):
        text = path.read_text("utf-8").replace("<|mask|>", "<|MASK|>").replace("a2d-qwen3", "sdar")
        path.write_text(text, "utf-8")
    return load(folder)


@pytest.mark.parametrize("words", [1, 2, 3, 4, 150])
def test_the_block_cache_is_exact(sdar, words):
    """Each pass's confidences are those of a pass over everything, with no cache."""
    for model in (sdar, load(FIXTURES / "qwen3-bd3lm")):
        settings = model.settings(max_tokens=10, block_length=4, steps=2, end_last=True)
        run = engine.generate(model, "x" * words + (" y" * words if words > 4 else ""), settings)
        given, decoder = len(run.prompt_ids), model.weights
        padding = 0 if model is sdar else -given % 4
        assert run.block_offset == (given + padding) % 4
        for step, frame in enumerate(run.frames):
            before, stop = run.canvas(step).settled, run.block_span(frame.block).stop
            ids = run.prompt_ids + [
                before[p].id if p in before else model.mask_id for p in range(stop)
            ]
            blocks = (torch.arange(len(ids)) + padding) // 4
            odds = decoder.logits(decoder.read_blocks(ids, decoder.new_cache(), blocks)).softmax(-1)
            for token in frame.tokens:
                assert token.confidence == pytest.approx(
                    odds[given + token.position, token.id].item(), abs=1e-3
                )


@pytest.mark.parametrize("family", ["llada", "dream"])
def test_the_prefix_cache_rereads_the_prompt_once_a_block(family, monkeypatch):
    model, rows = load(FIXTURES / family), []
    read = type(model.weights).read_blocks
    monkeypatch.setattr(
        type(model.weights),
        "read_blocks",
        lambda d, ids, *a: rows.append(len(ids)) or read(d, ids, *a),
    )
    settings = model.settings(max_tokens=8, block_length=4, steps=2, creativity=0)
    cached = engine.generate(model, "Why tea.", replace(settings, prefix_cache=True))
    whole, shift = len(cached.prompt_ids) + 8, model.spec.logit_shift
    assert rows == [whole, 8 + shift, whole, 4 + shift]
    assert cached.frames[0].tokens == engine.generate(model, "Why tea.", settings).frames[0].tokens


def test_what_a_family_cannot_run_is_refused():
    model = load(FIXTURES / "qwen3-bd3lm")
    for changes, complaint in (
        ({"sampler": "verified"}, "cannot run"),
        ({"prefix_cache": True}, "prefix"),
    ):
        with pytest.raises(PlaygroundError, match=complaint):
            engine.generate(model, "Hi", model.settings(**changes))
    with pytest.raises(PlaygroundError, match="left-to-right baseline"):
        engine.generate(model, "Hi", baseline=True)


def bias(monkeypatch, change):
    """Lets `change(logits, position, canvas)` tilt each mask's logits."""
    for kind in (FullDenoiser, BlockDenoiser):

        def guess(self, canvas, masks, block, real=kind.guess):
            logits = real(self, canvas, masks, block).clone()
            for row, position in zip(logits, masks, strict=True):
                change(row, position, canvas)
            return logits

        monkeypatch.setattr(kind, "guess", guess)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("end", ["eos", "pad", "end_of_turn"])
def test_every_stop_token_ends_the_run_at_once(family, end, monkeypatch):
    model, end_id = load(FIXTURES / family), expected(family)["token_ids"][end]
    ends = list(model.tokenizer.end_ids)

    def end_at_5(row, position, canvas):
        row[ends] = -100
        row[end_id] += 200 if position == 5 else 0

    bias(monkeypatch, end_at_5)
    run = engine.generate(model, "Hi", model.settings(max_tokens=128))
    assert (run.finish_reason, len(run.output_ids), run.output_ids[-1]) == ("stop", 6, end_id)
    assert run.forward_passes <= 7


def test_ranking_end_tokens_last_prevents_a_flood(monkeypatch):
    model = load(FIXTURES / "llada")

    def flood(row, position, canvas):
        """The end spreads leftward, unless text has reached it first."""
        ended = position + 1 in canvas.settled and canvas.settled[position + 1].id == 248
        row[list(model.tokenizer.end_ids)] = -100
        row[248] += 200 * (position >= 12 or ended)

    bias(monkeypatch, flood)
    settings = model.settings(max_tokens=16)
    assert engine.generate(model, "Hi", settings).output_ids == [248]
    assert len(engine.generate(model, "Hi", replace(settings, end_last=True)).output_ids) == 13


def test_a_mask_is_never_the_answer(monkeypatch):
    model = load(FIXTURES / "qwen3-mdlm")
    bias(monkeypatch, lambda row, *_: row[model.mask_id].add_(20))
    assert (
        model.mask_id not in engine.generate(model, "Hi", model.settings(max_tokens=8)).output_ids
    )


@pytest.fixture(scope="module")
def gemma(tmp_path_factory):
    return load(write_gemma(tmp_path_factory.mktemp("gemma")))


def test_gemma_shows_the_random_tokens_that_it_reads_and_writes_what_transformers_does(
    gemma, tmp_path
):
    read = []
    hook = gemma.weights.model.register_forward_pre_hook(
        lambda _, __, named: read.append(named["decoder_input_ids"][0].tolist()), with_kwargs=True
    )
    run = engine.generate(gemma, "Hi", gemma.settings(max_tokens=16, steps=3, seed=5))
    hook.remove()
    assert (run.forward_passes, run.pass_budget, run.has_random_noise) == (6, 6, True)
    for step in (1, 2, 4, 5):
        canvas = run.canvas(step)
        assert canvas.guesses
        assert [token.id for _, token in sorted((canvas.drafts | canvas.guesses).items())] == read[
            step
        ]

    torch.manual_seed(5)
    theirs = gemma.weights.generate(
        torch.tensor([run.prompt_ids]), max_new_tokens=16, max_denoising_steps=3
    )
    assert run.prompt_ids + run.output_ids == theirs.sequences[0].tolist()
    (tmp_path / "run.json").write_bytes(encode_run(run))
    assert engine.load_run(tmp_path / "run.json") == run


def test_gemma_stops_when_cancelled_and_refuses_what_it_lacks(gemma):
    threads = threading.active_count()
    frames = engine.denoise(
        gemma, run := engine.new_run(gemma, "Hi", gemma.settings(max_tokens=800))
    )
    next(frames)
    frames.close()
    assert (run.finish_reason, threading.active_count()) == ("cancelled", threads)
    assert engine.generate(gemma, "Hi", gemma.settings(max_tokens=3, creativity=0)).finish_reason
    with pytest.raises(PlaygroundError, match="fixed block length"):
        engine.new_run(gemma, "Hi", gemma.settings(block_length=4))


def test_sdar_has_its_authors_prompt_and_defaults(tmp_path):
    folder = shutil.copytree(FIXTURES / "qwen3-bd3lm", tmp_path / "model")
    config = json.loads((folder / "config.json").read_bytes())
    mask_id = load(folder, family="qwen3-bd3lm").mask_id
    changes = {"model_type": "sdar", "block_size": 8, "mask_token_id": mask_id}
    (folder / "config.json").write_text(json.dumps(config | changes))
    template = (folder / "chat_template.jinja").read_text()
    (folder / "chat_template.jinja").write_text(
        template + "{% if enable_thinking is false %}<think></think>{% endif %}"
    )
    model = load(folder)
    defaults = model.use.limits.defaults
    assert (defaults.sampler, defaults.threshold, defaults.block_length) == ("threshold", 0.85, 8)
    assert model.tokenizer.decode(model.prompts.encode([Message("user", "a")])).endswith(
        "assistant\n"
    )
