"""A seeded fleet of Deployments in a real control plane, with 14 days of their history in a real Prometheus."""

import time
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tests.builders import a_container, a_deployment, a_node
from tests.lab.control_plane import control_plane
from tests.lab.processes import wait_for
from tests.lab.prometheus import prometheus
from tests.lab.scrapes import cadvisor, deployment_pods, scrapes, state
from trimtab.model.clock import DAY, iso_time
from trimtab.model.quantity import MI

DAYS = 14
REVISIONS = 4
_ALPHABET = list("bcdfghjklmnpqrstvwxz2456789")


class App(NamedTuple):
    namespace: str
    name: str
    replicas: int
    containers: dict
    """Each container's usual cores and bytes, and whether it has a CPU limit."""


class Fleet(NamedTuple):
    plane: object
    prometheus: object
    peaks: dict
    """The highest memory sample of each namespace, workload and container."""


def _apps(count, namespaces, random):
    for index in range(count):
        names = ["app", "proxy"][: 1 + (random.random() < 0.53)]
        containers = {
            name: (random.lognormal(-2.5, 1), random.lognormal(5.5, 0.7) * MI, random.random() < 0.5) for name in names
        }
        # Every other name is a prefix of the next, as `api` is of `api-gateway`.
        name = f"svc{index // 2}" + ("-gateway" if index % 2 else "")
        yield App(f"team-{index // 2 % namespaces}", name, int(random.integers(1, 6)), containers)


def _manifest(app):
    containers = [
        a_container(name, cpu="500m", memory="1Gi", memory_limit="1Gi", cpu_limit="1" if is_limited else None)
        for name, (_, _, is_limited) in app.containers.items()
    ]
    return a_deployment(app.name, *containers, namespace=app.namespace, replicas=app.replicas)


class _Life(NamedTuple):
    app: App
    replica_set: str
    pods: list
    start: int
    end: int


def _lives(app, live_pods, now, random):
    rollouts = np.sort(random.integers(now - (DAYS - 1) * DAY, now - DAY // 2, REVISIONS - 1)).tolist()
    for start, end in zip([now - DAYS * DAY, *rollouts], [*rollouts, now], strict=True):
        replica_set = f"{app.name}-{''.join(random.choice(list('456789bcdf'), 10))}"
        pods = [f"{replica_set}-{''.join(random.choice(_ALPHABET, 5))}" for _ in range(app.replicas)]
        if end == now:
            pods, replica_set = live_pods, live_pods[0].rpartition("-")[0]
        yield _Life(app, replica_set, pods, start, end)


class _Scraper:
    """Makes a day of series at a time, since all 14 would not fit in memory at the larger sizes."""

    def __init__(self, all_signals, random):
        self.all_signals, self.random, self.peaks, self._counters = all_signals, random, {}, {}

    def series(self, life, start, end):
        times = scrapes(life.start, life.end, offset=life.start % 53)
        times = times[(times >= start) & (times < end)]
        if not len(times):
            return
        namespace, suffixes = life.app.namespace, [pod.rpartition("-")[2] for pod in life.pods]
        yield from deployment_pods(namespace, life.app.name, life.replica_set, suffixes, times)
        for pod in life.pods:
            yield from state(
                "pod_status_phase", times[times > life.end - 3600], namespace=namespace, pod=pod, phase="Running"
            )
            for container in life.app.containers:
                yield from map(self._continued, self._container(life, pod, container, times))

    def _container(self, life, pod, container, times):
        app, random = life.app, self.random
        usual_cores, usual_bytes, is_limited = app.containers[container]
        rhythm = 1 + 0.4 * np.sin(2 * np.pi * times / DAY)
        cores = usual_cores * rhythm * random.lognormal(0, 0.25, len(times))
        spikes = np.where(random.random(len(times)) < 2e-5, 2.5, 1)
        memory = (usual_bytes * (0.9 + 0.1 * rhythm) * random.lognormal(0, 0.01, len(times)) * spikes) // 4096 * 4096
        key = app.namespace, app.name, container
        self.peaks[key] = max(self.peaks.get(key, 0), memory.max())
        throttled = np.clip(cores - 0.6, 0, 0.9) if self.all_signals and is_limited else None
        yield from cadvisor(app.namespace, pod, container, times, cores, memory, throttled=throttled)
        if self.all_signals:
            own = {"namespace": app.namespace, "pod": pod, "container": container}
            is_killed = (times > (life.start + life.end) // 2) & (sum(pod.encode()) % 50 == 0)
            yield from state("pod_container_status_restarts_total", times, is_killed, **own)
            yield from state("pod_container_status_last_terminated_reason", times[is_killed], reason="OOMKilled", **own)
            sizes = [("requests", "cpu", 0.5), ("requests", "memory", 2**30), ("limits", "memory", 2**30)]
            for field, resource, value in sizes + [("limits", "cpu", 1)] * is_limited:
                yield from state(f"pod_container_resource_{field}", times, value, resource=resource, **own)

    def _continued(self, series):
        if not series.labels["__name__"].startswith("container_cpu"):
            return series
        key = series.labels["__name__"], series.labels["id"]
        values = series.values + self._counters.get(key, 0)
        self._counters[key] = values[-1] + (values[-1] - values[0]) / len(values)
        return series._replace(values=values)


@contextmanager
def fleet(deployments, namespaces, all_signals, seed):
    random = np.random.default_rng(seed)
    apps = list(_apps(deployments, namespaces, random))
    with control_plane() as plane, prometheus() as server:
        plane.create(*(a_node(f"node-{index}", cpu="64", memory="256Gi") for index in range(deployments // 20 + 1)))
        for namespace in dict.fromkeys(app.namespace for app in apps):
            plane.namespace(namespace)
        plane.create(*map(_manifest, apps))
        live = {}
        for namespace in dict.fromkeys(app.namespace for app in apps):
            count = sum(app.replicas for app in apps if app.namespace == namespace)
            for pod in plane.start_pods(namespace, count, iso_time(int(time.time()) - DAY // 2)):
                live.setdefault((namespace, pod["metadata"]["labels"]["app"]), []).append(pod["metadata"]["name"])
        now = int(time.time())
        lives = [life for app in apps for life in _lives(app, live[app.namespace, app.name], now, random)]
        scraper = _Scraper(all_signals, random)
        for start in range(now - DAYS * DAY, now, DAY // 2):
            server.write([each for life in lives for each in scraper.series(life, start, start + DAY // 2)])
        _wait_until_idle(server)
        yield Fleet(plane, server, scraper.peaks)


def _wait_until_idle(server):
    def is_idle():
        before = server.cpu_seconds()
        time.sleep(5)
        return server.cpu_seconds() - before < 0.1

    time.sleep(65)  # Compaction is checked once a minute.
    wait_for(is_idle, "Prometheus to finish compacting", seconds=1200)
