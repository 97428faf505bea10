"""Connects to a Prometheus that the user named. It gets a client of its own, which holds no cluster credential."""

import os
import re
from dataclasses import dataclass

import httpx2

from trimtab.model.errors import InputError
from trimtab.sources.files import read_text
from trimtab.sources.http import Server, is_http_url, tls_context, without_credentials
from trimtab.sources.prometheus.options import PASSWORD_VARIABLE, TOKEN_VARIABLE, PrometheusOptions

_HEADER = re.compile(r"\s*([\w-]+)\s*[:=]\s*([ -~]*?)\s*", re.A)


@dataclass(frozen=True)
class Endpoint:
    server: Server
    address: str
    """Shown in reports."""
    identity: str
    """Differs wherever the data could: it includes the tenant, so it is only ever stored as a digest."""


def request_headers(options: PrometheusOptions) -> dict[str, str]:
    # Compressing an answer costs Prometheus more CPU than computing it.
    headers = {"accept-encoding": "identity"}
    for header in options.headers:
        if not (match := _HEADER.fullmatch(header)):
            raise InputError('--prometheus-header must be ASCII text of the form "Name: value"')
        headers[match[1].lower()] = match[2]
    return headers


def tenant_of(headers: dict[str, str]) -> str:
    return repr(
        sorted(pair for pair in headers.items() if pair[0] not in ("accept-encoding", "authorization", "cookie"))
    )


def connect(url: str, options: PrometheusOptions, timeout: float) -> Endpoint:
    if not is_http_url(url):
        raise InputError("--prometheus needs a URL such as http://localhost:9090")
    parsed = httpx2.URL(url)
    address = re.sub(r"/(api/v1(/\w*)?|graph|query)$", "", without_credentials(url))
    headers = request_headers(options)
    token = (read_text(options.token_file) if options.token_file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    user = options.user or parsed.username
    if token and not user:
        if not (token.isascii() and token.isprintable()):
            raise InputError("the Prometheus token must be one line of ASCII text")
        headers["authorization"] = f"Bearer {token}"
    try:
        tls = tls_context(options.ca_file, insecure=options.insecure)
        if options.cert_file:
            tls.load_cert_chain(options.cert_file, options.key_file)
    except OSError as error:
        files = ", ".join(filter(None, (options.ca_file, options.cert_file, options.key_file)))
        raise InputError(f"cannot load the TLS files for Prometheus ({files}): {error.strerror}") from None
    client = httpx2.Client(
        base_url=address,
        verify=tls,
        auth=(user, parsed.password or os.environ.get(PASSWORD_VARIABLE, "")) if user else None,
    )
    server = Server(
        f"Prometheus at {address}", client, timeout, headers=headers, parameters=parsed.params.multi_items()
    )
    return Endpoint(server, address, f"{address} {user} {parsed.params} {tenant_of(headers)}")
