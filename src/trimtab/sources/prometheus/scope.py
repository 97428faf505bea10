"""Works out, before any heavy query, which series belong to the cluster and how they are labelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trimtab.model.errors import InputError
from trimtab.model.usage import Window
from trimtab.model.words import listed
from trimtab.sources.prometheus.client import Labels, Prometheus
from trimtab.sources.prometheus.promql import CONTAINERS_ONLY, LABEL_NAME, equals, one_of, selector

CPU_METRIC = "container_cpu_usage_seconds_total"
MEMORY_METRIC = "container_memory_working_set_bytes"

CLUSTER_LABELS = (
    "cluster",
    "cluster_name",
    "cluster_id",
    "clusterName",
    "k8s_cluster",
    "k8s_cluster_name",
    "kube_cluster",
    "kubernetes_cluster",
)


@dataclass(frozen=True)
class Scope:
    matchers: tuple[str, ...] = ()
    exported: frozenset[str] = frozenset()
    """The labels of kube-state-metrics that a scrape without `honor_labels` renamed to `exported_*`."""
    has_containers: bool = True

    def cadvisor(self, metric: str, namespaces: Iterable[str], *matchers: str) -> str:
        return selector(metric, one_of("namespace", namespaces), *CONTAINERS_ONLY, *self.matchers, *matchers)

    def state(self, metric: str, namespaces: Iterable[str], *matchers: str) -> str:
        return selector(metric, one_of(self.state_label("namespace"), namespaces), *self.matchers, *matchers)

    def state_label(self, name: str) -> str:
        return f"exported_{name}" if name in self.exported else name


def subject(labels: Labels) -> tuple[str, str, str]:
    """The namespace, pod and container that a kube-state-metrics series is about."""
    return (
        labels.exported_namespace or labels.namespace,
        labels.exported_pod or labels.pod,
        labels.exported_container or labels.container,
    )


def find_scope(prometheus: Prometheus, cluster_labels: Sequence[str], window: Window) -> Scope:
    chosen = dict(map(_parse_label, cluster_labels))
    matchers = tuple(equals(name, value) for name, value in sorted(chosen.items()))
    ours = selector(MEMORY_METRIC, *matchers)
    names = prometheus.label_names(ours, window)
    if chosen and not names:
        raise _no_such_cluster(prometheus, chosen, window)
    for label in () if chosen.keys() & set(CLUSTER_LABELS) else (label for label in CLUSTER_LABELS if label in names):
        if len(values := prometheus.label_values(label, ours, window)) > 1:
            choices = listed((f"{label}={value}" for value in values), 30)
            raise InputError(
                f"{prometheus.server.name} mixes {len(values)} clusters; choose with --cluster-label: {choices}"
            )
    state_names = prometheus.label_names(selector("kube_pod_owner", *matchers), window)
    exported = {name for name in ("namespace", "pod") if f"exported_{name}" in state_names}
    return Scope(matchers, frozenset(exported), has_containers=bool(names))


def _parse_label(text: str) -> tuple[str, str]:
    name, joined, value = text.partition("=")
    if not joined or not LABEL_NAME.fullmatch(name.strip()):
        raise InputError(f'--cluster-label needs NAME=VALUE, such as cluster=prod, not "{text}"')
    return name.strip(), value.strip().removeprefix('"').removesuffix('"')


def _no_such_cluster(prometheus: Prometheus, chosen: dict[str, str], window: Window) -> InputError:
    labels = [name for name in prometheus.label_names(MEMORY_METRIC, window) if name in (*chosen, *CLUSTER_LABELS)]
    choices = [
        f"{label}={value}" for label in labels for value in prometheus.label_values(label, MEMORY_METRIC, window)
    ]
    wanted = ", ".join(f"{name}={value}" for name, value in chosen.items())
    has = f"it has {listed(choices, 30)}" if choices else "its container series have no such label"
    return InputError(f"{prometheus.server.name} has no container series with {wanted}; {has}")
