"""Throughput, and then a bounded load run with the page in use, on a server of its own."""

import argparse
import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import httpx
import openai
import psutil
from playwright.sync_api import Page

from engine import Settings
from scripts.serving import open_page, own_server, press_generate

_TOPICS = (
    *("owls", "tides", "bread", "chess", "maps", "rain", "glass", "bees", "salt", "trains"),
    *("ferns", "drums", "ice", "tea", "wool", "kites", "moss"),
)
_TOKENS = 24
_THROUGHPUT_TOKENS = 96


def _request(topic: str, **more: Any) -> dict[str, Any]:
    messages = [{"role": "user", "content": f"Tell me about {topic}."}]
    return {"model": "", "messages": messages, "max_tokens": _TOKENS} | more


def _long_request(words: int) -> dict[str, Any]:
    text = " ".join(islice(cycle(_TOPICS), words))
    return _request(f"this list: {text}", max_tokens=8160, stop=[" ", "."])


def _longest_gap(client: openai.OpenAI, words: int) -> None:
    """How long a running stream waits while a long prompt is read beside it."""
    create, stamps = client.chat.completions.create, []
    started = time.monotonic()
    chunks = math.ceil(create(**_long_request(words)).usage.prompt_tokens / Settings().chunk_size)
    alone = time.monotonic() - started
    with ThreadPoolExecutor(1) as pool:
        for _ in create(**_request("the history of trains", max_tokens=200, stream=True)):
            stamps.append(time.monotonic())
            if len(stamps) == 1:
                pool.submit(lambda: create(**_long_request(words)))
    gap = max((later - stamp for stamp, later in pairwise(stamps)), default=0)
    print(f"a prompt of {chunks} chunks takes {alone:.1f} s; a stream's longest gap: {gap:.1f} s")


def _call(client: openai.OpenAI, wanted: dict[str, str], words: int, number: int) -> str:
    """Every fourth caller leaves early; of each kind, half stream. One in fifty is long."""
    topic, stream = _TOPICS[number % len(_TOPICS)], bool(number // 4 % 2)
    create = client.chat.completions.create
    try:
        if number % 50 == 10:
            create(**_long_request(words))
            return "long"
        if number % 4 == 3:
            reply = create(
                **_request(topic, max_tokens=8160, stream=stream, timeout=None if stream else 0.5)
            )
            if stream:
                next(iter(reply))
                reply.close()
            return "left" if stream else "answered before it left"
        reply = create(**_request(topic, stream=stream))
        if stream:
            text = "".join(chunk.choices[0].delta.content or "" for chunk in reply)
        else:
            text = reply.choices[0].message.content
    except openai.APITimeoutError:
        return "left"
    except openai.APIError as error:
        return f"error {getattr(error, 'status_code', error)}"
    return "right" if text == wanted[topic] else "WRONG"


def _throughput(client: openai.OpenAI, requests: int) -> None:
    """Callers who each wait for one answer before they ask for the next."""

    def tokens(number: int) -> int:
        request = _request(_TOPICS[number % len(_TOPICS)], max_tokens=_THROUGHPUT_TOKENS)
        return int(client.chat.completions.create(**request).usage.completion_tokens)

    for clients in (1, 8, 32):
        started = time.monotonic()
        with ThreadPoolExecutor(clients) as pool:
            total = sum(pool.map(tokens, range(requests)))
        print(f"{clients} at once: {total / (time.monotonic() - started):.0f} tokens a second")


def _measure(
    url: str,
    client: openai.OpenAI,
    server: psutil.Process,
    page: Page,
    arguments: argparse.Namespace,
) -> None:
    requests, clients, words = arguments.requests, arguments.clients, arguments.words
    replies = {topic: client.chat.completions.create(**_request(topic)) for topic in _TOPICS}
    wanted = {topic: reply.choices[0].message.content for topic, reply in replies.items()}
    calm = press_generate(page)["text"]
    before, started, shown = server.memory_info().rss, time.monotonic(), []
    with ThreadPoolExecutor(clients) as pool:
        calls = [pool.submit(partial(_call, client, wanted, words, n)) for n in range(requests)]
        while not all(call.done() for call in calls):
            shown.append(press_generate(page)["text"])
    seconds, after = time.monotonic() - started, server.memory_info().rss
    print(f"{requests} requests in {seconds:.0f} s:", dict(Counter(c.result() for c in calls)))
    print(f"page: {shown.count(calm)} of {len(shown)} answers right")
    print(f"memory: {before / 1e9:.2f} GB, then {after / 1e9:.2f} GB ({after / before - 1:+.1%})")
    if (status := Path(f"/proc/{server.pid}/status")).exists():
        print(*(line for line in status.read_text().splitlines() if line.startswith("VmHWM")))
    print("still queued:", httpx.get(f"{url}/health").json()["requests"])


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--words", type=int, default=1500, help="of a long prompt")
    arguments = parser.parse_args()
    with own_server(arguments.model) as (url, server):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        _throughput(client, min(arguments.requests, 32))
        _longest_gap(client, arguments.words)
        with open_page(f"{url}/?mode=chat") as page:
            _measure(url, client, server, page, arguments)


if __name__ == "__main__":
    main()
