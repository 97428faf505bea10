"""The two queries that every size rests on."""

from collections.abc import Iterable

from trimtab.sources.prometheus.promql import equals, one_of, selector

CPU_METRIC = "container_cpu_usage_seconds_total"
MEMORY_METRIC = "container_memory_working_set_bytes"
CPU_QUERY = "rate({}[5m])"
MEMORY_FUNCTION = "max_over_time"


def container_queries(matchers: Iterable[str], namespace: str, container: str, pods: Iterable[str]) -> list[str]:
    """Narrowed to one container, for a person to check a number with."""
    own = (equals("namespace", namespace), equals("container", container), one_of("pod", pods), *matchers)
    return [CPU_QUERY.format(selector(CPU_METRIC, *own)), f"{MEMORY_FUNCTION}({selector(MEMORY_METRIC, *own)}[1h])"]
