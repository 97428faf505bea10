"""Converts the spec of a Zesty `Policy`, whose CRD fills in most fields."""

from typing import Any

_SPEC = {
    "cooldownPeriod": "120m",
    "lookbackPeriod": "72h",
    "dataCoveragePercentage": 70,
    "evictPodsInDeferredState": True,
}
_TUNING = {
    "optimizationStrategy": "p95",
    "replicaAggregationMethod": "max",
    "bufferPercentage": 20,
    "minimumImpactPercentage": 10,
}
_RESOURCES = {
    "cpu": {"minimumStepForScaleUp": "100m", "minimumValueForScaleDown": "10m", "ignoreThrottlingEvent": False},
    "memory": {"minimumStepForScaleUp": "100Mi", "minimumValueForScaleDown": "10Mi", "ignoreOomEvent": False},
}


def from_zesty(spec: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Also returns the fields that hold one of Zesty's own methods, which are unpublished and are read as `max`."""
    converted, unpublished = _SPEC | spec, []
    for resource, defaults in _RESOURCES.items():
        if isinstance(given := spec.get(resource, {}), dict):
            tuning = converted[resource] = _TUNING | defaults | given
            if tuning["replicaAggregationMethod"] in ("custom1", "custom2"):
                tuning["replicaAggregationMethod"] = "max"
                unpublished.append(f"spec.{resource}.replicaAggregationMethod")
    return converted, unpublished
