"""What the open page costs the model, and whether the player scrubs a long run smoothly."""

import argparse
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import openai

from scripts.serving import open_page, own_server, press_generate

_PROMPTS = (
    "Give me five tips for better sleep, one sentence each.",
    "Write FizzBuzz in Python.",
    "What is photosynthesis?",
)
_SCRUB = """async () => {
    const scrubber = document.querySelector("input.scrubber"), times = [];
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const move = async (step) => {
        const started = performance.now();
        scrubber.value = step;
        scrubber.dispatchEvent(new Event("input"));
        await painted();
        return performance.now() - started;
    };
    const last = Number(scrubber.max);
    await move(last);
    const stride = Math.ceil(last / 200);
    for (let step = last; step > last / 2; step -= stride) times.push(await move(step));
    return times;
}"""


def against_headless(model: str, rounds: int) -> None:
    """The same server gives the same answers through the API and on the first tab, in turn."""
    with own_server(model) as (url, _), open_page(f"{url}/?mode=chat") as page:
        client: Any = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
        ratios = []
        for prompt in (_PROMPTS[0], *_PROMPTS * rounds):
            started = time.perf_counter()
            reply = client.chat.completions.create(
                model=model,
                messages=[{"role": "user", "content": prompt}],
                max_tokens=256,
            )
            headless = reply.usage.completion_tokens / (time.perf_counter() - started)
            page.fill("#prompt textarea", prompt)
            shown = float(press_generate(page)["speed"])
            ratios.append(shown / headless)
            print(f"{shown:.1f} tokens a second on the page, {headless:.1f} headless", flush=True)
    _warm_up, *ratios = ratios
    print(f"after the first: median {median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%})")


def scrubbing(exported: Path) -> None:
    """Times how long the player takes to draw each move of its scrubber."""
    with open_page(exported.resolve().as_uri()) as page:
        times = page.evaluate(_SCRUB)
    print(
        f"a move, until drawn: median {median(times):.0f} ms, "
        f"95% within {quantiles(times, n=20)[-1]:.0f} ms"
    )


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--scrub", type=Path, metavar="RUN.html", help="an exported run")
    parser.add_argument("--model", default="builtin")
    arguments = parser.parse_args()
    if arguments.scrub:
        scrubbing(arguments.scrub)
    else:
        against_headless(arguments.model, arguments.rounds)


if __name__ == "__main__":
    main()
