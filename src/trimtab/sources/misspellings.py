"""Finds resources written where Kubernetes does not look for them. Dropped quietly, they would read as no request."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from trimtab.sources.decoding import FieldError, FieldPath

_POD_SPECS = (("spec",), ("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))
_RESOURCE_FIELDS = ("requests", "limits", "claims")
_BELONG_IN_RESOURCES = ("requests", "limits", "cpu", "memory")


def check_spelling(manifest: dict[str, Any]) -> None:
    """`manifest` is a pod or controller that has already decoded, so its known fields have the right types."""
    for path, block in _blocks(manifest):
        for key in block:
            if key in _BELONG_IN_RESOURCES:
                raise FieldError("not read here; it belongs under `resources`", [*path, key])
            for meant in ("resources", "replicas", "initContainers", "containers"):
                if _is_slip(key, meant):
                    raise FieldError(f"unknown field; did you mean `{meant}`?", [*path, key])
        resources = block.get("resources")
        for key in resources if isinstance(resources, dict) else ():
            if key not in _RESOURCE_FIELDS:
                raise FieldError("unknown field; `resources` holds `requests` and `limits`", [*path, "resources", key])


def _is_slip(key: str, meant: str) -> bool:
    if key == meant or abs(len(key) - len(meant)) > 1 or key[:1].lower() != meant[0]:
        return False
    return bool(get_close_matches(key.lower(), [meant.lower()], cutoff=0.85))


def _blocks(manifest: dict[str, Any]) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    for path in _POD_SPECS:
        spec: Any = manifest
        for step in path:
            spec = spec.get(step) if isinstance(spec, dict) else None
        if isinstance(spec, dict):
            yield list(path), spec
            for group in ("initContainers", "containers"):
                for index, container in enumerate(spec.get(group) or ()):
                    if isinstance(container, dict):
                        yield [*path, group, index], container
