"""Throughput, and then a bounded load run with the page in use, on a server of its own."""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import openai
import psutil
from playwright.sync_api import Page

from scripts.serving import open_page, own_server, press_generate

_TOPICS = (
    *("owls", "tides", "bread", "chess", "maps", "rain", "glass", "bees", "salt", "trains"),
    *("ferns", "drums", "ice", "tea", "wool", "kites", "moss"),
)
_TOKENS = 24
_THROUGHPUT_TOKENS = 96


def _request(topic: str, **more: Any) -> dict[str, Any]:
    messages = [{"role": "user", "content": f"Tell me about {topic}."}]
    return {"model": "builtin", "messages": messages, "max_tokens": _TOKENS} | more


def _call(client: openai.OpenAI, wanted: dict[str, str], number: int) -> str:
    """Every fourth caller leaves early; of each kind, half stream."""
    topic, stream = _TOPICS[number % len(_TOPICS)], bool(number // 4 % 2)
    create = client.chat.completions.create
    try:
        if number % 4 == 3:
            reply = create(
                **_request(topic, max_tokens=500, stream=stream, timeout=None if stream else 0.5)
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


def _throughput(client: openai.OpenAI) -> None:
    """Callers who each wait for one answer before they ask for the next."""

    def tokens(number: int) -> int:
        request = _request(_TOPICS[number % len(_TOPICS)], max_tokens=_THROUGHPUT_TOKENS)
        return int(client.chat.completions.create(**request).usage.completion_tokens)

    for clients in (1, 8, 32):
        started = time.monotonic()
        with ThreadPoolExecutor(clients) as pool:
            total = sum(pool.map(tokens, range(32)))
        print(f"{clients} at once: {total / (time.monotonic() - started):.0f} tokens a second")


def _measure(
    url: str, client: openai.OpenAI, server: psutil.Process, page: Page, requests: int, clients: int
) -> None:
    replies = {topic: client.chat.completions.create(**_request(topic)) for topic in _TOPICS}
    wanted = {topic: reply.choices[0].message.content for topic, reply in replies.items()}
    calm = press_generate(page)["text"]
    before, started, shown = server.memory_info().rss, time.monotonic(), []
    with ThreadPoolExecutor(clients) as pool:
        calls = [pool.submit(partial(_call, client, wanted, n)) for n in range(requests)]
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--clients", type=int, default=16)
    arguments = parser.parse_args()
    with own_server() as (url, server):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        _throughput(client)
        with open_page(url) as page:
            _measure(url, client, server, page, arguments.requests, arguments.clients)


if __name__ == "__main__":
    main()
