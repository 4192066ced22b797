"""The routes under /v1."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from sse_starlette import EventSourceResponse
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from engine import Model, PlaygroundError
from engine.core.errors import ContextError
from engine.models.catalogue import find_entry
from engine.models.remote import OWNER
from engine.uses.use import Use
from mercury_ui.api import schema
from mercury_ui.api.orders import Order, chat_orders, text_orders
from mercury_ui.api.replies import Json, Reply
from mercury_ui.api.text import Snapshot, write
from mercury_ui.server.errors import ApiError
from mercury_ui.server.host import Host
from mercury_ui.server.worker import BatchShare, BusyError, Job, Worker

LARGEST_BODY = 4_000_000
_RETRY_SECONDS = 5
_SHUTTING_DOWN = "The server is shutting down."
_log = logging.getLogger(__name__)


def api_routes(host: Host) -> APIRouter:
    """OpenAI's routes, answered by the host's models."""
    router, started = APIRouter(prefix="/v1"), int(time.time())

    def card(use: Use) -> Json:
        use = host.serving(use)
        about = {"id": use.model_name, "object": "model", "created": started}
        return about | {"owned_by": OWNER, "context_length": use.limits.context}

    @router.get("/models")
    async def models() -> Json:
        # Chat clients offer all that is listed, so the others are only served when named.
        return {"object": "list", "data": [card(host.default_use)]}

    @router.get("/models/{name:path}")
    async def one_model(name: str) -> Any:
        return card(use) if (use := host.use_of(name)) else _not_loaded(host, name).response()

    @router.post("/chat/completions")
    async def chat(request: Request) -> Response:
        return await _complete(host, request, schema.ChatRequest, chat_orders)

    @router.post("/completions")
    @router.post("/fim/completions")
    async def text(request: Request) -> Response:
        return await _complete(host, request, schema.TextRequest, text_orders)

    @router.api_route("{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
    async def unknown(request: Request, path: str) -> Response:
        known = path in ("/models", "/chat/completions", "/completions", "/fim/completions")
        message = f"{request.method} /v1{path[:80]} is not a route of this server."
        if path.startswith("/responses"):
            message += " Use /v1/chat/completions. In Vercel's AI SDK, that is openai.chat(MODEL)."
        return ApiError(405 if known else 404, message, code="unknown_url").response()

    return router


async def _complete(
    host: Host,
    request: Request,
    kind: type[schema.Parsed],
    plan: Callable[[Model, schema.Parsed], list[Order]],
) -> Response:
    try:
        parsed = await to_thread.run_sync(schema.parse, kind, await _body(request))
        model = await _model_named(host, parsed.model)
        orders = await to_thread.run_sync(plan, model, parsed)
        for helper in host.helpers(orders[0].run.settings):
            await _model_named(host, host.serving(helper).model_name)
        answering = _Answering(host.worker, model, orders, Reply(parsed, orders))
    except BusyError as error:
        wait = {"Retry-After": str(_RETRY_SECONDS)}
        return ApiError(429, str(error), None, "queue_full", wait).response()
    except ApiError as error:
        return error.response()
    except ContextError as error:
        param = "messages" if kind is schema.ChatRequest else "prompt"
        return ApiError(400, str(error), param, "context_length_exceeded").response()
    except PlaygroundError as error:
        return ApiError(400, str(error), code="invalid_value").response()
    if parsed.stream:
        leaving = BackgroundTask(answering.cancel)
        return EventSourceResponse(
            answering.events(), sep="\n", background=leaving, shutdown_grace_period=1
        )
    return await answering.whole(request)


async def _model_named(host: Host, name: str) -> Model:
    """A name that is not in the catalogue, such as a client's own default, gets the usual model."""
    use = host.use_of(name)
    if use is None and find_entry(name):
        raise _not_loaded(host, name)
    try:
        return await asyncio.wrap_future(host.prepare(use or host.default_use))
    except PlaygroundError as error:
        raise ApiError(503, str(error)) from error


def _not_loaded(host: Host, name: str) -> ApiError:
    usual = host.serving(host.default_use).model_name
    message = f"{name[:80]} is not loaded; {usual} is. Switch on the page."
    return ApiError(404, message, "model", "model_not_found")


async def _body(request: Request) -> bytes:
    too_large = ApiError(413, "The body is over 4 MB. Send less.", code="request_too_large")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:
                raise too_large
    except ClientDisconnect as error:
        raise ApiError(400, "The body was cut short.") from error
    return bytes(body)


class _Answering:
    """Runs a request's orders. The first is queued at once, so a full queue is an HTTP error."""

    def __init__(self, worker: Worker, model: Model, orders: Sequence[Order], reply: Reply) -> None:
        self._worker, self._model, self._orders, self._reply = worker, model, orders, reply
        self._job = self._submit(0)

    def cancel(self) -> None:
        """Frees the model, or the place in the queue."""
        self._job.cancel()

    async def events(self) -> AsyncIterator[str]:
        """A stream's events. After it has begun, an error can only be its last."""
        try:
            async for chunk in self._chunks():
                yield json.dumps(chunk)
            yield "[DONE]"
        except ApiError as error:
            yield json.dumps(error.body)

    async def whole(self, request: Request) -> Response:
        """The reply in one piece, unless the client leaves first."""

        async def cancel_on_leaving() -> None:
            await request.receive()  # the body has been read, so this can only be its leaving
            self.cancel()

        watching = asyncio.create_task(cancel_on_leaving())
        try:
            _ = [chunk async for chunk in self._chunks()]
            return Response(json.dumps(self._reply.whole()), media_type="application/json")
        except ApiError as error:
            return error.response()
        except asyncio.CancelledError:
            return ApiError(503, _SHUTTING_DOWN).response()
        finally:
            watching.cancel()

    def _submit(self, index: int) -> Job[Snapshot]:
        model, order = self._model, self._orders[index]
        share = BatchShare(model, order.run) if model.batch_share(order.run) else None
        return self._worker.submit(partial(write, model, order), admitted=index > 0, share=share)

    async def _chunks(self) -> AsyncIterator[Json]:
        try:
            for index in range(len(self._orders)):
                self._job = self._submit(index) if index else self._job  # anew, to be fair
                async for batch in self._job.batches():
                    for chunk in (c for new in batch for c in self._reply.take(index, new)):
                        yield chunk
                if self._job.cancelled.is_set():
                    raise PlaygroundError(_SHUTTING_DOWN)
        except PlaygroundError as error:
            raise ApiError(503, str(error)) from error
        except Exception as error:
            _log.exception("A request failed")
            raise ApiError(500, "It failed; the server's log says why.") from error
        finally:
            self.cancel()
        for chunk in self._reply.closing_chunks():
            yield chunk
