"""Finds what is written where Kubernetes does not look for it. Dropped quietly, it would make the totals wrong."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import Raw

from trimtab.model.kinds import KINDS, group_of
from trimtab.sources.decoding import FieldError, FieldPath

_POD_SPECS = (("spec",), ("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec"))
_RESOURCE_FIELDS = ("requests", "limits", "claims")
_BELONG_IN_RESOURCES = ("requests", "limits", "cpu", "memory")


def kind_meant(api_version: str, kind: str, json: bytes | Raw) -> str | None:
    """For a kind that is not read. Operators' groups have a dot, and may use any name."""
    if "." in group_of(api_version) and not any(each.group == group_of(api_version) for each in KINDS.values()):
        return None
    names = {name.lower(): each for name, each in KINDS.items() if not each.from_files_only}
    close = get_close_matches(kind.lower(), names, n=1, cutoff=0.85 if has_pod_template(json) else 1)
    if not close:
        return None
    meant = names[close[0]]
    return f"did you mean {meant.name}, " + (f"of the group {meant.group}?" if meant.group else "of v1?")


def has_pod_template(json: bytes | Raw) -> bool:
    blocks = _blocks(_plain(json)) if b'"containers"' in bytes(json) else ()
    return any("template" in path and "containers" in block for path, block in blocks)


def _plain(json: bytes | Raw) -> Any:
    return msgspec.json.Decoder(float_hook=str).decode(json)


def check_spelling(json: bytes | Raw) -> None:
    for path, block in _blocks(_plain(json)):
        if "replicas" in block and "template" in path:
            raise FieldError("not read here; it belongs directly under the workload's `spec`", [*path, "replicas"])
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
                for index, container in enumerate(spec[group] if isinstance(spec.get(group), list) else ()):
                    if isinstance(container, dict):
                        yield [*path, group, index], container
