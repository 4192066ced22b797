"""Records the README's picture from the running app, in Chromium."""

import argparse
import base64
import io
from itertools import pairwise
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from scripts.serving import launch_chromium

_SHORTEST_SECONDS = 0.12


def _generate(page: Page) -> None:
    page.click("#generate")
    page.wait_for_selector("#player .player.playing")
    page.wait_for_selector("#answer .answer")
    page.wait_for_selector("#player .player:not(.playing)")


def record(page: Page, url: str, output: Path) -> None:
    """The opening example of short writing, run live, in the player's slow motion."""
    shots: list[tuple[float, str]] = []
    session = page.context.new_cdp_session(page)

    def keep(frame: dict[str, Any]) -> None:
        session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})
        shots.append((frame["metadata"]["timestamp"], frame["data"]))

    page.set_default_timeout(300_000)  # the model may still be loading
    page.goto(f"{url}/?mode=writing")
    page.wait_for_selector("#footnote p")
    page.wait_for_timeout(1000)
    session.on("Page.screencastFrame", keep)
    session.send("Page.startScreencast", {"format": "png"})
    _generate(page)
    page.wait_for_timeout(500)
    session.send("Page.stopScreencast")

    shots.sort()  # Chromium encodes frames side by side, so they may arrive out of order
    kept = shots[:1]
    for shot in shots[1:]:
        if shot[0] - kept[-1][0] >= _SHORTEST_SECONDS or shot is shots[-1]:
            kept.append(shot)
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB") for _, data in kept]
    palette = pictures[len(pictures) // 3].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    durations = [round(1000 * (b[0] - a[0]), -1) for a, b in pairwise(kept)]
    first.save(output, save_all=True, append_images=rest, duration=[*durations, 2500], loop=0)


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="of the running app")
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page(viewport={"width": 1366, "height": 768}, color_scheme="dark")
        record(page, arguments.url, arguments.output)


if __name__ == "__main__":
    main()
