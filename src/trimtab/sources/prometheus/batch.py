"""The unit of asking: some namespaces over some hours."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from trimtab.model.clock import DAY, HOUR, floor_to
from trimtab.model.usage import Window
from trimtab.sources.prometheus.client import Prometheus, Series
from trimtab.sources.prometheus.promql import one_of
from trimtab.sources.prometheus.scope import Scope

ContainerId = tuple[str, str, str]
"""A namespace, pod and container."""


class Batch(NamedTuple):
    namespaces: tuple[str, ...]
    window: Window

    def halves(self) -> tuple["Batch", "Batch"] | None:
        if (middle := len(self.namespaces) // 2) > 0:
            return Batch(self.namespaces[:middle], self.window), Batch(self.namespaces[middle:], self.window)
        start, end = self.window
        if self.window.hours < 2:
            return None
        cut = start + self.window.hours // 2 * HOUR
        cut = floor_to(cut, DAY) if floor_to(cut, DAY) > start else cut
        return Batch(self.namespaces, Window(start, cut)), Batch(self.namespaces, Window(cut, end))


@dataclass(frozen=True)
class Asker:
    """Asks about one batch."""

    prometheus: Prometheus
    scope: Scope
    batch: Batch

    def cadvisor(self, metric: str, *matchers: str) -> str:
        return self.scope.cadvisor(metric, self.batch.namespaces, *matchers)

    def state(self, metric: str, *matchers: str) -> str:
        return self.scope.state(metric, self.batch.namespaces, *matchers)

    def state_of(self, pods: Iterable[str], metric: str, *matchers: str, suffix: str = "") -> str:
        return self.state(metric, one_of(self.scope.state_label(metric, "pod"), pods, suffix), *matchers)

    def hourly(self, function: str, selector: str, condition: str = "") -> list[Series]:
        """A range function over each hour, and over the unfinished hour at the end, where a spike counts too."""
        start, end = window = self.batch.window
        series = self.prometheus.stepped(f"{function}({selector}[1h]){condition}", start, end, HOUR)
        if rest := (end - start) % HOUR:
            series += self.prometheus.instant(f"{function}({selector}[{rest}s]){condition}", end, window.hours - 1)
        return series
