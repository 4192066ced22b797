import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from mercury_ui.server.worker import Worker
from tests.serving import wait_until


def ask(client, text):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="", messages=messages).choices[0].message.content


def test_past_32_waiting_the_answer_is_429_and_the_rest_are_served_in_order(
    client, host, tiny, dictate
):
    gate, order = threading.Event(), []

    def echo(ids):
        order.append(tiny.tokenizer.decode(ids).split("#")[1])
        return order[-1]

    dictate(echo, on_pass=lambda _: gate.wait(120))
    with ThreadPoolExecutor(33) as pool:
        try:
            replies = []
            for number in range(33):
                replies.append(pool.submit(ask, client, f"#{number}#"))
                wait_until(lambda: host.worker.load == len(replies))
            with pytest.raises(openai.RateLimitError) as refusal:
                ask(client, "#one more#")
        finally:
            gate.set()
    assert int(refusal.value.response.headers["Retry-After"]) > 0
    assert [reply.result() for reply in replies] == order == list(map(str, range(33)))


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_the_model_and_its_place(url, client, host, dictate, stream):
    gate, passes = threading.Event(), []
    dictate("word " * 150, on_pass=lambda count: (passes.append(count), gate.wait(120)))
    body = json.dumps({"prompt": "a", "stream": stream})
    head = (
        f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    callers = []
    try:
        for count in (1, 2):
            callers.append(socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))))
            callers[-1].sendall((head + body).encode())
            wait_until(lambda count=count: host.worker.load == count and passes)
        for caller in callers:
            caller.close()
        wait_until(lambda: host.worker.load == 1 and host.worker._running[0].cancelled.is_set())
    finally:
        gate.set()
    wait_until(lambda: host.worker.load == 0)
    assert passes == [0]
    assert ask(client, "Hi").startswith("word")


def test_long_work_takes_turns():
    done, both_queued = [], threading.Event()

    def work(name, count):
        return lambda cancel: (both_queued.wait(60) and done.append(name) for _ in range(count))

    async def scenario():
        with Worker() as worker:
            sweep = worker.submit(work("sweep", 3), takes_turns=True)
            worker.submit(work("answer", 2))
            both_queued.set()
            async for _ in sweep.batches():
                pass

    asyncio.run(scenario())
    assert done == ["sweep", "answer", "answer", "sweep", "sweep"]
