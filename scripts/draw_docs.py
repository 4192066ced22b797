"""Records the README's picture from the running app, in Chromium."""

import argparse
import base64
import io
from itertools import pairwise
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from mercury_ui.cli.timing.serving import launch_chromium, own_server

_SHORTEST_SECONDS = 0.12


def record(page: Page, url: str, output: Path) -> None:
    """Proofread's opening example, run live, and then its race, in the player's slow motion."""
    shots: list[tuple[float, str]] = []
    session = page.context.new_cdp_session(page)

    def keep(frame: dict[str, Any]) -> None:
        session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})
        shots.append((frame["metadata"]["timestamp"], frame["data"]))

    page.set_default_timeout(300_000)  # the model may still be loading
    page.goto(f"{url}/?mode=proofread")
    page.click("#race")  # once unseen, so that no model is still loading in the picture
    page.wait_for_selector("#answer .answer")
    page.evaluate("sessionStorage.clear()")
    page.reload()
    page.wait_for_selector("#model button")
    page.wait_for_timeout(1000)
    session.on("Page.screencastFrame", keep)
    session.send("Page.startScreencast", {"format": "png"})
    for button in ("#generate", "#race"):
        page.click(button)
        page.wait_for_selector("#answer .answer")
        page.wait_for_selector("#player .player:not(.playing)")
        page.wait_for_timeout(2000)
    session.send("Page.stopScreencast")

    shots.sort()  # Chromium encodes frames side by side, so they may arrive out of order
    kept = shots[:1]
    for shot in shots[1:]:
        if shot[0] - kept[-1][0] >= _SHORTEST_SECONDS or shot is shots[-1]:
            kept.append(shot)
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB") for _, data in kept]
    palette = pictures[-1].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    durations = [round(1000 * (b[0] - a[0]), -1) for a, b in pairwise(kept)]
    first.save(output, save_all=True, append_images=rest, duration=[*durations, 2500], loop=0)


def main() -> None:
    """Runs the script."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("docs/images/playground.gif"))
    arguments = parser.parse_args()
    with own_server() as (url, _), sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        record(page, url, arguments.output)


if __name__ == "__main__":
    main()
