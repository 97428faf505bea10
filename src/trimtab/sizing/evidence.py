"""What is known about one container: its usage, and what its live pods add to that."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trimtab.model.advice import Observed, Percentiles
from trimtab.model.clock import HOUR, MINUTE, seconds_of
from trimtab.model.pods import Pod
from trimtab.model.quantity import CPU, MEMORY, whole_units
from trimtab.model.usage import MAX, SLOTS_PER_HOUR, ContainerUsage, Floats, Kill
from trimtab.model.workloads import Member, Workload

THROTTLED_SHARE = 0.25  # Where the standard CPUThrottlingHigh alert fires.
_SAME_KILL = 15 * MINUTE


def quantile(ordered: Floats, share: float) -> float:
    """Interpolates between ranks, as Prometheus does."""
    rank = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(rank)]), float(ordered[math.ceil(rank)])
    return low + (high - low) * (rank % 1)


def known_in_order(values: Floats) -> Floats:
    return np.sort(values[values >= 0])


@dataclass(frozen=True)
class Evidence:
    workload: Workload
    member: Member
    usage: ContainerUsage

    @cached_property
    def cpu(self) -> Floats:
        """The busiest replica's cores in each slot that has data, in rising order."""
        return known_in_order(self.usage.cpu[MAX])

    @cached_property
    def memory(self) -> Floats:
        return known_in_order(self.usage.memory[MAX])

    @cached_property
    def memory_peak(self) -> int:
        """The highest sample on record, before the window too. 0 where there is none."""
        return math.ceil(max([self._window_peak, *self.usage.earlier_peaks.values()]))

    @cached_property
    def _window_peak(self) -> int:
        """The grid rounds up to seven digits, and a run has the exact sample."""
        rounded = math.ceil(self.memory[-1]) if len(self.memory) else 0
        exact = max((run.memory_peak or 0 for run in self.usage.run_pieces), default=0)
        return exact if math.isclose(exact, rounded, rel_tol=2**-22) else rounded

    @cached_property
    def kills(self) -> Sequence[Kill]:
        """In time order. A live pod's status shows its last kill even where no metric does."""
        recorded, window = self.usage.kills, self.usage.window
        live = [
            kill
            for pod in self.workload.pods
            for kill in _kills_in_status(pod, self.member.container.name)
            if window.start < kill.at <= window.end
            and not any(other.pod == kill.pod and abs(other.at - kill.at) <= _SAME_KILL for other in recorded)
        ]
        return sorted([*recorded, *live], key=lambda kill: kill.at)

    @cached_property
    def _hours_with(self) -> dict[str, NDArray[np.bool_]]:
        cpu = np.fmax.reduce(self.usage.cpu[MAX].reshape(-1, SLOTS_PER_HOUR), axis=1)
        return {CPU: cpu >= 0, MEMORY: self.usage.memory[MAX] >= 0}

    def hours(self, resource: str) -> int:
        return int(np.count_nonzero(self._hours_with[resource]))

    def coverage(self, resource: str) -> float:
        return self.hours(resource) / max(self.hours_alive, 1)

    @cached_property
    def hours_alive(self) -> int:
        """Hours in which a pod is known to have existed. A night at zero replicas is not missing data."""
        window = self.usage.window
        alive = self._hours_with[CPU] | self._hours_with[MEMORY]
        if not alive.all():
            spans = [(run.start, run.end) for run in self.usage.runs]
            if self.member.role != "init" and not self.workload.runs_to_completion:
                starts = (seconds_of(pod.status.start_time) for pod in self.workload.active_pods)
                spans += [(min(filter(None, starts), default=window.end), window.end)]
            for start, end in spans:  # Whole hours only: a pod's first minutes may precede its first scrape.
                alive[max(0, -(-(start - window.start) // HOUR)) : max(0, (end - window.start) // HOUR)] = True
        return int(np.count_nonzero(alive))

    @cached_property
    def throttled_hours(self) -> int:
        return int(np.count_nonzero(self.usage.throttling > THROTTLED_SHARE))

    @cached_property
    def observed(self) -> Observed:
        def percentiles(ordered: Floats, scale: int, peak: int) -> Percentiles:
            p50, p95, p99 = (min(round(quantile(ordered, share) * scale), peak) for share in (0.5, 0.95, 0.99))
            return Percentiles(p50, p95, p99, peak)

        hours = min((self.hours(resource) for resource in (CPU, MEMORY) if self.hours(resource)), default=0)
        return Observed(
            percentiles(self.cpu, 1000, round(float(self.cpu[-1]) * 1000)) if len(self.cpu) else None,
            percentiles(self.memory, 1, self._window_peak) if len(self.memory) else None,
            hours,
            round(hours / max(self.hours_alive, 1), 4),
            len(self.kills),
            self.throttled_hours,
        )


def _kills_in_status(pod: Pod, name: str) -> Iterator[Kill]:
    for status in pod.status.all_containers:
        if status.name == name:
            for end in filter(None, (status.state.terminated, status.last_state.terminated)):
                if end.reason == "OOMKilled" and (at := seconds_of(end.finished_at)):
                    limits = [
                        each.resources.limits.get(MEMORY) for each in pod.spec.all_containers if each.name == name
                    ]
                    limit = limits[0] if limits else None
                    yield Kill(pod.metadata.name, at, whole_units(MEMORY, limit.millis) if limit else None)
