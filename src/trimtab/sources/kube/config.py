"""Chooses a cluster and user as kubectl does: --kubeconfig, KUBECONFIG, ~/.kube/config, then the pod's own account."""

import os
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from trimtab.model.errors import InputError, NoKubeconfigError
from trimtab.model.words import listed
from trimtab.sources.decoding import FieldError, decode
from trimtab.sources.files import read_text
from trimtab.sources.yaml_loader import line_of, load_documents

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class ClusterEntry(msgspec.Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[dict[str, Any]] = []


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class ExecEntry(msgspec.Struct, rename="camel"):
    command: str
    api_version: str = "client.authentication.k8s.io/v1"
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class UserEntry(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: ExecEntry | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = msgspec.field(name="as", default="")
    as_groups: list[str] = []


class _ContextEntry(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(msgspec.Struct):
    name: str | int
    cluster: ClusterEntry = msgspec.field(default_factory=ClusterEntry)
    user: UserEntry = msgspec.field(default_factory=UserEntry)
    context: _ContextEntry = msgspec.field(default_factory=_ContextEntry)


class _Config(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


class Access(NamedTuple):
    context: str
    namespace: str
    cluster: ClusterEntry
    user: UserEntry


def find_access(kubeconfig: str | None, context: str | None) -> Access:
    usual = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    paths = [kubeconfig] if kubeconfig else [path for path in usual.split(os.pathsep) if Path(path).is_file()]
    if paths:
        return _from_files(paths, context)
    if "KUBERNETES_SERVICE_HOST" in os.environ and (SERVICE_ACCOUNT / "token").exists() and not context:
        return _from_service_account()
    raise NoKubeconfigError(
        f"no kubeconfig at {usual}; give --kubeconfig, read files with -f (a pipe with -f -), or try --demo"
    )


def _from_service_account() -> Access:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Access(
        "in-cluster",
        read_text(str(SERVICE_ACCOUNT / "namespace")).strip(),
        ClusterEntry(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt")),
        UserEntry(token_file=str(SERVICE_ACCOUNT / "token")),
    )


def _from_files(paths: list[str], name: str | None) -> Access:
    """Where several files define a name, the first wins."""
    configs = [_read(path) for path in paths][::-1]
    where = os.pathsep.join(paths)
    contexts = {str(entry.name): entry.context for config in configs for entry in config.contexts}
    name = name or next((config.current_context for config in configs[::-1] if config.current_context), None)
    if not name:
        raise InputError(
            f"{where}: no current context; choose one with --context: {listed(contexts, 10) or 'it has none'}"
        )
    context = _lookup("context", name, contexts, where)
    clusters = {str(entry.name): entry.cluster for config in configs for entry in config.clusters}
    users = {str(entry.name): entry.user for config in configs for entry in config.users}
    user = _lookup("user", context.user, users, where) if context.user else UserEntry()
    return Access(name, context.namespace or "default", _lookup("cluster", context.cluster, clusters, where), user)


Entry = TypeVar("Entry")


def _lookup(noun: str, name: str, entries: dict[str, Entry], where: str) -> Entry:
    if name not in entries:
        raise InputError(f'{where}: no {noun} named "{name}"; it has {listed(entries, 10) or "none"}')
    return entries[name]


def _read(path: str) -> _Config:
    text = read_text(path)
    documents = load_documents(text, path)
    if not documents:
        return _Config()
    try:
        config = decode(msgspec.json.encode(documents[0].value), _Config)
    except FieldError as error:
        raise InputError(f"{path}:{line_of(text, documents[0].line, error.path)}: not a kubeconfig: {error}") from None

    def beside(relative: str) -> str:
        return str(Path(path).absolute().parent / relative) if relative else ""

    for entry in config.clusters:
        entry.cluster.certificate_authority = beside(entry.cluster.certificate_authority)
    for user in (entry.user for entry in config.users):
        user.token_file = beside(user.token_file)
        user.client_certificate, user.client_key = beside(user.client_certificate), beside(user.client_key)
        if user.exec and os.sep in user.exec.command:
            user.exec.command = beside(user.exec.command)
    return config
