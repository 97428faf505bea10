"""Usage for tests, made without a server."""

import copy
from collections import defaultdict

import numpy as np

from tests.builders import NOW, a_snapshot
from trimtab.model.clock import DAY, HOUR
from trimtab.model.quantity import MI
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import History, Key, Kill, NamespaceUsage, Window
from trimtab.policy.loading import load_policies
from trimtab.policy.selection import PolicySet
from trimtab.sizing.cluster import size_cluster


class Usage:
    def __init__(self, days=14, end=NOW):
        self.window = Window(end - days * DAY, end)
        self.hours = self.window.hours
        self.lives, self.kills = defaultdict(list), defaultdict(list)

    def pod(self, cpu, memory, hours=None, key=("Deployment", "web", "app"), throttled=None, **fields):
        """Millicores and mebibytes, each a number or a series. `hours` is a range of the window's hours."""
        hours = hours or range(self.hours)

        def track(values, per_hour, scale):
            series = np.broadcast_to(np.asarray(values, float), len(hours) * per_hour) * scale
            known = np.flatnonzero(series >= 0)
            return Track.of(known + hours.start * per_hour, series[known]) if len(known) else None

        lives = self.lives[Key(*key)]
        tracks = track(np.nan if cpu is None else cpu, 12, 0.001), track(np.nan if memory is None else memory, 1, MI)
        throttling = None if throttled is None else track(throttled, 1, 1)
        lives.append(Life(f"pod-{len(lives)}", 1, cpu=tracks[0], memory=tracks[1], throttling=throttling, **fields))
        return self

    def killed(self, limit, key=("Deployment", "web", "app")):
        self.kills[Key(*key)].append(Kill("pod-0", self.window.end - 5 * HOUR, limit and limit * MI))
        return self

    @property
    def history(self):
        usage = NamespaceUsage(self.window, reduce_to_blocks(self.window.by_day(), self.lives, self.kills))
        return History("test", self.window, lambda namespace: usage)


def sizes_of(usage, *manifests, policy=None):
    snapshot = a_snapshot(*manifests, history=usage.history if isinstance(usage, Usage) else usage)
    return size_cluster(snapshot, PolicySet(load_policies(snapshot.cluster).or_refused().policies, policy))


def advice_of(usage, *manifests, **options):
    return sizes_of(usage, *manifests, **options).workloads[0].containers[0]


def applied(manifests, changes):
    """The manifests with the changes made, as a person would make them."""
    manifests = copy.deepcopy(list(manifests))
    for change in changes:
        (place,) = [
            each
            for each in manifests
            if (each["kind"], each["metadata"]["name"]) == (change.object.kind, change.object.name)
        ]
        if change.container:
            spec = place["spec"].get("jobTemplate", place)["spec"]["template"]["spec"]
            (place,) = [
                each for each in spec["containers"] + spec["initContainers"] if each["name"] == change.container
            ]
        for step in change.field[:-1]:
            place = place[step]
        place[change.field[-1]] = change.new
    return manifests
