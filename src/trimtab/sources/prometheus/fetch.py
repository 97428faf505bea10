"""Fetches one batch and reduces it to blocks.

Queries aggregate nothing: `max by` nearly doubles the server's time, and numpy does the same for next to nothing.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from trimtab.model.reduction import Life, Track, highest, reduce_to_blocks
from trimtab.model.usage import SLOT, SLOTS_PER_HOUR, Key, Kill, Window
from trimtab.sources.cache import Piece
from trimtab.sources.prometheus.batch import Asker, ContainerId
from trimtab.sources.prometheus.client import Labels, Series
from trimtab.sources.prometheus.kills import find_kills, oom_selectors
from trimtab.sources.prometheus.owners import OWNER_METRICS, RecordedOwners, Tracer, recorded_groups
from trimtab.sources.prometheus.past_sizes import Wanted, past_sizes
from trimtab.sources.prometheus.promql import in_short_groups, one_of
from trimtab.sources.prometheus.provenance import Ledger
from trimtab.sources.prometheus.queries import CPU_METRIC, CPU_QUERY, MEMORY_FUNCTION, MEMORY_METRIC

Lives = dict[ContainerId, dict[str, Life]]
"""By cAdvisor's `id` label, which a restart changes and a second scrape does not."""


def fetch_batch(asker: Asker, tracer: Tracer, now: int, settled: int) -> dict[str, list[Piece]]:
    """For each namespace, a piece for each day of the batch, with one more cut at `settled`."""
    window = asker.batch.window
    parts = [*window.overlap(Window(0, settled)).by_day(), *window.overlap(Window(settled, now)).by_day()]
    cpu = asker.prometheus.stepped(CPU_QUERY.format(asker.cadvisor(CPU_METRIC)), *window, SLOT)
    memory = asker.hourly(MEMORY_FUNCTION, asker.cadvisor(MEMORY_METRIC))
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
    owners = RecordedOwners(index, recorded_groups(asker))
    kills = find_kills(asker, index, now)
    origins = {container: owners.origin(*container[:2]) for container in lives.keys() | kills.keys()}
    traced = {pair: tracer.workload_of(*pair) for pair in {(origin, key[0]) for key, origin in origins.items()}}
    keys = {key: Key(*owner, key[2]) for key, origin in origins.items() if (owner := traced[origin, key[0]])}
    wanted = {key: Wanted(owners.revision(*key[:2]), _whole_hours(lives[key].values())) for key in keys if key in lives}
    sizes = past_sizes(asker, wanted) if index else {}

    keyed_lives: dict[str, dict[Key, list[Life]]] = defaultdict(lambda: defaultdict(list))
    keyed_kills: dict[str, dict[Key, list[Kill]]] = defaultdict(lambda: defaultdict(list))
    for container, key in keys.items():
        for life in _distinct(lives.get(container, {})):
            life.revision, life.size = wanted[container].revision, sizes.get(container)
            keyed_lives[container[0]][key].append(life)
        keyed_kills[container[0]][key] += kills.get(container, ())
    ledger = Ledger(window, memory, {key: (origin, traced[origin, key[0]]) for key, origin in origins.items()})
    return {
        namespace: [
            Piece(block, ledger.provenance(namespace, block.window))
            for block in reduce_to_blocks(parts, keyed_lives[namespace], keyed_kills[namespace])
        ]
        for namespace in asker.batch.namespaces
    }


def _life(lives: Lives, labels: Labels) -> Life:
    own = lives[labels.container_id]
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
            own = cores[labels.container_id, labels.id]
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
            tracks[labels.container_id] = highest(tracks.get(labels.container_id), track)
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
