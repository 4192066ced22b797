"""The routes under /v1."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from engine import Model, PlaygroundError
from engine.core.errors import ContextError
from engine.models.catalogue import find_entry
from engine.models.remote import OWNER
from engine.models.traits import Use
from mercury_ui.api import schema
from mercury_ui.api.orders import Order, chat_orders, text_orders
from mercury_ui.api.replies import Json, Reply
from mercury_ui.api.text import write
from mercury_ui.server.errors import ApiError
from mercury_ui.server.host import Host
from mercury_ui.server.worker import BatchShare, BusyError, Worker

LARGEST_BODY = 4_000_000
_RETRY_SECONDS = 5
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
_log = logging.getLogger(__name__)


def api_routes(host: Host) -> APIRouter:
    """OpenAI's routes, answered by the host's models."""
    router, started = APIRouter(prefix="/v1"), int(time.time())

    def card(use: Use) -> Json:
        traits = host.traits(use)
        about = {"id": traits.name, "object": "model", "created": started}
        return about | {"owned_by": OWNER, "context_length": traits.context}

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
    except ApiError as error:
        return error.response()
    except ContextError as error:
        param = "messages" if kind is schema.ChatRequest else "prompt"
        return ApiError(400, str(error), param, "context_length_exceeded").response()
    except PlaygroundError as error:
        return ApiError(400, str(error), code="invalid_value").response()
    return _Completion(host.worker, model, orders, Reply(parsed, orders), parsed.stream)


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
    usual = host.traits(host.default_use).name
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


class _Completion(Response):
    """Runs the orders while it watches for the client to leave, streamed or not."""

    def __init__(
        self, worker: Worker, model: Model, orders: Sequence[Order], reply: Reply, stream: bool
    ) -> None:
        super().__init__()
        self._worker, self._model, self._orders = worker, model, orders
        self._reply, self._stream = reply, stream
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        tasks = [asyncio.create_task(job) for job in (self._answer(scope, send), client_leaves())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:  # the server is shutting down
            await self._fail(ApiError(503, "The server is shutting down."), scope, send)
        finally:
            for task in tasks:
                task.cancel()

    async def _answer(self, scope: Scope, send: Send) -> None:
        try:
            for index, order in enumerate(self._orders):  # each choice queues anew, to be fair
                await self._run(index, order, send)
        except BusyError as error:
            wait = {"Retry-After": str(_RETRY_SECONDS)}
            await self._fail(ApiError(429, str(error), None, "queue_full", wait), scope, send)
        except PlaygroundError as error:
            await self._fail(ApiError(503, str(error)), scope, send)
        except Exception:
            _log.exception("A request failed")
            await self._fail(ApiError(500, "It failed; the server's log says why."), scope, send)
        else:
            if self._stream:
                await self._send_events([*self._reply.closing_chunks(), "[DONE]"], send, last=True)
            else:
                whole = Response(json.dumps(self._reply.whole()), media_type="application/json")
                await whole(scope, _never, send)

    async def _run(self, index: int, order: Order, send: Send) -> None:
        share = BatchShare(self._model, order.run) if self._model.batch_share(order.run) else None
        work = partial(write, self._model, order)
        job = self._worker.submit(work, admitted=index > 0, share=share)
        try:
            if self._stream and not self._has_begun:
                self._has_begun = True
                start = {"type": "http.response.start", "status": 200}
                await send(start | {"headers": list(_STREAM_HEADERS)})
            async for batch in job.batches():
                chunks = [
                    c for snapshot in filter(None, batch) for c in self._reply.take(index, snapshot)
                ]
                if chunks:
                    await self._send_events(chunks, send)
            if job.cancelled.is_set():
                raise PlaygroundError("The server is shutting down.")
        finally:
            job.cancel()

    async def _fail(self, error: ApiError, scope: Scope, send: Send) -> None:
        if self._has_begun:
            await self._send_events([error.body], send, last=True)
        else:
            await error.response()(scope, _never, send)

    @staticmethod
    async def _send_events(events: Sequence[Json | str], send: Send, last: bool = False) -> None:
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        body = "".join(f"data: {line}\n\n" for line in lines).encode()
        await send({"type": "http.response.body", "body": body, "more_body": not last})


async def _never() -> Any:
    """A plain response takes a way to receive, and does not use it."""
    await asyncio.Event().wait()
