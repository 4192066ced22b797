"""The web application: the page, its files, the API and a health check."""

import mimetypes

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from plotly.offline import get_plotlyjs
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from engine import PlaygroundError
from engine.core.errors import notices
from engine.core.files import ASSETS
from engine.measure.sweep.plan import Sweep
from mercury_ui.api.routes import api_routes
from mercury_ui.export.formats import export
from mercury_ui.page.layout import build_page
from mercury_ui.page.theme import ASSET_ROUTE, HEAD, THEME
from mercury_ui.server import library
from mercury_ui.server.access import Access, Guard
from mercury_ui.server.host import Host
from mercury_ui.server.insights import insight_routes
from mercury_ui.server.notices import NOTICES
from mercury_ui.server.tours import tour_routes
from mercury_ui.uses.assets import LAYOUTS_SCRIPT, STYLES, layouts_script, styles
from mercury_ui.views.stage import charts_json, charts_of

# The browser fetches nothing from another host, whatever a model writes. Gradio needs eval.
_CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'self'"
)


class _ContentPolicy:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _CONTENT_POLICY
                headers["X-DNS-Prefetch-Control"] = "off"
                if scope["path"].startswith(ASSET_ROUTE):  # so an upgrade's scripts are used
                    headers["Cache-Control"] = "no-cache"
            await send(message)

        await self.app(scope, receive, send_with_policy)


def create_app(host: Host, access: Access | None = None, mode: str | None = None) -> FastAPI:
    """Builds the web application.

    `mode` is the one that the page opens in. With none, it opens on the tour.
    """
    notices.addHandler(NOTICES)
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as text/plain
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.add_middleware(_ContentPolicy)
    app.add_middleware(Guard, access=access or Access())
    app.include_router(api_routes(host))
    app.include_router(insight_routes(host))
    app.include_router(tour_routes())

    @app.get("/plotly.js")
    def plotly() -> Response:
        headers = {"Cache-Control": "max-age=86400"}
        return Response(get_plotlyjs(), headers=headers, media_type="text/javascript")

    @app.get(f"{ASSET_ROUTE}/{LAYOUTS_SCRIPT}")
    def layouts() -> Response:
        return Response(layouts_script(), media_type="text/javascript")

    @app.get(f"{ASSET_ROUTE}/{STYLES}")
    def stylesheet() -> Response:
        return Response(styles(), media_type="text/css")

    @app.get("/charts/{saved_id}")
    def charts(saved_id: str) -> Response:
        try:
            saved = library.fetch(saved_id)
        except PlaygroundError as error:
            return PlainTextResponse(str(error), 404)
        drawn = [] if isinstance(saved, Sweep) else charts_of(saved)
        return Response(charts_json(drawn), media_type="application/json")

    @app.get("/health")
    async def health() -> Response:
        is_ready = host.default_use in host.models or host.usual_endpoint
        name = host.serving(host.default_use).model_name
        state = {"status": "ok" if is_ready else "loading", "model": name}
        return JSONResponse(state | {"requests": host.worker.load}, 200 if is_ready else 503)

    @app.get(f"{library.ROUTE}/{{saved_id}}.{{ending}}")
    def download(
        saved_id: str, ending: str, measure: str | None = None, by_steps: bool | None = None
    ) -> Response:
        try:
            data = export(library.fetch(saved_id), f".{ending}", measure, by_steps)
        except PlaygroundError as error:
            return PlainTextResponse(str(error), 404)
        headers = {"Content-Disposition": f'attachment; filename="mercury-{saved_id[:8]}.{ending}"'}
        return Response(data, headers=headers, media_type="application/octet-stream")

    app.mount(ASSET_ROUTE, StaticFiles(directory=ASSETS))
    return gr.mount_gradio_app(
        app,
        build_page(host, mode),
        "/",
        theme=THEME,
        head=HEAD,
        favicon_path=str(ASSETS / "page" / "icon.svg"),
        ssr_mode=False,
        run_history=False,
        footer_links=[],
        max_file_size="200mb" if host.restricted else None,  # all that can be saved must open
    )
