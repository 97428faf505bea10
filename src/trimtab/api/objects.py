"""Loads the objects that the inputs name. Each source is imported only when used, since start-up time counts."""

import re
import time
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from trimtab.api.inputs import Inputs
from trimtab.model.cluster import Cluster
from trimtab.model.errors import InputError
from trimtab.model.snapshot import Snapshot
from trimtab.model.words import listed
from trimtab.sources.files import STDIN, display_name, is_snapshot
from trimtab.sources.manifests import Manifests

if TYPE_CHECKING:
    from trimtab.sources.kube.api import KubeApi

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Loaded(NamedTuple):
    snapshot: Snapshot
    api: "KubeApi | None" = None
    """Set where the objects came from a live cluster."""


def load_objects(inputs: Inputs) -> Loaded:
    if wrong := [name for name in inputs.namespaces if not _NAMESPACE.fullmatch(name)]:
        raise InputError(f'"{wrong[0]}" is not a namespace name')
    if [*inputs.files, inputs.usage_file].count(STDIN) > 1:
        raise InputError("standard input can be read only once")
    if not (inputs.files or inputs.demo):
        return _from_cluster(inputs)
    snapshot = _from_files(inputs)
    present = dict.fromkeys(each.metadata.namespace for each in snapshot.cluster.objects if each.metadata.namespace)
    if present and (absent := [name for name in inputs.namespaces if name not in present]):
        raise InputError(f"the input has nothing in namespace {listed(absent)}; it has {listed(sorted(present), 10)}")
    return Loaded(replace(snapshot, cluster=snapshot.cluster.narrowed(inputs.namespaces)))


def _from_cluster(inputs: Inputs) -> Loaded:
    from trimtab.sources.kube.api import KubeApi
    from trimtab.sources.kube.config import find_access
    from trimtab.sources.kube.credentials import connect
    from trimtab.sources.kube.objects import read_cluster

    access = find_access(inputs.kubeconfig, inputs.context)
    api = KubeApi(connect(access, inputs.request_timeout))
    cluster, notes = read_cluster(api, inputs.namespaces, access.namespace)
    return Loaded(Snapshot(f"context {access.context}", cluster, int(time.time()), notes=notes), api)


def _from_files(inputs: Inputs) -> Snapshot:
    """Manifests lie over a snapshot or the demo, which makes a what-if."""
    saved = [path for path in inputs.files if is_snapshot(path)]
    paths = [path for path in inputs.files if path not in saved]
    if len(saved) + inputs.demo > 1:
        raise InputError("give one snapshot, or --demo; two pictures of a cluster cannot be joined")
    if inputs.demo:
        from trimtab.sources.demo import demo_snapshot

        base = demo_snapshot()
    elif saved:
        from trimtab.sources.snapshot_file import read_snapshot

        base = read_snapshot(saved[0])
    else:
        base = Snapshot("", Cluster(()), int(time.time()))
    if not paths:
        return base
    default_namespace = inputs.namespaces[0] if len(inputs.namespaces) == 1 else "default"
    manifests = Manifests(default_namespace, {each.ref: each for each in base.cluster.objects})
    manifests.read(paths, inputs.skip_other_files)
    if not manifests.objects and STDIN in paths:
        raise InputError("standard input holds no Kubernetes object; did the command before the pipe fail?")
    return replace(
        base,
        source=listed(filter(None, (base.source, *map(display_name, paths))), 3),
        cluster=Cluster(list(manifests.objects.values()), base.cluster.sight, manifests.locations),
        notes=[*base.notes, *manifests.notes],
        files_passed_over=len(manifests.passed_over),
    )
