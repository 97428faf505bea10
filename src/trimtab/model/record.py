"""The base of every stored or reported value."""

import msgspec


class Record(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Immutable, and spelled in JSON as Kubernetes spells its fields."""


class Fields(Record, frozen=True, omit_defaults=True):
    """Part of a Kubernetes object. The declared fields are the allow-list: decoding drops all others."""
