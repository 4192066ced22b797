"""Who may use the server. One guard stands before every route, Gradio's included."""

import base64
import ipaddress
import os
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from engine import PlaygroundError
from mercury_ui.server.errors import ApiError

KEY_VARIABLE = "MERCURY_API_KEY"
LOGIN_VARIABLE = "MERCURY_LOGIN"


@dataclass(frozen=True)
class Access:
    """Who may use the server."""

    api_key: str | None = field(default=None, repr=False)
    login: str | None = field(default=None, repr=False)  # user:password
    local: bool = True  # it listens on loopback only
    host_names: tuple[str, ...] = ()  # beyond localhost

    @property
    def restricted(self) -> bool:
        """Whether anyone at all can reach the page."""
        return not (self.local or self.login)

    def knows(self, host_name: str) -> bool:
        """Whether a request may name this host.

        Another site can point a name of its own at this machine, but not an address.
        """
        if not self.local and self.api_key and self.login:
            return True
        return host_name in ("localhost", *self.host_names) or _address(host_name) is not None


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_from_this_machine(request: Any) -> bool:
    """Whether the machine's own user sent it: from loopback, to loopback, and through no proxy."""
    names = request.client.host if request.client else "", request.url.hostname or ""
    is_local = all(
        name == "localhost" or getattr(_address(name), "is_loopback", 0) for name in names
    )
    headers = " ".join(request.headers.keys())
    return is_local and "forwarded" not in headers and "x-real-ip" not in headers


def access_for(host: str, waived: bool = False, host_names: Sequence[str] = ()) -> Access:
    """Reads the key and the login. Off loopback, it refuses to go without them."""
    api_key, login = (os.environ.get(name) or None for name in (KEY_VARIABLE, LOGIN_VARIABLE))
    if login and not all(login.partition(":")):
        raise PlaygroundError(f"{LOGIN_VARIABLE} must be USER:PASSWORD. Set both.")
    address = _address(host)
    local = host == "localhost" or bool(address and address.is_loopback)
    if not (local or waived or (api_key and login)):
        raise PlaygroundError(
            f"On {host or 'every address'} others can reach the server. Set {KEY_VARIABLE} and "
            f"{LOGIN_VARIABLE} (USER:PASSWORD), or waive them with --no-auth."
        )
    machine = () if local else (host, socket.gethostname(), f"{socket.gethostname()}.local")
    return Access(api_key, login, local, tuple(name.lower() for name in (*machine, *host_names)))


class Guard:
    """Middleware that turns away requests which `Access` does not allow."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answers with a refusal, or passes the request on."""
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, access, path = Headers(scope=scope), self.access, scope["path"]
        is_api = path == "/v1" or path.startswith("/v1/")
        if problem := self._foreign_request(headers, scope.get("method")):
            forbidden = ApiError(403, problem, code="forbidden_origin")
            return forbidden.response() if is_api else PlainTextResponse(problem, 403)
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if is_api:
            if access.api_key and not _matches(scheme, secret, "bearer", access.api_key.encode()):
                message = "The API key is missing or wrong. Send it as a bearer token."
                return ApiError(401, message, code="invalid_api_key").response()
        elif access.login and path != "/health":
            wanted = base64.b64encode(access.login.encode())
            if not _matches(scheme, secret, "basic", wanted):
                challenge = 'Basic realm="Mercury Playground", charset="UTF-8"'
                return PlainTextResponse("Log in first.", 401, {"WWW-Authenticate": challenge})
        return None

    def _foreign_request(self, headers: Headers, method: str | None) -> str | None:
        host = headers.get("host", "localhost").lower()
        try:
            host_name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            host_name = ""
        if not self.access.knows(host_name):
            return "The server does not answer to this host name. Add it with --allow-host."
        origin = headers.get("origin")
        follows_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        elsewhere = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link
        )
        if elsewhere or (origin and origin.lower().partition("://")[2] != host):
            return "A page from another origin cannot use this server."
        return None


def _matches(scheme: str, secret: str, wanted_scheme: str, wanted: bytes) -> bool:
    given = secret.strip().encode("latin-1")
    return secrets.compare_digest(given, wanted) and scheme.lower() == wanted_scheme
