"""Argo CD's objects, reduced to what decides whether a sync undoes a change made in the cluster."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import force_setattr

from trimtab.model.meta import KubeObject
from trimtab.model.placement import Present
from trimtab.model.record import Fields

PLACEHOLDER = re.compile(r"\{\{-?\s*\.?([^{}]*?)\s*-?\}\}")


class IgnoreRule(Fields, frozen=True):
    group: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    json_pointers: tuple[str, ...] = ()
    jq_path_expressions: tuple[str, ...] = ()
    managed_fields_managers: tuple[str, ...] = ()


class Automated(Fields, frozen=True):
    enabled: bool = True
    self_heal: bool = False


class SyncPolicy(Fields, frozen=True):
    automated: Automated | None = None
    sync_options: tuple[str, ...] = ()


class Destination(Fields, frozen=True):
    namespace: str = ""
    is_remote: bool = False

    # Looked at once, for the field above, and emptied.
    server: str = ""
    name: str = ""

    def __post_init__(self) -> None:
        if cluster := self.server or self.name:
            force_setattr(self, "is_remote", cluster != "in-cluster" and "kubernetes.default" not in cluster)
            force_setattr(self, "server", "")
            force_setattr(self, "name", "")


class ApplicationSpec(Fields, frozen=True):
    destination: Destination = Destination()
    ignore_differences: tuple[IgnoreRule, ...] = ()
    sync_policy: SyncPolicy | None = None


class Managed(Fields, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""


class ApplicationStatus(Fields, frozen=True):
    resources: tuple[Managed, ...] = ()
    sync: Present | None = None

    def __post_init__(self) -> None:
        kinds = ("Deployment", "StatefulSet", "Rollout", "CronJob")
        force_setattr(self, "resources", tuple(each for each in self.resources if each.kind in kinds))


class Application(KubeObject, frozen=True):
    spec: ApplicationSpec = ApplicationSpec()
    status: ApplicationStatus = ApplicationStatus()


class ApplicationTemplate(Fields, frozen=True):
    spec: ApplicationSpec = ApplicationSpec()


class ApplicationSetSpec(Fields, frozen=True):
    template: ApplicationTemplate = ApplicationTemplate()
    namespaces: tuple[str, ...] = ()
    """The template's destination, with each list generator's elements filled in. Other placeholders remain."""
    is_patched: bool = False

    # Looked at once, for the two fields above, and emptied.
    generators: Any = None
    template_patch: Any = None

    def __post_init__(self) -> None:
        if self.generators is not None or self.template_patch is not None:
            text = self.template.spec.destination.namespace
            filled = {_filled(text, element) for element in _elements(self.generators)} - {text}
            force_setattr(self, "namespaces", tuple(sorted(filled)))
            force_setattr(self, "is_patched", bool(self.template_patch))
            force_setattr(self, "generators", None)
            force_setattr(self, "template_patch", None)


class ApplicationSet(KubeObject, frozen=True):
    spec: ApplicationSetSpec = ApplicationSetSpec()


def _filled(text: str, element: dict[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda match: str(element.get(match[1], match[0])), text)


def _elements(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and isinstance(value.get("elements"), list):
        yield from (each for each in value["elements"] if isinstance(each, dict))
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _elements(each)
