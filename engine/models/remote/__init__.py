"""A model on another OpenAI-compatible server. Its frames are what the server sends."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from typing_extensions import override

from engine.core.errors import PlaygroundError, first_line, notices
from engine.core.frames import Frame
from engine.core.identity import ModelIdentity
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import BESIDE_PROMPT, ENDPOINT_TIMEOUT, SETTINGS, Settings
from engine.decoding.predictor import PromptCache
from engine.decoding.relay import relay
from engine.decoding.scheduler import Network, Work
from engine.models.model import Responder
from engine.models.remote.request import Body, full_body, lost_sampling, negotiate
from engine.models.remote.stream import StreamReader
from engine.uses.chat import CHAT, RemoteRun

OWNER = "mercury-playground"  # in a model list, it marks another copy of this app
_TRANSPORT_HEADERS = {"host", "content-length"}
_OUR_HEADERS = {"content-type": "application/json", "accept": "*/*", "user-agent": OWNER}
_INCEPTION = "inceptionlabs.ai"
_WHOLE_ENDINGS = ("stop", "length", "eos", "eos_token", "end_turn", "stop_sequence")


@dataclass(frozen=True)
class Endpoint:
    """Another server, under the name that the user gave it."""

    name: str
    url: str
    model: str | None = None  # None is the first that the server lists
    timeout: float = ENDPOINT_TIMEOUT  # seconds of silence
    key: str | None = field(default=None, repr=False)  # None is whatever `key_variable` holds

    @property
    def key_variable(self) -> str:
        """The environment variable that holds its key."""
        return f"MERCURY_KEY_{self.name.upper().replace('-', '_')}"


def parse_endpoint(text: str, timeout: float = ENDPOINT_TIMEOUT) -> Endpoint:
    """NAME=URL or NAME=URL,MODEL. The text is never quoted back, in case it holds a key."""
    found = re.fullmatch(r"([A-Za-z][\w-]*)=(https?://[^,\s]+)(?:,(.+))?", text, re.ASCII)
    if not found:
        raise PlaygroundError(
            "An --endpoint is NAME=URL or NAME=URL,MODEL, such as big=http://127.0.0.1:8000/v1."
        )
    if not 0 < timeout < 1e6:
        raise PlaygroundError("--endpoint-timeout must be a number of seconds above 0.")
    endpoint = Endpoint(found[1], found[2], found[3], timeout)
    try:
        address = urlsplit(endpoint.url)
        usable = address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise PlaygroundError(f"The URL of endpoint {endpoint.name} has a bad host or port.")
    if "@" in address.netloc or address.query:
        raise PlaygroundError(
            f"The URL of endpoint {endpoint.name} must hold no login or query. Put its key in "
            f"{endpoint.key_variable}."
        )
    return endpoint


def _is_direct(host: str) -> bool:
    """Whether a proxy must not see the key. httpx takes the system's, but not its bypass list."""
    name = urlsplit(f"//{host}").hostname or ""
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", name) or proxy_bypass(name))


class RemoteModel(Responder):
    """A model that answers by asking another server."""

    def __init__(self, endpoint: Endpoint) -> None:
        import openai  # takes a second, and most runs never need it

        self._endpoint, self.use = endpoint, CHAT.served_by(endpoint.name)
        key = os.environ.get(endpoint.key_variable, "") if endpoint.key is None else endpoint.key
        self._key = key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PlaygroundError(f"The key of {endpoint.name} holds characters that no key has.")
        host = urlsplit(endpoint.url).netloc
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",
            timeout=endpoint.timeout,
            max_retries=0,  # a retry would be timed as if the server were slow
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [self._send_only_our_headers]},
                mounts={f"all://{host}": None} if _is_direct(host) else {},
            ),
        )
        # Inception may replace a temperature that it does not take, with no word of it.
        self._concessions = frozenset(["temperature"] if host.endswith(_INCEPTION) else [])
        listed = []
        try:
            listed = self._client.models.list().data
        except Exception as error:
            if not (endpoint.model and isinstance(error, openai.NotFoundError)):
                raise self._explain(error) from None
        if not (endpoint.model or listed):
            raise PlaygroundError(f"{endpoint.name} lists no model. Name one: NAME=URL,MODEL.")
        self._model = endpoint.model or str(listed[0].id)
        owners = {getattr(card, "owned_by", None) for card in listed or ()}
        self._is_playground = OWNER in owners
        self._is_ollama = "library" in owners or host.endswith(":11434")
        self.identity = ModelIdentity(
            name=endpoint.name,
            family="remote",
            base_model=self._without_key(self._model),
            base_fingerprint="",
            adapter_fingerprint=None,
            device="Remote",
            precision=endpoint.name,
            canvas=RemoteRun.canvas_kind,
        )

    @property
    def about(self) -> str:
        """A sentence on which model this is, and which settings reach it."""
        steps = "Steps" if self._is_playground else "Reasoning effort, but not Steps,"
        return (
            f"{self.identity.base_model}, on the endpoint {self._endpoint.name}. It is sent "
            f"{steps} and Creativity, and its time includes the network."
        )

    def _send_only_our_headers(self, request: Any) -> None:
        """The client adds keys and headers from OPENAI_* variables, which are not this server's."""
        for name in {name.lower() for name in request.headers} - _TRANSPORT_HEADERS:
            del request.headers[name]
        request.headers.update(_OUR_HEADERS | {"authorization": f"Bearer {self._key or 'none'}"})

    @override
    def blank_run(
        self,
        messages: list[Message],
        settings: Settings,
        baseline: bool,
        prefix_ids: Sequence[int],
        raw: bool,
    ) -> Run:
        """A run with no frames yet. The server does the tokenising, so it has no ids."""
        for name in (name for name in BESIDE_PROMPT if getattr(settings, name) and not baseline):
            raise PlaygroundError(
                f"A server takes no {SETTINGS[name].label.lower()}. Race it as the baseline."
            )
        return RemoteRun(
            messages=messages,
            settings=settings,
            model=self.identity,
            baseline=baseline,
            prompt_ids=[],
        )

    @override
    def rehearsal(self, run: Run) -> Run | None:
        """Ollama loads its model at the first request, and again after five idle minutes.

        It is woken with another prompt, as it would cache this one. Other servers may charge.
        """
        greeting, brief = [Message("user", "Hi")], replace(run.settings, max_tokens=1)
        return self.blank_run(greeting, brief, True, (), False) if self._is_ollama else None

    @override
    def frames(self, run: Run, cancel: Event, cache: PromptCache | None = None) -> Work[Frame]:
        assert isinstance(run, RemoteRun)
        yield Network.WAITING
        yield from self._chunk_frames(run, cancel)
        yield Network.DONE

    def _chunk_frames(self, run: RemoteRun, cancel: Event) -> Iterator[Frame]:
        """The finish reason and the token count are the server's."""
        reader = StreamReader(run, self._without_key)
        events = relay(partial(self._request, run), cancel, wait_for_exit=False)
        try:
            with closing(events):
                for event, seconds in events:
                    if not (frame := reader.read(event)):
                        continue
                    if reader.has_overrun:
                        run.finish_reason = "length"
                        return
                    yield replace(frame, seconds=seconds)
        except Exception as error:
            raise self._explain(error, bool(run.frames)) from None  # the cause may quote the key
        if cancel.is_set() and not reader.reason:
            return
        has_no_answer = reader.reasoned and not run.text.strip() and reader.reason in _WHOLE_ENDINGS
        if has_no_answer and run.settings.max_tokens > 1:  # a rehearsal wants none
            raise PlaygroundError(
                f"The model on {self._endpoint.name} spent all of the answer length on reasoning, "
                "and wrote no answer. Raise the answer length (max tokens)."
            )
        if reader.reason not in _WHOLE_ENDINGS:
            raise self._cut_short()
        run.finish_reason = "length" if reader.is_cut_off else "stop"

    def _request(self, run: Run, emit: Callable[[tuple[Any, float]], None]) -> None:
        """Emits each event with its seconds since the accepted request was sent."""
        messages: Any = [{"role": m.role, "content": m.content} for m in run.messages]

        def send(body: Body) -> tuple[Any, float]:
            sent, create = time.perf_counter(), self._client.chat.completions.create
            return create(model=self._model, messages=messages, stream=True, extra_body=body), sent

        body = full_body(run, self._is_playground)
        (stream, sent), self._concessions = negotiate(send, body, self._concessions)
        if lost := lost_sampling(body, self._concessions):
            notices.warning(
                f"The endpoint {self._endpoint.name} does not take these sampling settings, so it "
                f"was sent {', '.join(lost)}."
            )
        with stream as events:
            for event in events:
                emit((event, time.perf_counter() - sent))

    def _cut_short(self) -> PlaygroundError:
        return PlaygroundError(
            f"The stream from {self._endpoint.name} was cut short. What arrived is kept; check "
            "that server, and try again."
        )

    def _explain(self, error: Exception, has_begun: bool = False) -> PlaygroundError:
        endpoint, status = self._endpoint, getattr(error, "status_code", None)
        kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
        if "Timeout" in kinds:
            problem = (
                f"timed out: it was silent for {endpoint.timeout:g} seconds. Check that server, "
                "or raise --endpoint-timeout."
            )
        elif status in (401, 403):
            remedy = f"Set {endpoint.key_variable}, then restart"
            remedy = remedy if endpoint.key is None else "Connect again with another"
            problem = f"refused the key ({status}). {remedy}."
        elif status == 429:
            problem = "is busy or over its rate limit (429). Wait, then try again."
        elif status:
            advice = "Check its URL and model name" if status == 404 else "Check that server"
            problem = f"answered {status} ({self._server_message(error)}). {advice}."
        elif getattr(error, "body", None):  # an error event, in a stream that began well
            problem = f"reported an error ({self._server_message(error)}). Check that server."
        elif has_begun:
            return self._cut_short()
        elif "Connection" in kinds:
            problem = "cannot be reached. Check that it is running, and its URL."
        else:
            problem = "sent no answer in OpenAI's format. Check that its URL ends in /v1."
        return PlaygroundError(f"The endpoint {endpoint.name} {problem}")

    def _server_message(self, error: Exception) -> str:
        body = getattr(error, "body", None)
        said = body.get("message") or body.get("detail") if isinstance(body, dict) else body
        return " ".join(self._without_key(str(said or first_line(error))).split())[:200]

    def _without_key(self, text: str) -> str:
        # A placeholder key such as "x" or "none" would garble ordinary words.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
