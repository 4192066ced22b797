"""Points Gradio's own colours at the palette in assets/page/palette.css."""

import gradio as gr

from mercury_ui.uses.assets import use_stylesheets

ASSET_ROUTE = "/mercury-assets"

_STYLESHEETS = (
    "page/palette",
    "page/shared",
    "page/page",
    "page/results",
    "page/answer",
    "page/code",
    "page/chat",
    "page/workbench",
    "page/modes",
    "page/tour",
    "player/player",
    "player/canvas",
    "player/tiles",
    *use_stylesheets(),
    "player/candidates",
    "player/race",
    "player/side-by-side",
    "player/present",
    "vendor/katex/katex.min",
)
HEAD = "".join(f'<link rel="stylesheet" href="{ASSET_ROUTE}/{name}.css">' for name in _STYLESHEETS)
HEAD += f'<script type="module" src="{ASSET_ROUTE}/page/theme.js"></script>'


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
    "block_background_fill": "transparent",
    "block_info_text_color": "var(--mp-muted)",
    "block_title_text_color": "var(--mp-ink)",
    "border_color_primary": "var(--mp-line)",
    "input_background_fill": "var(--mp-well)",
    "input_background_fill_focus": "var(--mp-well)",
    "input_border_color": "var(--mp-line)",
    "input_border_color_focus": "var(--mp-accent)",
    "input_placeholder_color": "var(--mp-muted)",
    "slider_color": "var(--mp-accent)",
    "button_primary_background_fill": "var(--mp-button)",
    "button_primary_background_fill_hover": "var(--mp-button-hover)",
    "button_primary_text_color": "#fff",
    "button_secondary_background_fill": "var(--mp-well)",
    "button_secondary_background_fill_hover": "var(--mp-line)",
    "button_secondary_text_color": "var(--mp-ink)",
}

# Both fonts ship inside Gradio.
THEME = gr.themes.Base(
    primary_hue="violet",
    neutral_hue="slate",
    radius_size="lg",
    font=[gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"],
    font_mono=[gr.themes.LocalFont("IBM Plex Mono", weights=(400, 700)), "monospace"],
).set(
    block_border_width="0px",
    block_padding="0px",
    block_title_text_weight="600",
    form_gap_width="0px",
    input_border_width="1px",
    **_COLOURS,
    **{f"{name}_dark": colour for name, colour in _COLOURS.items()},
)
