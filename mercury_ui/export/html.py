"""One HTML file with the page's own player inside it. It asks nothing of any server."""

import base64
import json
import posixpath
import re
from html import escape

from engine import Run
from engine.core.files import ASSETS
from engine.measure.race.result import Race
from mercury_ui.export.fonts import bundled_font
from mercury_ui.views.answer import describe_answer
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import message
from mercury_ui.views.race import describe_race

_STYLESHEETS = ("palette", "shared", "answer", "code", "results", "export")
_KATEX = ASSETS / "vendor" / "katex"
_IMPORT = re.compile(r'(?<=from ")\.[^"]+')


def export_html(saved: Run | Race) -> bytes:
    if isinstance(saved, Run):
        run = saved
        card = describe_answer(saved) | {"can_continue": False, "can_repair": False}
        parts = {"player/player.js": replay([saved]), "page/answer.js": message(**card)}
    else:
        run = saved.diffusion
        parts = {
            "player/race.js": replay([saved.diffusion, saved.baseline]),
            "page/race-card.js": message(**describe_race(saved)),
        }
    modules: dict[str, str] = {}
    for name in parts:
        _collect(name, modules)
    mounts = "".join(f'await show("{name}", {text});\n' for name, text in parts.items())
    has_maths = any("data-tex" in text for text in parts.values())
    fields = {
        "prompt": escape(run.messages[-1].content),
        "model": escape(f"{run.model.base_model} on {run.model.device}, {run.model.precision}"),
        "styles": _styles() + (_katex_styles() if has_maths else ""),
        "katex": (_KATEX / "katex.min.js").read_text(encoding="utf-8") if has_maths else "",
        "imports": json.dumps({"imports": modules}),
        "mounts": mounts,
    }
    template = (ASSETS / "page" / "export.html").read_text(encoding="utf-8")
    return re.sub(r"@@(\w+)@@", lambda match: fields[match[1]], template).encode()


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _collect(name: str, modules: dict[str, str]) -> None:
    """Adds a module and all it imports, as data URLs under their paths in assets/."""

    def resolve(match: re.Match[str]) -> str:
        imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[0]))
        _collect(imported, modules)
        return imported

    if name not in modules:
        source = _IMPORT.sub(resolve, (ASSETS / name).read_text(encoding="utf-8"))
        modules[name] = _data_url("text/javascript", source.encode())


def _styles() -> str:
    paths = [ASSETS / "page" / f"{name}.css" for name in _STYLESHEETS]
    paths += sorted((ASSETS / "player").glob("*.css"))
    faces = [
        f'@font-face {{ font-family: "IBM Plex {family}"; font-weight: {weight}; '
        f"src: url({_data_url('font/woff2', bundled_font(family, style).read_bytes())}); }}"
        for family in ("Sans", "Mono")
        for style, weight in (("Regular", 400), ("Bold", 700))
    ]
    return "\n".join([*faces, *(path.read_text(encoding="utf-8") for path in paths)])


def _katex_styles() -> str:
    def embedded(match: re.Match[str]) -> str:
        return f"src:url({_data_url('font/woff2', (_KATEX / match[1]).read_bytes())})"

    styles = (_KATEX / "katex.min.css").read_text(encoding="utf-8")
    return re.sub(r"src:url\((fonts/[\w-]+\.woff2)\)[^;}]*", embedded, styles)
