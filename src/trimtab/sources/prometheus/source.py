"""Prometheus as a source of usage: which server to ask, and what the user should know about its answers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from trimtab.model.errors import SourceError
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.ownership import Ownership
from trimtab.model.snapshot import Snapshot
from trimtab.model.usage import History, Window
from trimtab.model.words import counted, listed
from trimtab.sources.cache import DIRECTORY_VARIABLE, HistoryCache, Provenance
from trimtab.sources.prometheus.client import Prometheus
from trimtab.sources.prometheus.connection import Endpoint
from trimtab.sources.prometheus.history import Gatherer
from trimtab.sources.prometheus.scope import MEMORY_METRIC, Scope, find_scope

_MOST_CANDIDATES = 4


class Request(NamedTuple):
    window: Window
    now: int
    cluster_labels: Sequence[str]
    cluster_identity: str | None
    """Set where the objects come from a live cluster."""
    use_cache: bool
    progress: Callable[[int, int], None]


def read_history(candidates: Sequence[Endpoint], snapshot: Snapshot, request: Request) -> tuple[History, list[Finding]]:
    endpoint, scope = _choose(candidates[:_MOST_CANDIDATES], request)
    store = HistoryCache(f"{endpoint.identity} {scope.matchers} {request.cluster_identity}", request.use_cache)
    containers: Counter[str] = Counter()
    for workload in snapshot.workloads:
        containers[workload.namespace] += max(workload.replicas, 1) * len(workload.members)
    gatherer = Gatherer(
        Prometheus(endpoint.server), scope, store, Ownership(snapshot.cluster), request.window, request.now
    )
    gatherer.gather(containers, request.cluster_identity is not None, request.progress)

    def note(code: str, severity: Severity, message: str, fix: str) -> Finding:
        return Finding(code, severity, Ref("Prometheus", None, endpoint.address), message, fix)

    notes = [note(*each) for each in _remarks(scope, gatherer.provenance)]
    if request.use_cache and not store.is_persistent:
        message = "History was not cached: the cache folder is not writable, or others can write to it."
        notes.append(
            note("cache-unusable", Severity.INFO, message, f"Set {DIRECTORY_VARIABLE} to a folder of your own.")
        )
    return History(f"Prometheus at {endpoint.address}", request.window, gatherer.read), notes


def _choose(candidates: Sequence[Endpoint], request: Request) -> tuple[Endpoint, Scope]:
    """A cluster may run several, of which only some scrape the kubelets."""
    empty, failures = [], []
    for endpoint in candidates:
        try:
            scope = find_scope(Prometheus(endpoint.server), request.cluster_labels, request.window)
        except SourceError as error:
            failures.append(error)
            continue
        if scope.has_containers:
            return endpoint, scope
        empty.append((endpoint, scope))
    if failures:
        raise failures[0]
    return empty[0]


def _remarks(scope: Scope, provenance: Mapping[str, list[Provenance]]) -> Iterator[tuple[str, Severity, str, str]]:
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
