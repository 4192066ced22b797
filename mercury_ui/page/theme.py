"""The page's styles and scripts, and a Gradio theme in the colours of its palette."""

import gradio as gr

from engine.core.files import ASSETS
from mercury_ui.uses.assets import STYLES

ASSET_ROUTE = "/mercury-assets"

# Named here, they are fetched together, and not each one after the script that imports it.
_SCRIPTS = sorted(
    p for folder in ("page", "player", "uses") for p in (ASSETS / folder).rglob("*.js")
)
HEAD = "".join(
    f'<link rel="modulepreload" href="{ASSET_ROUTE}/{path.relative_to(ASSETS).as_posix()}">'
    for path in _SCRIPTS
) + (
    f'<link rel="stylesheet" href="{ASSET_ROUTE}/vendor/katex/katex.min.css">'
    f'<link rel="stylesheet" href="{ASSET_ROUTE}/{STYLES}">'
    f'<script type="module" src="{ASSET_ROUTE}/page/playground.js"></script>'
)


def import_script(module: str) -> str:
    """JavaScript that imports one of our scripts.

    It names the origin, or Chromium may reuse that of another copy of the app, on another port.
    """
    return f'import(location.origin + "{ASSET_ROUTE}/{module}.js")'


_COLOURS = {
    "body_background_fill": "var(--mp-page)",
    "body_text_color": "var(--mp-ink)",
    "body_text_color_subdued": "var(--mp-muted)",
    "background_fill_primary": "var(--mp-card)",
    "background_fill_secondary": "var(--mp-well)",
    "border_color_primary": "var(--mp-line)",
}

# Both fonts ship inside Gradio.
THEME = gr.themes.Base(
    primary_hue="violet",
    neutral_hue="slate",
    radius_size="lg",
    font=[gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"],
    font_mono=[gr.themes.LocalFont("IBM Plex Mono", weights=(400, 700)), "monospace"],
).set(**_COLOURS, **{f"{name}_dark": colour for name, colour in _COLOURS.items()})
