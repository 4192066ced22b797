"""One HTML file with the page's own player inside it. It asks nothing of any server."""

import base64
import json
import posixpath
import re
from html import escape

from plotly.offline import get_plotlyjs

from engine import Run
from engine.core.files import ASSETS
from engine.core.identity import ModelIdentity
from engine.measure.race.result import Race
from engine.measure.side_by_side import SideBySide
from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.recommendation import recommend
from engine.measure.tour import Tour
from mercury_ui.export.fonts import bundled_font
from mercury_ui.uses.assets import LAYOUTS_SCRIPT, layouts_script, use_stylesheets
from mercury_ui.views.answer import describe_answer
from mercury_ui.views.charts.sweeps import sweep_charts
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import chart_message, message
from mercury_ui.views.race import describe_race
from mercury_ui.views.run import view_of
from mercury_ui.views.side_by_side import describe_side_by_side
from mercury_ui.views.sweep import describe_filmstrip, describe_sweep
from mercury_ui.views.tour import describe_tour

_STYLESHEETS = ("palette", "shared", "answer", "code", "results", "tour", "export")
_REPORTED_PROMPTS = 8
_KATEX = ASSETS / "vendor" / "katex"
_IMPORT = re.compile(r'(?<=from ")\.[^"]+')


def export_html(saved: Run | Race | SideBySide) -> bytes:
    """A run, a race or several runs that play."""
    if isinstance(saved, SideBySide):
        run = saved.careful
        parts = [("player/side-by-side.js", message(**describe_side_by_side(saved)))]
    elif isinstance(saved, Run):
        run = saved
        card = describe_answer(saved)
        parts = [("player/player.js", replay([saved])), ("page/answer.js", message(**card))]
    else:
        run, card = saved.diffusion, describe_race(saved)
        parts = [
            ("page/headline.js", message(**card["headline"])),
            ("player/race.js", replay(saved.lanes)),
            ("page/race-card.js", message(**card)),
        ]
    return _document(
        view_of(run).title, f"{_recorded_with(run.model)} · every frame is one real pass", parts
    )


def export_report(sweep: Sweep, measure: str | None = None, by_steps: bool | None = None) -> bytes:
    """A sweep's recommendation, texts, table and charts."""
    status = "Stopped" if sweep.remaining() else "Finished"
    parts = [
        ("page/sweep.js", message(status=status, **describe_sweep(sweep, measure, by_steps))),
        ("page/charts.js", chart_message(*sweep_charts(sweep, measure, by_steps))),
    ]
    for task in sorted({trial.order.task for trial in sweep.trials})[1:_REPORTED_PROMPTS]:
        filmstrip = describe_filmstrip(sweep, recommend(sweep), task)
        parts.append(("page/filmstrip.js", message(**filmstrip)))
    about = f"{_recorded_with(sweep.model)} · {len(sweep.plan.tasks):,} prompts"
    return _document("What does a step buy?", about, parts, get_plotlyjs())


def export_tour(tour: Tour) -> bytes:
    """A tour that plays, and that prints as a brief."""
    parts = [("page/tour.js", message(tour=describe_tour(tour), playing=True))]
    library = get_plotlyjs() if any(scene.sweep for scene in tour.scenes) else ""
    return _document("", tour.title, parts, library)


def _recorded_with(model: ModelIdentity) -> str:
    return f"recorded with {model.base_model} on {model.device}, {model.precision}"


def _document(title: str, about: str, parts: list[tuple[str, str]], library: str = "") -> bytes:
    """`parts`: each script of the page to mount, with its message."""
    modules: dict[str, str] = {}
    for name, _ in parts:
        _collect(name, modules)
    has_maths = any("data-tex" in text for _, text in parts)
    katex = (_KATEX / "katex.min.js").read_text(encoding="utf-8") if has_maths else ""
    fields = {
        "title": escape(title),
        "about": escape(about),
        "styles": _styles() + (_katex_styles() if has_maths else ""),
        "libraries": f"{katex};{library}",
        "imports": json.dumps({"imports": modules}),
        "mounts": "".join(f'await show("{name}", {text});\n' for name, text in parts),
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
        text = layouts_script() if name == LAYOUTS_SCRIPT else (ASSETS / name).read_text("utf-8")
        source = _IMPORT.sub(resolve, text)
        modules[name] = _data_url("text/javascript", source.encode())


def _styles() -> str:
    paths = [ASSETS / "page" / f"{name}.css" for name in _STYLESHEETS]
    paths += sorted((ASSETS / "player").glob("*.css"))
    paths += [ASSETS / f"{name}.css" for name in use_stylesheets()]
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
