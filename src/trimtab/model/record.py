"""The base of every stored or reported value."""

from typing import Any

import msgspec


class Record(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Immutable, and spelled in JSON as Kubernetes spells its fields."""


class Fields(Record, frozen=True, omit_defaults=True):
    """Part of a Kubernetes object. The declared fields are the allow-list: decoding drops all others."""


def without_nulls(value: Any) -> Any:
    """Kubernetes reads a null as an absent field."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value
