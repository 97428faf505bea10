"""Reads a live cluster's objects, narrowing the result, and saying how, where a list is forbidden."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from trimtab.model.cluster import Cluster
from trimtab.model.controllers import Controller
from trimtab.model.errors import InputError, SourceError
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.kinds import CONTROLLER_KINDS, GITOPS_KINDS, KINDS, Kind, group_of, known_kind
from trimtab.model.meta import KubeObject
from trimtab.model.ownership import STANDALONE_KINDS
from trimtab.model.pods import Pod
from trimtab.model.words import listed
from trimtab.sources.decoding import FieldError, decode_object
from trimtab.sources.kube.api import ForbiddenError, KubeApi, Resource, UnavailableError
from trimtab.sources.kube.config_maps import with_config_maps
from trimtab.sources.parallel import as_they_finish

_LISTS_AT_ONCE = 4
_LONGEST_OWNER_CHAIN = 5


class _Listing(NamedTuple):
    kind: Kind
    objects: list[KubeObject]
    seen_in: tuple[str, ...] | None
    notes: Sequence[Finding] = ()


def read_cluster(
    api: KubeApi, namespaces: Sequence[str], home: str, with_gitops: bool
) -> tuple[Cluster, list[Finding]]:
    """`home` is the context's namespace, which is tried where a list across all namespaces is forbidden."""
    kinds = [
        each for each in KINDS.values() if not each.from_files_only and (with_gitops or each.name not in GITOPS_KINDS)
    ]
    served = [(kind, api.resource(kind.group, kind.name)) for kind in kinds]
    finished = as_they_finish(api.server, lambda job: _list_kind(api, *job, namespaces, home), served, _LISTS_AT_ONCE)
    listings = sorted(finished, key=lambda listing: listing.kind.name)
    sight = {listing.kind.name: listing.seen_in for listing in listings if listing.seen_in != ()}
    if not any(kind in sight for kind in ("Pod", *CONTROLLER_KINDS) if kind != "Rollout"):
        where = listed(namespaces) or f"all namespaces, or in {home}"
        raise SourceError(f"{api.server.name} forbids listing pods and workloads in {where}; name yours with -n")
    objects = [each for listing in listings for each in listing.objects]
    if "Namespace" in sight:
        _refuse_unknown_namespaces(namespaces, [each.metadata.name for each in objects if each.kind == "Namespace"])
    owners, owner_notes = _operator_owners(api, objects)
    notes = [note for listing in listings for note in listing.notes] + owner_notes
    cluster = Cluster(objects + owners, sight).narrowed(namespaces)
    return with_config_maps(api, cluster) if with_gitops else cluster, notes


def _refuse_unknown_namespaces(wanted: Sequence[str], existing: list[str]) -> None:
    if unknown := [name for name in wanted if name not in existing]:
        raise InputError(f"the cluster has no namespace {listed(unknown)}; it has {listed(existing, 10)}")


def _list_kind(api: KubeApi, kind: Kind, resource: Resource | None, namespaces: Sequence[str], home: str) -> _Listing:
    if resource is None:
        return _Listing(kind, [], None)

    notes: list[Finding] = []

    def convert(item: Raw) -> KubeObject | None:
        try:
            return _trimmed(decode_object(item, kind.shape, resource.api_version, kind.name))
        except FieldError as error:  # A permissive CRD lets in what no built-in kind would.
            ref = decode_object(item, KubeObject, resource.api_version, kind.name).ref
            notes.append(
                Finding("object-unreadable", Severity.WARNING, ref, f"{kind.name} left out: {error}", "Correct it.")
            )
            return None

    def attempt(namespace: str | None) -> list[KubeObject] | None:
        try:
            return list(filter(None, api.items(resource, namespace, convert)))
        except ForbiddenError:
            return None

    is_scoped = bool(namespaces) and kind.namespaced
    try:
        if not is_scoped and (everything := attempt(None)) is not None:
            return _Listing(kind, everything, None, notes)
        attempts = {namespace: attempt(namespace) for namespace in (namespaces or [home]) if kind.namespaced}
    except UnavailableError as error:
        if "." not in kind.group:  # Only a custom kind has a webhook of its own to fail.
            raise
        message, fix = f"{error}; so {kind.without_it}.", "Mend the controller or webhook that serves the kind."
        return _Listing(
            kind, [], (), [Finding("list-failed", Severity.WARNING, Ref("Kind", None, kind.name), message, fix)]
        )
    seen_in = tuple(namespace for namespace, objects in attempts.items() if objects is not None)
    if not is_scoped or len(seen_in) < len(attempts):
        notes.append(_forbidden(kind.name, resource, f" outside {listed(seen_in)}" if seen_in else "", kind.without_it))
    return _Listing(kind, [each for found in attempts.values() for each in found or ()], seen_in, notes)


def _trimmed(decoded: KubeObject) -> KubeObject:
    """An old ReplicaSet is only a link to its Deployment, and there are up to ten for each."""
    owner = decoded.metadata.owner
    if isinstance(decoded, Controller) and decoded.kind not in STANDALONE_KINDS and owner:
        return replace(decoded, spec=replace(decoded.spec, template=None))
    return decoded


def _forbidden(kind: str, resource: Resource, where: str, effect: str) -> Finding:
    name = ".".join(filter(None, (resource.plural, group_of(resource.api_version))))
    message = f"Listing {name} is forbidden{where}: {effect}."
    return Finding("list-forbidden", Severity.WARNING, Ref("Kind", None, kind), message, f"Grant `list` on {name}.")


def _operator_owners(api: KubeApi, objects: list[KubeObject]) -> tuple[list[KubeObject], list[Finding]]:
    """The metadata of operators' own kinds between pods and their top owner."""
    owners: list[KubeObject] = []
    notes: dict[str, Finding] = {}
    lists: dict[tuple[str, str, str], dict[str, KubeObject]] = {}
    children: list[KubeObject] = [
        each for each in objects if isinstance(each, Pod | Controller) and each.kind not in STANDALONE_KINDS
    ]
    for _ in range(_LONGEST_OWNER_CHAIN):
        found: dict[Ref, KubeObject] = {}
        for child in children:
            owner, namespace = child.metadata.owner, child.metadata.namespace
            # Only custom kinds have a group with a dot, which keeps a Secret that owns a pod from being listed.
            if not owner or "." not in group_of(owner.api_version) or known_kind(owner.api_version, owner.kind):
                continue
            key = owner.api_version, owner.kind, namespace
            if key not in lists:
                lists[key] = _list_owners(api, *key, notes)
            if parent := lists[key].get(owner.name):
                found[parent.ref] = parent
        children = list(found.values())
        owners += children
    return list({each.ref: each for each in owners}.values()), list(notes.values())


def _list_owners(
    api: KubeApi, api_version: str, kind: str, namespace: str, notes: dict[str, Finding]
) -> dict[str, KubeObject]:
    resource = api.resource(group_of(api_version), kind)
    if resource is None or not resource.namespaced:
        return {}
    try:
        items = api.items(resource, namespace, lambda item: decode_object(item, KubeObject, api_version, kind), True)
    except (ForbiddenError, UnavailableError):
        notes[kind] = _forbidden(kind, resource, "", f"pods are grouped under each {kind}, not under what owns it")
        return {}
    return {each.metadata.name: each for each in items}
