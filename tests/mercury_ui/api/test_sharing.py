"""Requests that share their passes, on the tuned path."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest

import engine
from engine import Settings
from engine.decoding.predictor import Predictor
from engine.decoding.scheduler import Decoding
from engine.uses.chat import CHAT
from mercury_ui.api.orders import Order
from mercury_ui.api.text import Snapshot, write
from mercury_ui.server.worker import BatchShare, Worker
from tests.serving import wait_until
from tests.tiny import TUNABLE_SHAPE, needs_kernels, write_adapter, write_base

pytestmark = needs_kernels
REQUESTS = [
    {},
    {"temperature": 0.8},
    {"extra_body": {"diffusion_steps": 12}},
    {"extra_body": {"sampler": "confidence", "diffusion_steps": 8}},
    {"extra_body": {"lookahead": 32}, "stop": "e"},
]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    base = write_base(tmp_path_factory.mktemp("base"), spread=0.08, **TUNABLE_SHAPE)
    folder = write_adapter(tmp_path_factory.mktemp("adapter"), base)
    return engine.load_model(str(folder), device="cpu", precision="int8")


@pytest.fixture
def crowds(host, tuned, monkeypatch):
    """How many texts each pass held. No pass runs until all of REQUESTS have come."""
    kind, sizes = type(tuned.base.decoder), Crowds()
    together = kind.forward_together

    def counted(self, texts, lora):
        if sizes.holding:
            wait_until(lambda: host.worker.load == len(REQUESTS))
            sizes.holding = False
        sizes.append(len(texts))
        if len(texts) > 1 and sizes.error:
            raise sizes.error
        return together(self, texts, lora)

    monkeypatch.setitem(host.models, CHAT, tuned)
    monkeypatch.setattr(kind, "forward_together", counted)
    return sizes


class Crowds(list):
    holding, error = False, None


def ask(client, number):
    messages = [{"role": "user", "content": "Why? " * (number + 1)}]
    options = {"max_tokens": 40 + number, "seed": number, **REQUESTS[number]}
    reply = client.chat.completions.create(model="", messages=messages, **options)
    return reply.choices, reply.usage.total_tokens


def test_requests_share_passes_and_get_the_answers_that_they_would_alone(client, crowds):
    alone = [ask(client, number) for number in range(len(REQUESTS))]
    assert max(crowds) == 1
    crowds.holding = True
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        assert list(pool.map(lambda number: ask(client, number), range(len(REQUESTS)))) == alone
    assert max(crowds) == len(REQUESTS)


@pytest.mark.parametrize(
    ("fixture", "settings"),
    [
        ("tiny_masked", {"max_tokens": 12, "best_of": 1, "seed": 3}),
        ("tiny_extract", {"fields": "name, total: number"}),
        ("builtin_proofread", {}),
    ],
)
def test_an_encoders_requests_share_passes(client, host, request, monkeypatch, fixture, settings):
    model, sizes = request.getfixturevalue(fixture), Crowds()
    kind, texts = type(model.weights.encoder), ["Ada ows 3.", "Bo has teh 41.", "It is 7 pm"]
    together = kind.read_together

    def counted(self, readers, texts):
        wait_until(lambda: not sizes.holding or host.worker.load == 3)
        sizes.holding = False
        sizes.append(len(texts))
        return together(self, readers, texts)

    def answer(text):
        asked = {"model": model.use.model_name, "messages": [{"role": "user", "content": text}]}
        return client.chat.completions.create(**asked, extra_body=settings).choices

    monkeypatch.setitem(host.models, model.use, model)
    monkeypatch.setattr(kind, "read_together", counted)
    alone = list(map(answer, texts))
    assert max(sizes) == 1
    sizes.holding = True
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(answer, texts)) == alone
    assert max(sizes) > 1


def test_a_shared_pass_that_fails_fails_its_requests_and_no_later_one(client, crowds):
    crowds.holding, crowds.error = True, MemoryError()
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        replies = [pool.submit(ask, client, number) for number in range(len(REQUESTS))]
    errors = [error for reply in replies if (error := reply.exception())]
    assert len(errors) == sum(size for size in crowds if size > 1) > 1  # the last may come alone
    assert all(error.status_code == 503 and "memory" in error.message for error in errors)
    assert ask(client, 0)[0][0].message.content


def test_room_goes_by_what_is_used_and_only_the_tuned_path_has_any(tuned, tiny):
    generous = engine.new_run(tuned, "Hi", Settings(max_tokens=900))
    long = engine.generate(tuned, "Hi " * 100, Settings(max_tokens=5))
    assert tuned.batch_share(generous) == 1 / 16
    assert tuned.batch_share(long) == (len(long.prompt_ids) + 5) / 1024
    assert tiny.batch_share(generous) is None


def test_a_stream_gets_a_pass_between_the_chunks_of_a_long_prompt(tuned, monkeypatch):
    order, all_queued, prefill = [], threading.Event(), Predictor.prefill

    def noted_prefill(self, size):
        order.extend(["chunk"] * (has_read := prefill(self, size)))
        return has_read

    monkeypatch.setattr(Predictor, "prefill", noted_prefill)

    def work(name, run):
        def steps(cancel):
            all_queued.wait(120)
            for item in write(tuned, Order(run, (), 0), cancel):
                order.extend([name] * isinstance(item, Snapshot))
                yield item

        return steps

    async def queue():
        settings = Settings(max_tokens=60, chunk_size=32)
        with Worker() as worker:
            jobs = []
            for name, prompt in (("stream", "Hi"), ("long", "a" * 150), ("also long", "b" * 150)):
                run = engine.new_run(tuned, prompt, settings)
                jobs.append(worker.submit(work(name, run), share=BatchShare(tuned, run)))
            all_queued.set()
            for job in jobs:
                async for _ in job.batches():
                    pass

    asyncio.run(queue())
    between = "".join({"stream": "|", "chunk": "c"}.get(name, "") for name in order).split("|")
    assert order.count("chunk") == 1 + 6 + 6
    assert max(map(len, between)) <= 2  # the order within one shared step is not fixed


def test_nobody_joins_a_full_pass_or_overtakes_a_job_that_runs_alone(tiny):
    done, all_queued = [], threading.Event()

    def work(name):
        def steps(cancel):
            all_queued.wait(120)
            for _ in range(2):
                loop = SimpleNamespace(
                    ask=lambda *_: partial(done.append, name), update=lambda *_: None
                )
                yield Decoding(loop, 0, 0, nullcontext, is_prefilled=True)

        return steps

    def taking(room):
        return SimpleNamespace(model=tiny, room=room)

    async def queue():
        rooms = {"-": None, "a": 0.5, "b": 0.4, "c": 0.2, "P": None, "d": 0.1}
        with Worker() as worker:
            for name, room in rooms.items():
                last = worker.submit(work(name), share=room and taking(room))
            all_queued.set()
            async for _ in last.batches():
                pass

    asyncio.run(queue())
    turns = ["".join(sorted(done[n : n + 2])) for n in range(0, len(done), 2)]
    assert turns == ["--", "ab", "ab", "cc", "PP", "dd"]
