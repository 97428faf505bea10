"""The demo's usage: seeded noise on a working-day rhythm, cut off where a limit would cut it off."""

import zlib
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from trimtab.model.clock import DAY, HOUR, floor_to
from trimtab.model.quantity import MI
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import SLOT, SLOTS_PER_HOUR, Key, Kill, NamespaceUsage
from trimtab.sources.demo.apps import APPS, REVISION, WINDOW, App, Part


def demo_usage(namespace: str) -> NamespaceUsage:
    lives: dict[Key, list[Life]] = defaultdict(list)
    kills: dict[Key, list[Kill]] = defaultdict(list)
    for app in (app for app in APPS if app.namespace == namespace):
        for part in app.parts:
            key = Key(app.kind, app.name, part.name)
            for index, (first_hour, hours) in enumerate(_lifetimes(app)):
                life, killed_at = _life(app, part, app.pod_name(index), first_hour, hours)
                lives[key].append(life)
                kills[key] += [Kill(life.pod, at, (part.memory_limit or 0) * MI) for at in killed_at]
    return NamespaceUsage(WINDOW, reduce_to_blocks(WINDOW.by_day(), lives, kills))


def _lifetimes(app: App) -> Iterator[tuple[int, int]]:
    if app.kind == "CronJob":
        nights = range(floor_to(WINDOW.start, DAY) + DAY + 2 * HOUR, WINDOW.end, DAY)
        return (((night - WINDOW.start) // HOUR, 1) for night in nights)
    hours = min(app.age // HOUR, WINDOW.hours)
    return ((WINDOW.hours - hours, hours) for _ in range(app.replicas))


def _life(app: App, part: Part, pod: str, first_hour: int, hours: int) -> tuple[Life, list[int]]:
    random = np.random.default_rng(zlib.crc32(f"{app.namespace}/{pod}/{part.name}".encode()))
    times = WINDOW.start + first_hour * HOUR + SLOT * np.arange(hours * SLOTS_PER_HOUR)
    is_weekend = (times // DAY + 3) % 7 >= 5
    busy = np.sin(2 * np.pi * (times % DAY / DAY - 1 / 3)) * np.where(is_weekend, 0.3, 1)
    wanted = part.cpu_used / 1000 * (1 + 0.45 * busy) * random.lognormal(0, 0.16, len(times))
    cpu = np.minimum(wanted, (part.cpu_limit or np.inf) / 1000)
    throttled = (wanted > 0.95 * (part.cpu_limit or np.inf) / 1000).reshape(hours, -1).mean(axis=1)
    needed = part.memory_used * MI * (1 + 0.1 * busy[::SLOTS_PER_HOUR]) * random.lognormal(0, 0.045, hours)
    limit = (part.memory_limit or np.inf) * MI
    life = Life(
        pod,
        revision=f"{app.name}-{REVISION}" if app.kind == "Deployment" else "",
        cpu=Track(first_hour * SLOTS_PER_HOUR, cpu),
        memory=Track(first_hour, np.floor(np.minimum(needed, limit))),
        throttling=Track(first_hour, throttled) if throttled.any() else None,
        size=(part.cpu, part.cpu_limit, part.memory * MI, part.memory_limit and part.memory_limit * MI),
    )
    return life, (times[::SLOTS_PER_HOUR][needed > limit] + HOUR // 2).tolist()
