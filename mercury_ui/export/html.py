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
from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.points import QUALITIES, summarise, usual_measure
from engine.measure.sweep.recommendation import recommend
from mercury_ui.export.fonts import bundled_font
from mercury_ui.views.answer import describe_answer
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import message
from mercury_ui.views.race import describe_race
from mercury_ui.views.sweep import charted_series, describe_filmstrip, describe_sweep
from mercury_ui.views.sweep_charts import steps_by_creativity, trade_off
from mercury_ui.views.tour import describe_tour

_STYLESHEETS = ("palette", "shared", "answer", "code", "results", "tour", "export")
_REPORTED_PROMPTS = 8
_KATEX = ASSETS / "vendor" / "katex"
_IMPORT = re.compile(r'(?<=from ")\.[^"]+')


def export_html(saved: Run | Race) -> bytes:
    """A run or a race that plays."""
    if isinstance(saved, Run):
        run = saved
        card = describe_answer(saved) | {"can_continue": False, "can_repair": False}
        parts = [("player/player.js", replay([saved])), ("page/answer.js", message(**card))]
    else:
        run, card = saved.diffusion, describe_race(saved)
        parts = [
            ("page/headline.js", message(**card["headline"])),
            ("player/race.js", replay([saved.diffusion, saved.baseline])),
            ("page/race-card.js", message(**card)),
        ]
    return _document(
        run.title, f"{_recorded_with(run.model)} · every frame is one real pass", parts
    )


def export_report(sweep: Sweep, measure: str | None = None) -> bytes:
    """A sweep's recommendation, table, charts and examples."""
    points, advice = summarise(sweep.trials), recommend(sweep)
    measure = measure if measure and measure in QUALITIES else usual_measure(points)
    charts = [trade_off(points, measure, advice.cell if advice else None)]
    if len(sweep.plan.creativities) > 1:
        charts.append(steps_by_creativity(points, measure, charted_series(sweep, advice).series))
    status = "Stopped" if sweep.remaining() else "Finished"
    parts = [
        ("page/sweep.js", message(status=status, **describe_sweep(sweep, points, advice, measure))),
        ("page/charts.js", message(charts=[json.loads(chart.to_json()) for chart in charts])),
    ]
    for task in sorted({trial.order.task for trial in sweep.trials})[:_REPORTED_PROMPTS]:
        parts.append(("page/filmstrip.js", message(**describe_filmstrip(sweep, advice, task))))
    about = f"{_recorded_with(sweep.model)} · {len(sweep.plan.tasks):,} prompts"
    return _document("What does a step buy?", about, parts, get_plotlyjs())


def export_tour() -> bytes:
    """The guided tour, with all its recordings."""
    parts = [("page/tour.js", f'{{"tour": {describe_tour()}, "playing": true}}')]
    return _document("", "a tour of diffusion language models", parts)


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
