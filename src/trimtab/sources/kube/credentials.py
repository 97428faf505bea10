"""Turns a kubeconfig's cluster and user into a connection."""

import base64
import os
import ssl
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Generator
from pathlib import Path

import httpx2
import msgspec

from trimtab.model.errors import InputError, SourceError
from trimtab.sources.files import read_bytes, read_text
from trimtab.sources.http import Server, is_http_url, tls_context, without_credentials
from trimtab.sources.kube.config import Access, ClusterEntry, ExecEntry


class _Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _ExecReply(msgspec.Struct):
    status: _Credential


class _RenewedToken(httpx2.Auth):
    """A long scan can outlive a token, so a 401 fetches another, once for all threads."""

    def __init__(self, token: str, renew: Callable[[], str]) -> None:
        self._token = token
        self._renew = renew
        self._lock = threading.Lock()

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        used = self._token
        request.headers["Authorization"] = f"Bearer {used}"
        if (yield request).status_code == 401:
            with self._lock:
                if self._token == used:
                    self._token = self._renew()
            request.headers["Authorization"] = f"Bearer {self._token}"
            yield request


def connect(access: Access, timeout: float) -> Server:
    cluster, user = access.cluster, access.user
    url = cluster.server if "://" in cluster.server else f"https://{cluster.server}"
    if not is_http_url(url):
        raise InputError(f'the cluster of context "{access.context}" has no valid `server` URL')
    if user.auth_provider:
        raise InputError(
            f'context "{access.context}" uses `auth-provider`; change it to an `exec` plugin such as kubelogin'
        )
    issued = _run_plugin(user.exec, cluster) if user.exec and not (user.token or user.token_file) else _Credential()
    impersonation = [("Impersonate-User", user.as_user), *(("Impersonate-Group", group) for group in user.as_groups)]
    try:
        client = httpx2.Client(
            base_url=url,
            verify=_tls(access, issued),
            auth=_auth(access, issued) if url.startswith("https:") else None,  # As kubectl: none over plain HTTP.
            proxy=cluster.proxy_url or None,
            headers=impersonation if user.as_user else None,
        )
    except (OSError, ValueError, httpx2.InvalidURL) as error:
        cause = error.strerror if isinstance(error, OSError) else "a certificate, key or proxy-url is malformed"
        raise InputError(f'cannot use the credentials of context "{access.context}": {cause}') from None
    extensions = {"sni_hostname": cluster.tls_server_name} if cluster.tls_server_name else {}
    return Server(f"the API server at {without_credentials(url)}", client, timeout, extensions=extensions)


def _auth(access: Access, issued: _Credential) -> httpx2.Auth | None:
    user = access.user

    def stored_token() -> str:
        return read_text(user.token_file).strip() if user.token_file else user.token

    if user.token or user.token_file:
        return _RenewedToken(stored_token(), stored_token)
    if (plugin := user.exec) and issued.token:
        return _RenewedToken(issued.token, lambda: _run_plugin(plugin, access.cluster).token)
    return httpx2.BasicAuth(user.username, user.password) if user.username else None


def _pem(data: str, path: str) -> bytes:
    return base64.b64decode(data) if data else read_bytes(path) if path else b""


def _tls(access: Access, issued: _Credential) -> ssl.SSLContext:
    cluster, user = access.cluster, access.user
    authority = _pem(cluster.certificate_authority_data, cluster.certificate_authority).decode("ascii", "ignore")
    context = tls_context(ca_data=authority or None, insecure=cluster.insecure_skip_tls_verify)
    certificate = issued.client_certificate_data.encode() or _pem(user.client_certificate_data, user.client_certificate)
    if certificate:
        key = issued.client_key_data.encode() or _pem(user.client_key_data, user.client_key)
        with tempfile.TemporaryDirectory() as private:  # `ssl` loads a key from a file only.
            chain = Path(private, "client.pem")
            chain.write_bytes(certificate + b"\n" + key)
            context.load_cert_chain(chain)
    return context


def _run_plugin(plugin: ExecEntry, cluster: ClusterEntry) -> _Credential:
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        extensions = {each.get("name"): each.get("extension") for each in cluster.extensions}
        authority = _pem(cluster.certificate_authority_data, cluster.certificate_authority)
        details = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": authority,
            "proxy-url": cluster.proxy_url,
            "config": extensions.get("client.authentication.k8s.io/exec"),
        }
        spec["cluster"] = {name: value for name, value in details.items() if value}
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}).decode()
    env = {**os.environ, **{each.name: each.value for each in plugin.env}, "KUBERNETES_EXEC_INFO": request}
    name = f'the credential plugin "{Path(plugin.command).name}"'
    try:
        # Its stderr stays the user's: a login prompt appears there.
        stdin = None if interactive else subprocess.DEVNULL
        output = subprocess.run(
            [plugin.command, *plugin.args], env=env, stdin=stdin, stdout=subprocess.PIPE, check=True
        )
        return msgspec.json.decode(output.stdout, type=_ExecReply).status
    except OSError as error:
        raise SourceError(f"cannot run {name}: {error.strerror}. {plugin.install_hint}".strip()) from None
    except subprocess.CalledProcessError as error:
        raise SourceError(f"{name} failed with exit status {error.returncode}") from None
    except msgspec.DecodeError:
        raise SourceError(f"{name} did not print an ExecCredential") from None
