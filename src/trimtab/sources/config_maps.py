"""Takes Argo CD's ignore rules and kube-downscaler's named settings from a ConfigMap, and drops all else."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from trimtab.model.argo import IgnoreRule
from trimtab.model.config_maps import ARGO_SETTINGS, ConfigMap
from trimtab.model.errors import InputError
from trimtab.model.meta import Metadata
from trimtab.model.settings import settings_in
from trimtab.sources.decoding import FieldError, decode, encode
from trimtab.sources.yaml_loader import load_documents

_CUSTOMIZATIONS = "resource.customizations"
_RULES = f"{_CUSTOMIZATIONS}.ignoreDifferences."
_TELLING_SETTINGS = {"default-uptime", "default-downtime", "upscale-period", "downscale-period"}


class _Stored(msgspec.Struct):
    metadata: Metadata = Metadata()
    data: dict[str, Any] = {}


def read_config_map(json: bytes | msgspec.Raw, is_named_by_downscaler: bool = False) -> ConfigMap | None:
    try:
        stored = decode(json, _Stored)
    except FieldError:
        return None
    data, name = {key: str(value) for key, value in stored.data.items()}, stored.metadata.name
    bare = ConfigMap(api_version="v1", kind="ConfigMap", metadata=Metadata(name, stored.metadata.namespace))
    if name == ARGO_SETTINGS:
        return replace(
            bare, ignore_rules=tuple(_rules(data)), instance_label=data.get("application.instanceLabelKey", "")
        )
    settings = settings_in(data)
    is_wanted = is_named_by_downscaler or "downscaler" in name or settings.keys() & _TELLING_SETTINGS
    return replace(bare, downscaler=settings) if is_wanted else None


def _rules(data: dict[str, str]) -> Iterator[IgnoreRule]:
    texts = {key.removeprefix(_RULES).replace("_", "/"): text for key, text in data.items() if key.startswith(_RULES)}
    for target, blocks in _mapping(data.get(_CUSTOMIZATIONS, "")).items():
        if isinstance(blocks, dict) and "ignoreDifferences" in blocks:
            texts.setdefault(target, str(blocks["ignoreDifferences"]))
    for target, text in texts.items():
        group, _, kind = ("*/*" if target == "all" else target).rpartition("/")
        try:
            yield replace(decode(encode(_mapping(text)), IgnoreRule), group=group, kind=kind, name="", namespace="")
        except FieldError:
            continue


def _mapping(text: str) -> dict[str, Any]:
    """A rule that cannot be read protects nothing, and the audit then reports what it would have protected."""
    try:
        return next((each.value for each in load_documents(text, ARGO_SETTINGS) if isinstance(each.value, dict)), {})
    except InputError:
        return {}
