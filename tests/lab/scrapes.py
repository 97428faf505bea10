"""The series that cAdvisor and kube-state-metrics would export for a pod."""

import hashlib

import numpy as np

from tests.lab.prometheus import Series


def scrapes(start, end, every=60, offset=17):
    """Real scrapes do not fall on the minute."""
    return np.arange(start + offset, end, every)


def _series(metric, labels, times, values):
    return Series({"__name__": metric, **labels}, times, np.broadcast_to(np.asarray(values, float), times.shape))


def _counter(times, per_second):
    return np.cumsum(np.diff(times, prepend=times[0]) * per_second)


def cadvisor(namespace, pod, container, times, cores, memory, life=0, throttled=None, **labels):
    """`cores`, `memory` and `throttled` are each a number, or one for each scrape."""
    identifier = hashlib.sha256(f"{namespace}/{pod}/{container}/{life}".encode()).hexdigest()
    labels = {
        "namespace": namespace,
        "pod": pod,
        "container": container,
        "id": f"/kubepods/burstable/{identifier}",
        "job": "kubelet",
        "metrics_path": "/metrics/cadvisor",
        "node": "node-1",
        **labels,
    }
    labels = {name: value for name, value in labels.items() if value is not None}
    series = [
        _series("container_cpu_usage_seconds_total", {"cpu": "total", **labels}, times, _counter(times, cores)),
        _series("container_memory_working_set_bytes", labels, times, memory),
    ]
    if throttled is not None:
        series.append(_series("container_cpu_cfs_periods_total", labels, times, _counter(times, 10)))
        series.append(
            _series("container_cpu_cfs_throttled_periods_total", labels, times, _counter(times, 10 * throttled).round())
        )
    return series


def state(metric, times, values=1, **labels):
    return [_series(f"kube_{metric}", {"job": "kube-state-metrics", **labels}, times, values)]


def owned(namespace, pod, kind, name, times, **labels):
    own = {"namespace": namespace, "owner_is_controller": "true", **labels}
    return state("pod_owner", times, pod=pod, owner_kind=kind, owner_name=name, **own)


def owned_through(kind, namespace, child, name, times, **labels):
    metric, label = ("job_owner", "job_name") if kind == "CronJob" else ("replicaset_owner", "replicaset")
    return state(metric, times, namespace=namespace, owner_kind=kind, owner_name=name, **{label: child}, **labels)


def deployment_pods(namespace, name, replica_set, suffixes, times, **labels):
    pods = [
        owned(namespace, f"{replica_set}-{suffix}", "ReplicaSet", replica_set, times, **labels) for suffix in suffixes
    ]
    return owned_through("Deployment", namespace, replica_set, name, times, **labels) + [
        each for own in pods for each in own
    ]
