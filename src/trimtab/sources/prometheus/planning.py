"""Cuts what is missing into batches that are large enough to be efficient and small enough to be harmless."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from trimtab.model.clock import DAY, HOUR, floor_to
from trimtab.model.usage import SLOTS_PER_HOUR, Window
from trimtab.sources.prometheus.batch import Batch
from trimtab.sources.prometheus.promql import in_short_groups

_FEWEST_POINTS, _MOST_POINTS = 200_000, 1_500_000  # The larger is about 50 MiB of JSON.
_BATCHES_TO_OVERLAP = 12  # With fewer, the server would sit idle while we decode.
_MOST_HOURS = 30 * 24  # Within 11,000 steps, and the 32 days that managed stores allow.


def plan_batches(missing: Mapping[str, Iterable[Window]], containers: Mapping[str, int]) -> list[Batch]:
    """`containers` estimates how many run at once in each namespace."""
    by_window: dict[Window, list[str]] = defaultdict(list)
    for namespace, windows in missing.items():
        for window in _coalesced(windows):
            by_window[window].append(namespace)
    total = sum(points(Batch(tuple(names), window), containers) for window, names in by_window.items())
    budget = min(max(total // _BATCHES_TO_OVERLAP, _FEWEST_POINTS), _MOST_POINTS)
    longest = min(2 * budget, _MOST_POINTS)  # A cut repeats every small query, so a little excess is better.
    return [
        Batch(group, part)
        for window, names in sorted(by_window.items())
        for group in _packed(names, containers, budget // (window.hours * SLOTS_PER_HOUR))
        for part in _cut(window, longest // (sum(containers[name] for name in group) * SLOTS_PER_HOUR))
    ]


def points(batch: Batch, containers: Mapping[str, int]) -> int:
    return sum(containers[name] for name in batch.namespaces) * batch.window.hours * SLOTS_PER_HOUR


def _coalesced(windows: Iterable[Window]) -> list[Window]:
    joined: list[Window] = []
    for window in sorted(window for window in windows if window.hours):
        if joined and joined[-1].end == window.start:
            window = Window(joined.pop().start, window.end)
        joined.append(window)
    return joined


def _packed(namespaces: list[str], containers: Mapping[str, int], room: int) -> Iterator[tuple[str, ...]]:
    for names in in_short_groups(namespaces):
        group: list[str] = []
        used = 0
        for name in names:
            if group and used + containers[name] > room:
                yield tuple(group)
                group, used = [], 0
            group.append(name)
            used += containers[name]
        yield tuple(group)


def _cut(window: Window, hours: int) -> list[Window]:
    """At midnights, or else at equal parts of a day, so that a day is seldom spread over two batches."""
    hours = min(hours, _MOST_HOURS)
    if window.hours <= hours:
        return [window]
    step = hours // 24 * DAY or max(part for part in (1, 2, 3, 4, 6, 8, 12) if part <= max(hours, 1)) * HOUR
    starts = range(floor_to(window.start, min(step, DAY)), window.end, step)
    return [window.overlap(Window(start, start + step)) for start in starts]
