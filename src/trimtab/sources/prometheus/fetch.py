"""Fetches one batch and reduces it to blocks.

Queries aggregate nothing: `max by` nearly doubles the server's time, and numpy does the same for next to nothing.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from trimtab.model.clock import HOUR
from trimtab.model.ownership import Ownership
from trimtab.model.reduction import Doubles, Life, Track, highest, reduce_to_blocks
from trimtab.model.usage import SLOT, SLOTS_PER_HOUR, Key, Kill, Window
from trimtab.sources.cache import Piece, Provenance
from trimtab.sources.prometheus.batch import Asker, ContainerId
from trimtab.sources.prometheus.client import Labels, Series
from trimtab.sources.prometheus.kills import find_kills, oom_selectors
from trimtab.sources.prometheus.owners import OWNER_METRICS, Origin, RecordedOwners, workload_of
from trimtab.sources.prometheus.past_sizes import Wanted, past_sizes
from trimtab.sources.prometheus.promql import in_short_groups, one_of
from trimtab.sources.prometheus.scope import CPU_METRIC, MEMORY_METRIC

Lives = dict[ContainerId, dict[str, Life]]
"""By cAdvisor's `id` label, which a restart changes and a second scrape does not."""


def fetch_batch(asker: Asker, ownership: Ownership, now: int, settled: int) -> dict[str, list[Piece]]:
    """For each namespace, a piece for each day of the batch, with one more cut at `settled`."""
    window = asker.batch.window
    parts = [*window.overlap(Window(0, settled)).by_day(), *window.overlap(Window(settled, now)).by_day()]
    cpu = asker.prometheus.stepped(f"rate({asker.cadvisor(CPU_METRIC)}[5m])", *window, SLOT)
    memory = asker.hourly("max_over_time", asker.cadvisor(MEMORY_METRIC))
    lives: Lives = defaultdict(dict)
    for labels, track in _sum_cores(cpu):
        life = _life(lives, labels)
        life.cpu = highest(life.cpu, track)
    for labels, track in memory:
        life = _life(lives, labels)
        life.memory = highest(life.memory, track)
    for container, track in _throttling(asker).items():
        if container in lives:
            next(iter(lives[container].values())).throttling = track

    index = asker.prometheus.series([*map(asker.state, OWNER_METRICS), *oom_selectors(asker)], window)
    owners = RecordedOwners(index)
    kills = find_kills(asker, index, now)
    wanted = {
        container: Wanted(owners.revision(*container[:2]), _whole_hours(own.values()))
        for container, own in lives.items()
    }
    sizes = past_sizes(asker, wanted) if index else {}

    origins: dict[str, dict[Origin, tuple[str, str] | None]] = defaultdict(dict)
    keyed_lives: dict[str, dict[Key, list[Life]]] = defaultdict(lambda: defaultdict(list))
    keyed_kills: dict[str, dict[Key, list[Kill]]] = defaultdict(lambda: defaultdict(list))
    for container in lives.keys() | kills.keys():
        namespace, pod, name = container
        origin = owners.origin(namespace, pod)
        if origin not in origins[namespace]:
            origins[namespace][origin] = workload_of(origin, namespace, ownership)
        if owner := origins[namespace][origin]:
            for life in _distinct(lives.get(container, {})):
                life.revision, life.size = wanted[container].revision, sizes.get(container)
                keyed_lives[namespace][Key(*owner, name)].append(life)
            keyed_kills[namespace][Key(*owner, name)] += kills.get(container, ())

    repeated, sums = _repeating_jobs(memory), _hourly_sums(memory, window)
    return {
        namespace: [
            Piece(
                block,
                Provenance(
                    sorted(origins[namespace].items()),
                    sorted(repeated[namespace]),
                    _witness(sums[namespace], window, block.window),
                ),
            )
            for block in reduce_to_blocks(parts, keyed_lives[namespace], keyed_kills[namespace])
        ]
        for namespace in asker.batch.namespaces
    }


def fetch_witnesses(asker: Asker) -> dict[str, float]:
    """What `Provenance.witness` would hold now, for a batch of one hour."""
    query = f"sum by (namespace) (max_over_time({asker.cadvisor(MEMORY_METRIC)}[1h]))"
    answer = asker.prometheus.instant(query, asker.batch.window.end)
    return {labels.namespace: float(track.values[0]) for labels, track in answer}


def _hourly_sums(memory: list[Series], window: Window) -> dict[str, Doubles]:
    sums: dict[str, Doubles] = defaultdict(lambda: np.zeros(window.hours))
    for labels, track in memory:
        sums[labels.namespace][track.first : track.stop] += np.fmax(track.values, 0)
    return sums


def _witness(sums: Doubles, window: Window, day: Window) -> tuple[int, float]:
    first = (day.start - window.start) // HOUR
    own = sums[first : first + day.hours]
    hour = max(np.flatnonzero(own).tolist(), default=day.hours - 1)
    return day.start + hour * HOUR, float(own[hour])


def _container(labels: Labels) -> ContainerId:
    return labels.namespace, labels.pod, labels.container


def _life(lives: Lives, labels: Labels) -> Life:
    own = lives[_container(labels)]
    if labels.id not in own:
        own[labels.id] = Life(labels.pod, zlib.crc32(labels.id.encode()), labels.node or labels.instance)
    return own[labels.id]


def _whole_hours(lives: Iterable[Life]) -> range:
    tracks = [life.cpu for life in lives if life.cpu]
    first, stop = min((track.first for track in tracks), default=0), max((track.stop for track in tracks), default=0)
    return range(first // SLOTS_PER_HOUR, stop // SLOTS_PER_HOUR)


def _distinct(lives: dict[str, Life]) -> Iterable[Life]:
    """The kubelet's /metrics/resource repeats cAdvisor's series without an `id`, which is no second life."""
    if "" not in lives or len(lives) == 1:
        return lives.values()
    copy = lives.pop("")
    for life in lives.values():
        life.throttling = life.throttling or copy.throttling
    return [*lives.values(), Life(copy.pod, cpu=copy.cpu, memory=copy.memory, is_copy=True)]


def _sum_cores(series: list[Series]) -> list[Series]:
    """An old cAdvisor reports each core apart, as cpu="cpu00" and so on."""
    cores: dict[tuple[ContainerId, str], dict[str, Series]] = defaultdict(dict)
    whole = []
    for labels, track in series:
        if labels.cpu in ("", "total"):
            whole.append(Series(labels, track))
        else:
            own = cores[_container(labels), labels.id]
            own[labels.cpu] = Series(labels, highest(own[labels.cpu].track if labels.cpu in own else None, track))
    for own in cores.values():
        labels, tracks = next(iter(own.values())).labels, [each.track for each in own.values()]
        span = highest(*tracks)
        total = np.nansum([track.over(span.first, span.stop) for track in tracks], axis=0)
        whole.append(Series(labels, Track(span.first, np.where(span.values >= 0, total, np.nan))))
    return whole


def _throttling(asker: Asker) -> dict[ContainerId, Track]:
    """Most containers are never throttled, so the period count is read only for the names of those that were."""

    def by_container(series: Iterable[Series]) -> dict[ContainerId, Track]:
        tracks: dict[ContainerId, Track] = {}
        for labels, track in series:
            tracks[_container(labels)] = highest(tracks.get(_container(labels)), track)
        return tracks

    throttled = by_container(
        asker.hourly("increase", asker.cadvisor("container_cpu_cfs_throttled_periods_total"), " > 0")
    )
    groups = list(in_short_groups({pod for _, pod, _ in throttled}))
    matchers = (
        [one_of("pod", group) for group in groups]
        if len(groups) <= 4
        else [one_of("namespace", {key[0] for key in throttled})]
    )
    periods = by_container(
        series
        for matcher in matchers
        for series in asker.hourly("increase", asker.cadvisor("container_cpu_cfs_periods_total", matcher), " > 0")
    )
    return {
        container: Track(track.first, np.minimum(track.values / periods[container].over(track.first, track.stop), 1))
        for container, track in throttled.items()
        if container in periods
    }


def _repeating_jobs(series: list[Series]) -> dict[str, set[str]]:
    jobs: dict[ContainerId, set[str]] = defaultdict(set)
    for labels, _ in series:
        jobs[_container(labels)].add(labels.job)
    repeated: dict[str, set[str]] = defaultdict(set)
    for (namespace, _, _), names in jobs.items():
        if len(names) > 1:
            repeated[namespace] |= names
    return repeated
