"""One HTML file with the page's own player inside it. It asks nothing of any server."""

import base64
import json
import posixpath
import re

from plotly.offline import get_plotlyjs

from engine import Run
from engine.core.files import ASSETS
from engine.core.identity import ModelIdentity
from engine.core.words import counted
from engine.measure.race.result import Race
from engine.measure.sweep.plan import Sweep
from engine.measure.tour import Tour
from mercury_ui.export.fonts import bundled_font
from mercury_ui.uses.assets import LAYOUTS_SCRIPT, layouts_script, styles
from mercury_ui.views.messages import Update, message, render
from mercury_ui.views.run import view_of
from mercury_ui.views.stage import Played, replayed, result_of, sweep_charts_html, sweep_html
from mercury_ui.views.sweep import describe_filmstrips
from mercury_ui.views.tour import describe_tour

_KATEX = ASSETS / "vendor" / "katex"
_IMPORT = re.compile(r'(?<=from ")\.[^"]+')


def export_html(played: Played) -> bytes:
    """A run, a race or several runs that play."""
    if isinstance(played, Run):
        run = played
    else:
        run = played.diffusion if isinstance(played, Race) else played.careful
    about = f"{_recorded_with(run.model)} · every frame is one real pass"
    return _document(
        "page/stage.js", replayed(played) | result_of(played), view_of(run).title, about
    )


def export_report(sweep: Sweep, measure: str | None = None, by_steps: bool | None = None) -> bytes:
    """A sweep's recommendation, table and charts, and the answers to every prompt."""
    status = "Stopped" if sweep.remaining() else "Finished"
    strips = describe_filmstrips(sweep)[1:]
    update = {
        "sweep": sweep_html(sweep, status, measure, by_steps, is_report=True),
        "charts": sweep_charts_html(sweep, measure, by_steps),
        "answers": "".join(render("filmstrip", filmstrip=s, is_report=True) for s in strips),
    }
    about = f"{_recorded_with(sweep.model)} · {counted(len(sweep.plan.tasks), 'prompt')}"
    return _document("page/stage.js", update, "What does a step buy?", about, get_plotlyjs())


def export_tour(tour: Tour) -> bytes:
    """A tour that plays, and that prints as a brief."""
    library = get_plotlyjs() if any(scene.sweep for scene in tour.scenes) else ""
    return _document("page/tour.js", describe_tour(tour), "", tour.title, library)


def _recorded_with(model: ModelIdentity) -> str:
    return f"recorded with {model.base_model} on {model.device}, {model.precision}"


def _document(script: str, update: Update, title: str, about: str, library: str = "") -> bytes:
    """A page on which `script` shows the update, through its `showExported`."""
    modules: dict[str, str] = {}
    _collect(script, modules)
    text = message(update=update)
    has_maths = "data-tex" in text
    katex = (_KATEX / "katex.min.js").read_text(encoding="utf-8") if has_maths else ""
    return render(
        "export",
        title=title,
        about=about,
        styles=_fonts() + styles() + (_katex_styles() if has_maths else ""),
        libraries=f"{katex};{library}",
        imports=json.dumps({"imports": modules}),
        script=script,
        message=text,
    ).encode()


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _collect(name: str, modules: dict[str, str]) -> None:
    """Adds a module and all it imports, as data URLs under their paths in assets/."""

    def resolve(match: re.Match[str]) -> str:
        imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[0]))
        _collect(imported, modules)
        return imported

    if name not in modules:
        text = layouts_script() if name == LAYOUTS_SCRIPT else (ASSETS / name).read_text("utf-8")
        source = _IMPORT.sub(resolve, text)
        modules[name] = _data_url("text/javascript", source.encode())


def _fonts() -> str:
    faces = [
        f'@font-face {{ font-family: "IBM Plex {family}"; font-weight: {weight}; '
        f"src: url({_data_url('font/woff2', bundled_font(family, style).read_bytes())}); }}"
        for family in ("Sans", "Mono")
        for style, weight in (("Regular", 400), ("Bold", 700))
    ]
    return "\n".join(faces)


def _katex_styles() -> str:
    def embedded(match: re.Match[str]) -> str:
        return f"src:url({_data_url('font/woff2', (_KATEX / match[1]).read_bytes())})"

    text = (_KATEX / "katex.min.css").read_text(encoding="utf-8")
    return re.sub(r"src:url\((fonts/[\w-]+\.woff2)\)[^;}]*", embedded, text)
