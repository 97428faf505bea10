"""Requests with a deadline, retries, and errors that name the server and never a credential."""

import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2

from trimtab.model.errors import SourceError

Parameters = Sequence[tuple[str, str | int]]

_PAUSES = (0.2, 1.0, 3.0)
_LONGEST_PAUSE = 30.0


class TooSlowError(SourceError):
    pass


class TooLargeError(SourceError):
    pass


class Reply(NamedTuple):
    status: int
    body: bytes


class _Request(NamedTuple):
    method: str
    path: str
    parameters: Parameters
    headers: dict[str, str]
    body: bytes | None
    limit: int


def without_credentials(url: str) -> str:
    parsed = httpx2.URL(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}{parsed.path}".rstrip("/")


def is_http_url(url: str) -> bool:
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL:
        return False
    return parsed.scheme in ("http", "https") and bool(parsed.host)


def tls_context(ca_file: str | None = None, ca_data: str | None = None, insecure: bool = False) -> ssl.SSLContext:
    if insecure or not (ca_file or ca_data):
        return httpx2.create_ssl_context(verify=not insecure)
    context = ssl.create_default_context(cafile=ca_file, cadata=ca_data)
    # Python 3.13 began to require extensions that the authorities of many running clusters lack.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


@dataclass(frozen=True)
class Server:
    """Redirects are never followed, so credentials reach this server only."""

    name: str
    client: httpx2.Client
    timeout: float
    prefix: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    parameters: Parameters = ()
    extensions: Mapping[str, Any] = field(default_factory=dict)
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set once another request has failed the job, so that this one need not run to its end."""

    def get(
        self, path: str, parameters: Parameters = (), accept: str = "application/json", limit: int = 2**31
    ) -> Reply:
        return self._send(_Request("GET", path, parameters, {"Accept": accept}, None, limit))

    def merge_patch(self, path: str, parameters: Parameters, patch: bytes) -> Reply:
        """A merge patch is safe to repeat."""
        return self._send(
            _Request("PATCH", path, parameters, {"Content-Type": "application/merge-patch+json"}, patch, 2**31)
        )

    def _send(self, request: _Request) -> Reply:
        for pause in (*_PAUSES, None):
            try:
                reply, retry_after = self._send_once(request)
            except httpx2.TimeoutException as error:
                if isinstance(error, httpx2.ConnectTimeout):
                    raise SourceError(f"cannot reach {self.name}: no connection within {self.timeout:g} s") from None
                raise self._too_slow() from None
            except (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError) as error:
                if pause is None:
                    cause = str(error) if isinstance(error, httpx2.ReadError) else "no whole HTTP answer"
                    raise SourceError(f"{self.name} keeps dropping the connection ({cause})") from None
            except httpx2.LocalProtocolError:  # Its text would quote the header.
                raise SourceError(f"cannot reach {self.name}: a token or header holds a forbidden character") from None
            except (httpx2.HTTPError, ssl.SSLError) as error:
                raise SourceError(f"cannot reach {self.name}: {error or type(error).__name__}") from None
            else:
                if reply.status not in (429, 502) or pause is None:
                    return reply
                pause = min(float(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else pause
            self.abandoned.wait(pause)
        raise AssertionError("the last attempt returns or raises")

    def _send_once(self, request: _Request) -> tuple[Reply, str]:
        if self.abandoned.is_set():
            raise SourceError(f"stopped reading {self.name}")
        deadline = time.monotonic() + self.timeout
        with self.client.stream(
            request.method,
            self.prefix + request.path,
            content=request.body,
            params=[*self.parameters, *request.parameters],
            headers={**request.headers, **self.headers},
            timeout=self.timeout,
            extensions=dict(self.extensions),
        ) as response:
            chunks: list[bytes] = []
            size = 0
            for chunk in response.iter_bytes():
                chunks.append(chunk)
                if (size := size + len(chunk)) > request.limit:
                    raise TooLargeError(f"{self.name} sent an answer of more than {request.limit >> 20} MiB")
                if time.monotonic() > deadline:
                    raise self._too_slow()
            return Reply(response.status_code, b"".join(chunks)), response.headers.get("Retry-After", "")

    def _too_slow(self) -> TooSlowError:
        return TooSlowError(f"{self.name} gave no whole answer within {self.timeout:g} s (see --request-timeout)")
