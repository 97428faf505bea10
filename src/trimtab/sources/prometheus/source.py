"""Prometheus as a source of usage: which server to ask, and what the user should know about its answers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from trimtab.model.clock import HOUR, seconds_of
from trimtab.model.errors import SourceError
from trimtab.model.findings import Finding, Ref, Remark, Severity
from trimtab.model.pods import Pod
from trimtab.model.snapshot import Snapshot
from trimtab.model.usage import History, Window
from trimtab.model.words import counted, listed
from trimtab.sources.cache import DIRECTORY_VARIABLE, HistoryCache, Provenance
from trimtab.sources.prometheus.client import Prometheus
from trimtab.sources.prometheus.connection import Endpoint
from trimtab.sources.prometheus.history import Gatherer
from trimtab.sources.prometheus.owners import Tracer
from trimtab.sources.prometheus.promql import one_of, selector
from trimtab.sources.prometheus.queries import MEMORY_METRIC
from trimtab.sources.prometheus.scope import Scope, find_scope

_MOST_CANDIDATES = 4
_PODS_TO_LOOK_FOR = 40
_ENOUGH_PODS_TO_BE_SURE = 3


class Request(NamedTuple):
    window: Window
    now: int
    cluster_labels: Sequence[str]
    cluster_identity: str | None
    """Set where the objects come from a live cluster."""
    use_cache: bool
    progress: Callable[[int, int], None]


def read_history(candidates: Sequence[Endpoint], snapshot: Snapshot, request: Request) -> tuple[History, list[Finding]]:
    endpoint, scope, remarks = _choose(candidates[:_MOST_CANDIDATES], snapshot, request)
    scope = replace(scope, job_labels=snapshot.cluster.job_labels)
    identity = f"{endpoint.identity} {scope.matchers} {scope.job_labels} {request.cluster_identity}"
    store = HistoryCache(identity, request.use_cache)
    containers: Counter[str] = Counter()
    for workload in snapshot.workloads:
        containers[workload.namespace] += max(workload.replicas, 1) * len(workload.members)
    gatherer = Gatherer(Prometheus(endpoint.server), scope, store, Tracer(snapshot), request.window, request.now)
    gatherer.gather(containers, request.cluster_identity is not None, request.progress)

    def note(code: str, severity: Severity, message: str, fix: str) -> Finding:
        return Finding(code, severity, Ref("Prometheus", None, endpoint.address), message, fix)

    notes = [note(*each) for each in (*remarks, *_remarks(scope, gatherer.provenance))]
    if request.use_cache and not store.is_persistent:
        message = "History was not cached: the cache folder is not writable, or others can write to it."
        notes.append(
            note("cache-unusable", Severity.INFO, message, f"Set {DIRECTORY_VARIABLE} to a folder of your own.")
        )
    return History(f"Prometheus at {endpoint.address}", request.window, gatherer.read, scope.matchers), notes


def _choose(
    candidates: Sequence[Endpoint], snapshot: Snapshot, request: Request
) -> tuple[Endpoint, Scope, list[Remark]]:
    """A cluster may run several, of which only some scrape the kubelets."""
    empty, failures = [], []
    for endpoint in candidates:
        try:
            prometheus = Prometheus(endpoint.server)
            scope = find_scope(prometheus, request.cluster_labels, request.window)
            remarks = (
                list(_check_it_is_this_cluster(prometheus, scope, snapshot, request)) if scope.has_containers else []
            )
        except SourceError as error:
            failures.append(error)
            continue
        if scope.has_containers:
            fix = "Mend that one, or choose with --prometheus URL."
            remarks += (
                ("source-passed-over", Severity.WARNING, f"It was used because {each}.", fix) for each in failures
            )
            return endpoint, scope, remarks
        empty.append((endpoint, scope))
    if failures:
        raise failures[0]
    return *empty[0], []


def _check_it_is_this_cluster(
    prometheus: Prometheus, scope: Scope, snapshot: Snapshot, request: Request
) -> Iterator[Remark]:
    """Staging has the same Deployments as production, but never the same generated pod names."""
    names = [
        meta.name
        for pod in snapshot.cluster.all(Pod)
        if (meta := pod.metadata).owner
        and meta.owner.kind in ("ReplicaSet", "DaemonSet")
        and pod.status.phase == "Running"
        and (seconds_of(meta.creation_timestamp) or request.window.end) < request.window.end - HOUR
    ]
    sample = names[:: len(names) // _PODS_TO_LOOK_FOR + 1]
    if not sample or prometheus.label_values(
        "pod", selector(MEMORY_METRIC, one_of("pod", sample), *scope.matchers), request.window
    ):
        return
    problem = f"has no series for pods that have run here for over an hour, such as {listed(sample, 2)}"
    fix = "Check that it watches this cluster, and any --cluster-label"
    if request.cluster_identity and len(sample) >= _ENOUGH_PODS_TO_BE_SURE:
        raise SourceError(f"{prometheus.server.name} {problem}. {fix}")
    yield "running-pods-unseen", Severity.WARNING, f"It {problem}.", f"{fix}."


def _remarks(scope: Scope, provenance: Mapping[str, list[Provenance]]) -> Iterator[Remark]:
    if not scope.has_containers:
        message = f"It has no {MEMORY_METRIC} series in the window."
        yield (
            "no-container-metrics",
            Severity.WARNING,
            message,
            "Scrape the kubelets' /metrics/cadvisor, or check --at.",
        )
    traced = {(namespace, *pair) for namespace, parts in provenance.items() for part in parts for pair in part.owners}
    unrecorded = {
        (namespace, name): workload for namespace, (kind, name), workload in sorted(traced, key=repr) if not kind
    }
    lost = [f"{namespace}/{pod}" for (namespace, pod), workload in unrecorded.items() if workload is None]
    if unrecorded:
        is_absent = not any(kind for _, (kind, _), _ in traced)
        message = (
            f"kube-state-metrics recorded no owner for {counted(len(unrecorded), 'pod')}, so they were traced by their "
            "live owners and the exact form of their generated names."
        )
        if lost:
            message += f" The usage of {len(lost):,} that match no workload is left out: {listed(lost, 3)}."
        if is_absent:
            message += " OOM kills are seen only where a live pod's status shows one."
        severity = Severity.WARNING if is_absent else Severity.INFO
        yield "owners-from-names", severity, message, "Scrape kube-state-metrics into this Prometheus."
    if jobs := sorted({job for parts in provenance.values() for part in parts for job in part.repeating_jobs}):
        message = f"The jobs {listed(jobs)} report the same containers. Each container is counted once."
        yield (
            "duplicate-series",
            Severity.INFO,
            message,
            "Drop one of the scrapes: dashboards that sum them count double.",
        )
