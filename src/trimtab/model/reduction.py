"""Reduces each container life's series to the statistics of `usage`. Every source of series comes through here."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.clock import HOUR
from trimtab.model.usage import (
    COUNT,
    MAX,
    P85,
    P95,
    SLOT,
    SLOTS_PER_HOUR,
    SUM,
    Block,
    Floats,
    Key,
    Kill,
    Run,
    RunSize,
    Window,
    notable_runs,
)

Doubles = NDArray[np.float64]

_STARTUP_SLOTS = 2


class Track(NamedTuple):
    """Values in consecutive slots, counted from the start of a window. The first and last are never NaN."""

    first: int
    values: Doubles

    @classmethod
    def of(cls, slots: NDArray[np.int64], values: Doubles) -> "Track":
        """`slots` must rise strictly."""
        first, length = int(slots[0]), int(slots[-1] - slots[0]) + 1
        if length == len(values):
            return cls(first, values)
        spread = np.full(length, np.nan)
        spread[slots - first] = values
        return cls(first, spread)

    @property
    def stop(self) -> int:
        return self.first + len(self.values)

    def over(self, first: int, stop: int) -> Doubles:
        values = np.full(stop - first, np.nan)
        low, high = max(first, self.first), min(stop, self.stop)
        if low < high:
            values[low - first : high - first] = self.values[low - self.first : high - self.first]
        return values


def highest(*tracks: Track | None) -> Track:
    """Several views of one container, from a second scrape or across a restart, count once."""
    given = [track for track in tracks if track]
    if len(given) == 1:
        return given[0]
    first = min(track.first for track in given)
    values = np.full(max(track.stop for track in given) - first, np.nan)
    for track in given:
        part = values[track.first - first : track.stop - first]
        np.fmax(part, track.values, out=part)
    return Track(first, values)


@dataclass(slots=True)
class Life:
    """What a source measured of one container, from its start or restart to its end."""

    pod: str
    life: int = 0
    node: str = ""
    revision: str = ""
    cpu: Track | None = None
    memory: Track | None = None
    throttling: Track | None = None
    size: RunSize | None = None
    is_copy: bool = False
    """Its samples count, but it repeats other lives of the pod and is no run of its own."""


def reduce_to_blocks(
    days: Sequence[Window], lives: Mapping[Key, Sequence[Life]], kills: Mapping[Key, Sequence[Kill]]
) -> list[Block]:
    """One namespace's blocks. `days` are consecutive, none crosses midnight, and the tracks start with the first."""
    window = Window(days[0].start, days[-1].end)
    whole = Block.blank(window, sorted(lives.keys() | kills.keys()))
    runs: list[list[list[Run]]] = [[[] for _ in whole.keys] for _ in days]
    for row, key in enumerate(whole.keys):
        own = sorted(lives.get(key, ()), key=lambda life: (life.pod, life.life))
        _summarise(_by_pod([(life.pod, life.cpu) for life in own]), whole.cpu[row])
        _summarise(_by_pod([(life.pod, life.memory) for life in own]), whole.memory[row], round_up=True)
        for life in own:
            if track := life.throttling:
                worst = whole.throttling[row, track.first : track.stop]
                np.fmax(worst, track.values, out=worst, casting="same_kind")
            for day, run in () if life.is_copy else _daily_runs(life, window, days):
                runs[day][row].append(run)
    whole = replace(
        whole, kills=[sorted(kills.get(key, ()), key=lambda kill: (kill.at, kill.pod)) for key in whole.keys]
    )
    return [_day_block(whole.within(day), day_runs) for day, day_runs in zip(days, runs, strict=True)]


def _day_block(block: Block, runs: list[list[Run]]) -> Block:
    """Keeps only the containers that the day saw, so that one-off Jobs do not fill every day with blanks."""
    measured = (block.cpu[:, COUNT] > 0).sum(axis=1) + (block.memory[:, COUNT] > 0).sum(axis=1)
    rows = [row for row in range(len(block.keys)) if measured[row] or block.kills[row]]
    return Block(
        block.window,
        [block.keys[row] for row in rows],
        block.cpu[rows],
        block.memory[rows],
        block.throttling[rows],
        [notable_runs(sorted(runs[row], key=lambda run: run.start)) for row in rows],
        [block.kills[row] for row in rows],
    )


def _by_pod(tracks: Sequence[tuple[str, Track | None]]) -> list[Track]:
    parts: dict[str, list[Track]] = defaultdict(list)
    for pod, track in tracks:
        if track:
            parts[pod].append(track)
    return [highest(*own) for own in parts.values()]


def _lanes(pods: Sequence[Track], slots: int) -> Doubles:
    """Pods that never overlap share a row, so the work follows the replica count and not the number of pods."""
    free: list[tuple[int, int]] = []
    placed = []
    for track in sorted(pods, key=lambda track: track.first):
        lane = heapq.heappop(free)[1] if free and free[0][0] <= track.first else len(free)
        heapq.heappush(free, (track.stop, lane))
        placed.append((lane, track))
    lanes = np.full((len(free), slots), np.nan)
    for lane, track in placed:
        lanes[lane, track.first : track.stop] = track.values
    return lanes


def _summarise(pods: Sequence[Track], out: Floats, round_up: bool = False) -> None:
    if not pods:
        return
    lanes = _lanes(pods, out.shape[1])
    present = lanes == lanes
    count = present.sum(axis=0)
    peak = np.fmax.reduce(lanes, axis=0)
    out[MAX] = peak
    if round_up:  # float32 keeps seven digits, and a peak must not shrink.
        np.nextafter(out[MAX], np.float32(np.inf), out=out[MAX], where=out[MAX] < peak)
    out[P95] = out[P85] = out[MAX]
    out[SUM] = np.add.reduce(lanes, axis=0, where=present)
    out[COUNT] = count
    out[SUM:, count == 0] = np.nan
    if len(lanes) > 6:  # By nearest rank, both percentiles of six or fewer replicas are their maximum.
        lanes.sort(axis=0)
        for statistic, percent in ((P95, 95), (P85, 85)):
            rank = np.maximum(-(-count * percent // 100), 1)
            np.copyto(out[statistic], lanes[rank - 1, np.arange(len(rank))], where=rank < count, casting="same_kind")


def _daily_runs(life: Life, window: Window, days: Sequence[Window]) -> list[tuple[int, Run]]:
    cpu, memory = life.cpu, life.memory
    # CPU dates a life to five minutes. A life too short to have a rate has only its hours of memory.
    spans = [(track.first * step, track.stop * step) for track, step in ((cpu, SLOT), (memory, HOUR)) if track]
    if not spans:
        return []
    start, end = spans[0]
    if cpu and memory:
        start, end = min(start, spans[1][0] + HOUR - SLOT), max(end, spans[1][1] - HOUR + SLOT)
    start, end = window.start + start, min(window.start + end, window.end)
    hourly = np.fmax(memory.values, -1).tolist() if memory else []
    runs = []
    for index, day in enumerate(days):
        if day.end <= start or day.start >= end:
            continue
        first_hour = (day.start - window.start) // HOUR
        startup = peak = peak_hour = None
        if cpu and start >= day.start and cpu.first < (first_hour + day.hours + 1) * SLOTS_PER_HOUR:
            startup = round(float(np.fmax.reduce(cpu.values[:_STARTUP_SLOTS])), 4)
        if memory:
            low = max(0, first_hour - memory.first)
            own = hourly[low : max(0, first_hour + day.hours - memory.first)]
            if own and (worst := max(own)) >= 0:
                peak, peak_hour = int(-(-worst // 1)), window.start + (memory.first + low + own.index(worst)) * HOUR
        span = max(start, day.start), min(end, day.end)
        runs.append(
            (index, Run(life.pod, life.life, life.node, life.revision, *span, startup, peak, peak_hour, life.size))
        )
    return runs
