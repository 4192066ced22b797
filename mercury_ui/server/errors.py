"""Errors in OpenAI's shape."""

import json
from collections.abc import Mapping

from starlette.responses import Response

from engine.core.errors import shortened

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Exception):
    """A refusal, with its HTTP status and the field that caused it."""

    def __init__(
        self,
        status: int,
        message: str,
        param: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message := shortened(message))
        self.status, self.headers = status, headers
        kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> Response:
        """The error as a whole reply."""
        return Response(json.dumps(self.body), self.status, self.headers, "application/json")
