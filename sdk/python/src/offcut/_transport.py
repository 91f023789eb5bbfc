"""Requests, their retries, and paging."""

import json
import os
import random
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote

import httpx

from ._decode import T, decode
from .errors import BY_STATUS, OffcutError, UnavailableError

PAGE_SIZE = 1000
CONNECT_SECONDS = 10.0

# These come before any of the request is sent, so every call may be tried again after them.
NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def path(collection: str, name: str, rest: str = "") -> str:
    if not name.strip("."):
        # An HTTP client would resolve it, and so call another route.
        raise ValueError(f"{name!r} is not a name in {collection}")
    return f"/{collection}/{quote(name, safe='')}{rest}"


def under(environment: str, rest: str = "") -> str:
    return path("environments", environment, rest)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, datetime):
        raise TypeError(f"{value!r} cannot be sent as JSON")
    if value.utcoffset() is None:
        raise ValueError(f"{value} has no time zone: give it one, as with tzinfo=timezone.utc")
    return value.isoformat()


def _refusal(response: httpx.Response) -> tuple[OffcutError, bool]:
    """The error, and whether it may pass by itself."""
    status = response.status_code
    kind = BY_STATUS.get(status, OffcutError)
    try:
        problem = response.json()
        return kind(problem["detail"], status, problem.get("code")), bool(problem["transient"])
    except (ValueError, KeyError, TypeError):
        detail = f"{response.url.host} answered {status}, and not as Offcut does: check the URL and any proxy"
        return kind(detail, status), kind is UnavailableError


class Transport:
    def __init__(self, url: str, token: str, timeout: float, retries: int) -> None:
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            # httpx would quote the header, and with it the secret, in its error.
            raise ValueError("the token is empty or malformed: `offcut token create` makes one")
        base = httpx.URL(url.strip().rstrip("/").removesuffix("/api/v1") + "/api/v1")
        if base.scheme not in ("http", "https"):
            raise ValueError("the URL must start with http:// or https://")
        self._retries = retries
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
        )

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        route: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
        file: bytes | None = None,
        headers: Mapping[str, bytes] | None = None,
        repeatable: bool = False,
    ) -> Any:
        """`repeatable` says that carrying it out twice has the same effect, and gives the same reply."""
        repeatable = repeatable or method == "GET"
        request = self._http.build_request(
            method,
            route,
            params={k: _text(v) if isinstance(v, datetime) else v for k, v in given(**query or {}).items()},
            content=file if body is None else json.dumps(body, default=_text),
            headers=[(name.encode(), value) for name, value in (headers or {}).items()],
        )
        attempt = 0
        while True:
            try:
                response = self._http.send(request)
            except httpx.TransportError as cause:
                if attempt >= self._retries or not (repeatable or isinstance(cause, NOT_SENT)):
                    raise UnavailableError(f"no reply from {request.url.host}: {cause!r}") from cause
            else:
                if response.is_success and response.headers.get("content-type") == "application/json":
                    return response.json()
                error, transient = _refusal(response)
                if attempt >= self._retries or not (repeatable and transient):
                    raise error
            time.sleep(random.uniform(0.5, 1) * min(0.25 * 2**attempt, 5))
            attempt += 1

    def call(self, model: type[T], method: str, route: str, **request: Any) -> T:
        return decode(model, self.send(method, route, **request))

    def pages(self, route: str, **query: Any) -> Iterator[Any]:
        after = None
        while True:
            page = self.send("GET", route, query={**query, "after": after})
            yield page
            if (after := page.get("next")) is None:
                return

    def items(self, model: type[T], route: str, **query: Any) -> Iterator[T]:
        for page in self.pages(route, limit=PAGE_SIZE, **query):
            yield from (decode(model, item) for item in page["items"])


class Resource:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
