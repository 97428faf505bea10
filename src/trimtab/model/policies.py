"""Policies as they are stored. The `policy` layer checks and interprets them, so that it can report every fault."""

from typing import Any

from trimtab.model.meta import KubeObject

API_VERSION = "trimtab.dev/v1alpha1"
KIND = "RightsizingPolicy"
ZESTY_KIND = "Policy"


class PolicyObject(KubeObject, frozen=True):
    spec: dict[str, Any] = {}
    strays: tuple[str, ...] = ()
    """Fields that a file put beside `spec`."""
