"""One shop's three days of history in a real Prometheus, with a trap for each way of misreading it."""

import numpy as np
import pytest
import yaml

from tests.builders import NOW, a_container, a_cron_job, a_deployment, a_sidecar
from tests.lab.prometheus import prometheus
from tests.lab.scrapes import cadvisor, deployment_pods, owned, owned_through, scrapes, state
from trimtab.model.clock import DAY, HOUR
from trimtab.model.quantity import MI

START = NOW - 3 * DAY
ALL = scrapes(START, NOW + HOUR)
ROLLOUT = NOW - DAY - 1000
KILL = NOW - 30 * HOUR + 100


def sized(name="app", **fields):
    return a_container(name, "1", "1Gi", **{"memory_limit": "1Gi", **fields})


MANIFESTS = [
    *(a_deployment(name, sized()) for name in ("api", "api-gateway", "twice", "killed", "healed", "cores", "silent")),
    a_deployment("slow", sized(cpu_limit="1")),
    a_deployment("meshed", sized(), init=[a_sidecar(cpu="100m", memory="64Mi")]),
    a_cron_job("report", sized()),
    a_deployment("api", sized(), namespace="bare"),
    a_deployment("api-gateway", sized(), namespace="bare"),
]


def pod_of(name, times, cores, memory, revision="6d4f9c7b85", **labels):
    owners = deployment_pods("shop", name, f"{name}-{revision}", ["x7k2p"], times)
    return owners + cadvisor("shop", f"{name}-{revision}-x7k2p", "app", times, cores, memory, **labels)


def about(name, metric, times, values=1, container="app", **labels):
    return state(metric, times, values, namespace="shop", pod=f"{name}-6d4f9c7b85-x7k2p", container=container, **labels)


def _api():
    old, new = ALL[ALL < ROLLOUT], ALL[ALL >= ROLLOUT]
    yield from pod_of("api", old, 0.1, np.where(old == old[777], 700 * MI + 1, 100 * MI), revision="old")
    yield from pod_of("api", new, 0.1, np.where(new == NOW + 617, 900 * MI, 100 * MI))
    yield from cadvisor("shop", "api-6d4f9c7b85-x7k2p", "POD", new, 9, 9000 * MI)
    yield from cadvisor("shop", "api-6d4f9c7b85-x7k2p", None, new, 9, 9000 * MI)
    yield from pod_of("api-gateway", ALL, 2, 3000 * MI)
    for resource, value in (("cpu", 0.75), ("memory", 512 * MI)):
        yield from state(
            "pod_container_resource_requests",
            old,
            value,
            namespace="shop",
            pod="api-old-x7k2p",
            container="app",
            resource=resource,
        )
    for name, cores, memory in (("api", 0.1, 100), ("api-gateway", 2, 3000), ("api-gone", 4, 4000)):
        yield from cadvisor("bare", f"{name}-6d4f9c7b85-x7k2p", "app", ALL, cores, memory * MI)


def _twice():
    pod, before, after = "twice-6d4f9c7b85-x7k2p", ALL[ALL < ROLLOUT + 120], ALL[ALL >= ROLLOUT]
    yield from deployment_pods("shop", "twice", "twice-6d4f9c7b85", ["x7k2p"], ALL)
    yield from deployment_pods("shop", "twice", "twice-6d4f9c7b85", ["x7k2p"], ALL, job="opencost")
    for job in ("kubelet", "cadvisor"):
        yield from cadvisor("shop", pod, "app", before, 0.5, 200 * MI, job=job)
        yield from cadvisor("shop", pod, "app", after, 0.5, 200 * MI, life=1, job=job)
    yield from cadvisor("shop", pod, "app", ALL, 0.5, 200 * MI, id=None, metrics_path="/metrics/resource")
    yield from pod_of("cores", ALL, 0.2, 100 * MI, cpu="cpu00")
    yield from cadvisor("shop", "cores-6d4f9c7b85-x7k2p", "app", ALL, 0.3, 100 * MI, cpu="cpu01")


def _kills():
    yield from pod_of("killed", ALL, 0.1, 300 * MI)
    yield from about(
        "killed", "pod_container_status_restarts_total", ALL, (ALL > KILL + 60) * 1 + (ALL > KILL + 9 * HOUR)
    )
    yield from about("killed", "pod_container_status_last_terminated_reason", ALL[ALL > KILL], reason="OOMKilled")
    yield from about("killed", "pod_container_resource_limits", ALL, 2048 * MI, resource="memory")
    yield from pod_of("healed", ALL, 0.1, 300 * MI)
    yield from about("healed", "pod_container_status_restarts_total", ALL, 1 + (ALL > KILL))
    yield from about("healed", "pod_container_status_last_terminated_reason", ALL[ALL < KILL], reason="OOMKilled")
    yield from about("healed", "pod_created", ALL, START - 40 * DAY, container="")
    yield from pod_of("meshed", ALL, 0.1, 100 * MI)
    yield from cadvisor("shop", "meshed-6d4f9c7b85-x7k2p", "proxy", ALL, 0.03, 40 * MI)
    yield from about("meshed", "pod_init_container_status_restarts_total", ALL, ALL > KILL, "proxy")
    yield from about(
        "meshed", "pod_init_container_status_last_terminated_reason", ALL[ALL > KILL], 1, "proxy", reason="OOMKilled"
    )


def _reports():
    for run, start in enumerate(range(START + 2 * HOUR + 600, NOW, 6 * HOUR)):
        job, times = f"report-{start // 60}", scrapes(start, start + 900)
        own = {"namespace": "shop", "pod": f"{job}-x7k2p", "container": "app"}
        yield from owned_through("CronJob", "shop", job, "report", times) + owned("shop", own["pod"], "Job", job, times)
        yield from cadvisor("shop", own["pod"], "app", times, 0.8, (400 + run) * MI)
        yield from state("pod_container_resource_limits", times, 600 * MI, resource="memory", **own)
        if run == 2:
            yield from state(
                "pod_container_status_terminated_reason", scrapes(start + 880, NOW), reason="OOMKilled", **own
            )


@pytest.fixture(scope="session")
def shop_series():
    throttled = pod_of("slow", ALL, 0.7, 100 * MI, throttled=np.where(ALL > NOW - 10 * HOUR, 0.6, 0.0))
    return [*_api(), *_twice(), *_kills(), *_reports(), *throttled]


@pytest.fixture(scope="session")
def shop(shop_series):
    with prometheus(shop_series) as server:
        yield server


@pytest.fixture(scope="session")
def shop_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.yaml"
    path.write_text(yaml.safe_dump_all(MANIFESTS))
    return path


@pytest.fixture
def scan(trimtab, shop, shop_file):
    def run(*more, url=shop.url, at=NOW, command=("scan",), **options):
        return trimtab(*command, "-f", shop_file, "--prometheus", url, "--at", at, *more, **options)

    return run
