"""Fonts for exports: the page's own, and the system's for scripts that those lack."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from PIL import ImageFont

_FALLBACKS = (
    *("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "NotoSansCJKsc-Regular.otf"),  # Linux
    *("Arial Unicode.ttf", "Hiragino Sans GB.ttc"),  # macOS
    *("seguisym.ttf", "msyh.ttc", "seguiemj.ttf"),  # Windows
)


def bundled_font(family: str, style: str) -> Path:
    """IBM Plex ships inside Gradio."""
    name = f"gradio/templates/frontend/static/fonts/IBMPlex{family}/IBMPlex{family}-{style}.woff2"
    return Path(str(distribution("gradio").locate_file(name)))


@cache
def _loaded(name: str, size: int) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return None


@cache
def font_for(character: str, size: int, bold: bool = False) -> ImageFont.FreeTypeFont | None:
    """The first font that draws more than its missing-glyph box."""
    for name in (str(bundled_font("Mono", "Bold" if bold else "Regular")), *_FALLBACKS):
        font = _loaded(name, size)
        if font and bytes(font.getmask(character)) != bytes(font.getmask("\uffff")):
            return font
    return None
