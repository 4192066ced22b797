"""OpenAI's reply objects, whole and in chunks."""

import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from mercury_ui.api.orders import Order
from mercury_ui.api.schema import ChatRequest, Request
from mercury_ui.api.text import Snapshot

Json = dict[str, Any]


class Reply:
    """Gathers the choices of one request."""

    def __init__(self, request: Request, orders: Sequence[Order]) -> None:
        self._request, self._orders = request, orders
        self._is_chat = isinstance(request, ChatRequest)
        self._latest: dict[int, Snapshot] = {}
        self._header = {
            "id": f"{'chatcmpl' if self._is_chat else 'cmpl'}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": orders[0].run.model.name,
        }

    def take(self, index: int, snapshot: Snapshot) -> list[Json]:
        """Notes a choice's newest state, and returns the chunks that tell a stream of it."""
        before = self._latest.get(index)
        self._latest[index] = snapshot
        return list(self._chunks(index, before, snapshot)) if self._request.stream else []

    def closing_chunks(self) -> list[Json]:
        """The usage, if the stream asked for it."""
        wanted = self._request.stream_options.include_usage
        return [self._object([]) | {"usage": self._usage()}] if wanted else []

    def whole(self) -> Json:
        """The reply to a request that is not streamed."""
        choices = []
        for index, last in sorted(self._latest.items()):
            text = None if last.refusal else last.text
            message: Json = {"role": "assistant", "content": text, "refusal": last.refusal}
            if last.finish_reason == "tool_calls":
                message |= {"content": None, "tool_calls": [self._call(index, last)]}
            content = {"message": message} if self._is_chat else {"text": last.text}
            choices.append(_choice(index, content | last.extras, last.finish_reason))
        return self._object(choices) | {"usage": self._usage()}

    def _chunks(self, index: int, before: Snapshot | None, now: Snapshot) -> Iterator[Json]:
        role = {} if before else {"role": "assistant"}
        if now.refusal:
            yield self._chunk(index, role | {"refusal": now.refusal})
        elif now.finish_reason == "tool_calls":
            yield self._chunk(index, role | {"tool_calls": [self._call(index, now) | {"index": 0}]})
        elif self._request.diffusing:
            meta = {"diffusion_content": True, "diffusion_progress": now.progress}
            yield self._chunk(index, role | {"content": now.canvas}) | {"diffusion_meta": meta}
        elif (added := now.text[len(before.text) if before else 0 :]) or not before:
            yield self._chunk(index, role | {"content": added})
        if now.finish_reason:
            last = self._chunk(index, {}, now.finish_reason)
            last["choices"][0] |= now.extras
            yield last

    def _call(self, index: int, snapshot: Snapshot) -> Json:
        function = {"name": self._orders[index].tool, "arguments": snapshot.text}
        return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}

    def _chunk(self, index: int, delta: Json, finish_reason: str | None = None) -> Json:
        content = {"delta": delta} if self._is_chat else {"text": delta.get("content", "")}
        return self._object([_choice(index, content, finish_reason)])

    def _object(self, choices: list[Json]) -> Json:
        kind = "chat.completion.chunk" if self._request.stream else "chat.completion"
        return self._header | {
            "object": kind if self._is_chat else "text_completion",
            "choices": choices,
        }

    def _usage(self) -> Json:
        prompt = sum(order.prompt_tokens for order in self._orders)
        answer = sum(snapshot.tokens for snapshot in self._latest.values())
        return {
            "prompt_tokens": prompt,
            "completion_tokens": answer,
            "total_tokens": prompt + answer,
            "forward_passes": sum(order.run.forward_passes for order in self._orders),
            "unverified_tokens": sum(last.unverified_tokens for last in self._latest.values()),
        }


def _choice(index: int, content: Json, finish_reason: str | None) -> Json:
    return {"index": index, **content, "logprobs": None, "finish_reason": finish_reason}
