"""The built-in policies. They use no behaviour that a custom policy cannot ask for."""

from typing import Any

import msgspec

from trimtab.policy.policy import Policy
from trimtab.policy.spec import Parameters, Selection

DEFAULT = "balanced"
_FIRST_PRIORITY = 1000  # Only so that the printed policies load together; a built-in selects nothing.


def _tuning(strategy: str, replicas: str, buffer: int, headroom: str, **others: Any) -> dict[str, Any]:
    return {
        "optimizationStrategy": strategy,
        "replicaAggregationMethod": replicas,
        "bufferPercentage": buffer,
        "headroom": headroom,
        "minimumImpactPercentage": 10,
        **others,
    }


def _limit(strategy: str, buffer: int, headroom: str) -> dict[str, Any]:
    return {"optimizationStrategy": strategy, "bufferPercentage": buffer, "headroom": headroom}


def _parameters(recent: str, history: str, coverage: int, cpu: dict[str, Any], memory: dict[str, Any]) -> Parameters:
    cpu = {"minimumStepForScaleUp": "5m", "minimumValueForScaleDown": "10m", "ignoreThrottlingEvent": False, **cpu}
    memory = {"minimumStepForScaleUp": "8Mi", "minimumValueForScaleDown": "32Mi", "ignoreOomEvent": False, **memory}
    spec = {
        "lookbackPeriod": "14d",
        "recentPeriod": recent,
        "minimumHistory": history,
        "dataCoveragePercentage": coverage,
        "cooldownPeriod": "2h",
        "preferInPlace": True,
        "evictPodsInDeferredState": False,
        "cpu": cpu,
        "memory": memory | {"minimumHistoryToLowerLimit": "35d"},
    }
    return msgspec.convert(spec, Parameters)


_DEFINITIONS = {
    DEFAULT: (
        "Requests for a usual busy hour, with more headroom the smaller the container; limits well above the peak.",
        _parameters(
            "2d",
            "1d",
            60,
            _tuning("p92", "max", 0, "90m"),
            _tuning("p95", "max", 5, "96Mi", limit=_limit("max", 30, "384Mi")),
        ),
    ),
    "stability": (
        "Requests that cover nearly everything seen, for workloads that must never wait or be evicted.",
        _parameters(
            "2d",
            "3d",
            80,
            _tuning("p99", "max", 10, "120m"),
            _tuning("max", "max", 10, "96Mi", limit=_limit("max", 60, "512Mi")),
        ),
    ),
    "cost": (
        "Lean requests, for workloads that can wait for CPU now and then.",
        _parameters(
            "2d",
            "1d",
            50,
            _tuning("p80", "p85", 0, "40m"),
            _tuning("p85", "p95", 0, "64Mi", limit=_limit("max", 25, "256Mi")),
        ),
    ),
    "percentile": (
        "Requests from p95 and limits from p99, but no memory limit below the peak.",
        _parameters(
            "0s",
            "1d",
            60,
            _tuning("p95", "max", 0, "0", limit=_limit("p99", 0, "0")),
            _tuning("p95", "max", 0, "0", limit=_limit("p99", 0, "0")),
        ),
    ),
}

BUILT_INS = {
    name: Policy(name, Selection(description=description, priority=priority), parameters, is_built_in=True)
    for priority, (name, (description, parameters)) in enumerate(_DEFINITIONS.items(), _FIRST_PRIORITY)
}
