"""A bounded load run against a server of its own on loopback, with the page in use throughout."""

import argparse
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import openai
import psutil
from playwright.sync_api import Page, sync_playwright

_TOPICS = (
    *("owls", "tides", "bread", "chess", "maps", "rain", "glass", "bees", "salt", "trains"),
    *("ferns", "drums", "ice", "tea", "wool", "kites", "moss"),
)
_TOKENS = 24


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


def _use_page(page: Page) -> dict[str, str]:
    page.locator("#answer .answer").evaluate_all("cards => cards.forEach(card => card.remove())")
    page.click("#generate")
    page.wait_for_selector("#answer .answer", timeout=300_000)
    return {
        "text": page.locator("#answer .markdown").inner_text(),
        "speed": page.locator("#player [data-figure=speed]").inner_text(),
    }


def _measure(url: str, server: psutil.Process, page: Page, requests: int, clients: int) -> None:
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
    replies = {topic: client.chat.completions.create(**_request(topic)) for topic in _TOPICS}
    wanted = {topic: reply.choices[0].message.content for topic, reply in replies.items()}
    page.goto(url)
    page.wait_for_timeout(5000)
    calm = [_use_page(page) for _ in range(3)]
    print(f"page alone: {median(float(shown['speed']) for shown in calm)} tokens a second")
    before, started, shown = server.memory_info().rss, time.monotonic(), []
    with ThreadPoolExecutor(clients) as pool:
        calls = [pool.submit(partial(_call, client, wanted, n)) for n in range(requests)]
        while not all(call.done() for call in calls):
            shown.append(_use_page(page)["text"])
    seconds, after = time.monotonic() - started, server.memory_info().rss
    print(f"{requests} requests in {seconds:.0f} s:", dict(Counter(c.result() for c in calls)))
    print(f"page: {shown.count(calm[0]['text'])} of {len(shown)} answers right")
    print(f"memory: {before / 1e9:.2f} GB, then {after / 1e9:.2f} GB ({after / before - 1:+.1%})")
    if (status := Path(f"/proc/{server.pid}/status")).exists():
        print(*(line for line in status.read_text().splitlines() if line.startswith("VmHWM")))
    print("still queued:", httpx.get(f"{url}/health").json()["requests"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--clients", type=int, default=16)
    arguments = parser.parse_args()
    command = [sys.executable, "app.py", "--model", "builtin", "--port", "0", "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as p:
        try:
            url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            browser = p.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            _measure(url, server, browser.new_page(), arguments.requests, arguments.clients)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
