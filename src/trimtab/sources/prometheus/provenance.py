"""Records what fetched history was made from, and later asks Prometheus whether that still holds."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from trimtab.model.clock import HOUR
from trimtab.model.reduction import Doubles, Track, highest
from trimtab.model.usage import Window
from trimtab.sources.cache import Provenance, Traced, Witness
from trimtab.sources.prometheus.batch import Asker, Batch, ContainerId
from trimtab.sources.prometheus.client import Prometheus, Series
from trimtab.sources.prometheus.promql import in_short_groups, one_of
from trimtab.sources.prometheus.queries import MEMORY_METRIC
from trimtab.sources.prometheus.scope import Scope

_BETWEEN_REPLICAS = 0.1  # The two servers of an HA pair scrape at different instants.
_TOTAL = "sum by (namespace) (max by (namespace, pod, container) (max_over_time({}[1h])))"


class Ledger:
    def __init__(self, window: Window, memory: Sequence[Series], traced: Mapping[ContainerId, Traced]) -> None:
        self._window = window
        tracks: dict[ContainerId, Track] = {}
        jobs: dict[ContainerId, set[str]] = defaultdict(set)
        for labels, track in memory:
            tracks[labels.container_id] = highest(tracks.get(labels.container_id), track)
            jobs[labels.container_id].add(labels.job)
        self._sums: dict[str, Doubles] = defaultdict(lambda: np.zeros(window.hours))
        self._repeating: dict[str, set[str]] = defaultdict(set)
        for container, track in tracks.items():
            self._sums[container[0]][track.first : track.stop] += np.fmax(track.values, 0)
            self._repeating[container[0]] |= jobs[container] if len(jobs[container]) > 1 else set()
        self._containers: dict[str, list[tuple[str, Track | None, Traced]]] = defaultdict(list)
        for container, each in sorted(traced.items()):
            self._containers[container[0]].append((container[1], tracks.get(container), each))

    def provenance(self, namespace: str, part: Window) -> Provenance:
        first = (part.start - self._window.start) // HOUR
        stop = first + part.hours
        sums = self._sums[namespace][first:stop]
        own = [
            each
            for each in self._containers[namespace]
            if not each[1] or (each[1].first < stop and each[1].stop > first)
        ]
        witness = None
        for hour in np.flatnonzero(sums)[-1:].tolist():
            pods = (pod for pod, track, _ in own if track and track.over(first + hour, first + hour + 1)[0] > 0)
            witness = Witness(part.start + hour * HOUR, next(pods), float(sums[hour]))
        gap = max((part.start + hour * HOUR for hour in np.flatnonzero(sums == 0).tolist()), default=None)
        return Provenance(
            list(dict.fromkeys(traced for _, _, traced in own)), sorted(self._repeating[namespace]), witness, gap
        )


def memory_in_hours(
    prometheus: Prometheus, scope: Scope, hours: Mapping[int, Sequence[str]]
) -> dict[tuple[str, int], float]:
    """For each hour and its namespaces, what `Witness.total` would be now. Absent where there is no data."""
    return {
        (labels.namespace, hour): float(track.values[0])
        for hour, asker in _askers(prometheus, scope, hours)
        for labels, track in prometheus.instant(_TOTAL.format(asker.cadvisor(MEMORY_METRIC)), hour + HOUR)
        if track.values[0] > 0
    }


def contradicted(prometheus: Prometheus, scope: Scope, witnesses: Mapping[str, Witness]) -> Iterator[tuple[str, bool]]:
    """The namespaces whose witness fails, each with whether the server merely has nothing for that hour."""
    hours: dict[int, list[str]] = defaultdict(list)
    for namespace, witness in witnesses.items():
        hours[witness.hour].append(namespace)
    totals = memory_in_hours(prometheus, scope, hours)
    pods = {
        (labels.namespace, labels.pod)
        for _, asker in _askers(prometheus, scope, hours)
        for names in in_short_groups(witnesses[namespace].pod for namespace in asker.batch.namespaces)
        for labels in prometheus.series([asker.cadvisor(MEMORY_METRIC, one_of("pod", names))], asker.batch.window)
    }
    for namespace, (hour, pod, total) in witnesses.items():
        now = totals.get((namespace, hour), 0)
        if (namespace, pod) not in pods or not math.isclose(now, total, rel_tol=_BETWEEN_REPLICAS):
            yield namespace, not now


def _askers(prometheus: Prometheus, scope: Scope, hours: Mapping[int, Sequence[str]]) -> Iterator[tuple[int, Asker]]:
    for hour, namespaces in hours.items():
        for group in in_short_groups(namespaces):
            yield hour, Asker(prometheus, scope, Batch(tuple(group), Window(hour, hour + HOUR)))
