"""Requests that share their passes, on the tuned path."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import engine
from engine import Settings
from engine.runtime.device import choose_placement
from mercury_ui.server.worker import BatchShare, Worker
from tests.serving import wait_until
from tests.tiny import TUNABLE_SHAPE, write_adapter, write_base

pytestmark = pytest.mark.skipif(
    not choose_placement("cpu", "int8").uses_own_int8, reason="needs AVX2"
)
REQUESTS = [
    {},
    {"temperature": 0.8},
    {"extra_body": {"diffusion_steps": 12}},
    {"extra_body": {"sampler": "confidence", "diffusion_steps": 8, "refine": 2}},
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

    monkeypatch.setattr(host, "model", tuned)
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


def test_a_shared_pass_that_fails_fails_its_requests_and_no_later_one(client, crowds):
    crowds.holding, crowds.error = True, MemoryError()
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        replies = [pool.submit(ask, client, number) for number in range(len(REQUESTS))]
    errors = [error for reply in replies if (error := reply.exception())]
    assert len(errors) == sum(size for size in crowds if size > 1) > 1  # the last may come alone
    assert all(error.status_code == 503 and "memory" in error.message for error in errors)
    assert ask(client, 0)[0][0].message.content


def test_room_goes_by_length_and_only_the_tuned_path_has_any(tuned, tiny):
    short, long = (engine.new_run(tuned, "Hi", Settings(max_tokens=n)) for n in (4, 600))
    assert tuned.batch_share(short) == 1 / 16
    assert tuned.batch_share(long) == (len(long.prompt_ids) + 600) / 1024
    assert tiny.batch_share(short) is None


def test_nobody_joins_a_full_pass_or_overtakes_a_job_that_runs_alone(tiny):
    done, all_queued = [], threading.Event()

    def work(name):
        def steps(cancel):
            all_queued.wait(120)
            for _ in range(2):
                done.append(name)
                yield name

        return steps

    async def queue():
        rooms = {"-": None, "a": 0.5, "b": 0.4, "c": 0.2, "P": None, "d": 0.1}
        with Worker() as worker:
            for name, room in rooms.items():
                last = worker.submit(work(name), share=room and BatchShare(tiny, room))
            all_queued.set()
            async for _ in last.batches():
                pass

    asyncio.run(queue())
    turns = ["".join(sorted(done[n : n + 2])) for n in range(0, len(done), 2)]
    assert turns == ["--", "ab", "ab", "cc", "PP", "dd"]
