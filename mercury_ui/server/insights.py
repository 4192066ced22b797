"""The routes by which a player asks the model about the run on its screen."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import asdict
from threading import Event

from anyio import to_thread
from fastapi import APIRouter
from fastapi.responses import JSONResponse

from engine import Model, PlaygroundError, Run
from engine.decoding.scheduler import Work
from engine.measure.insights import measure_clashes, measure_dependence
from engine.uses import use_of
from mercury_ui.server import library
from mercury_ui.server.host import Host
from mercury_ui.views.feed import shown_run


def insight_routes(host: Host) -> APIRouter:
    """Each answers with all the run's insights, and adds them to its saved file."""
    router = APIRouter(prefix="/insights/{run_id}")

    async def ask(run_id: str, measure: Callable[[Model, Run], Iterator[None]]) -> JSONResponse:
        try:
            run = shown_run(run_id)
            model = await asyncio.wrap_future(host.prepare(use_of(run.model)))

            def work(cancel: Event) -> Work[None]:
                yield from measure(model, run)

            async with aclosing(host.worker.submit(work, takes_turns=True).batches()) as batches:
                _ = [batch async for batch in batches]
        except PlaygroundError as error:
            return JSONResponse({"problem": str(error)})
        with suppress(PlaygroundError):  # the answer card has said that it cannot be saved
            await to_thread.run_sync(library.keep, run, True)
        return JSONResponse(asdict(run.insights))

    @router.post("/clashes")
    async def clashes(run_id: str) -> JSONResponse:
        return await ask(run_id, measure_clashes)

    @router.post("/dependence")
    async def dependence(run_id: str, step: int, position: int) -> JSONResponse:
        def measure(model: Model, run: Run) -> Iterator[None]:
            measure_dependence(model, run, step, position)
            yield

        return await ask(run_id, measure)

    return router
