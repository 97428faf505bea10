"""Argo CD Applications, reduced to what decides whether a sync undoes a change made in the cluster."""

from trimtab.model.meta import KubeObject
from trimtab.model.record import Fields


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


class ApplicationSpec(Fields, frozen=True):
    destination: Destination = Destination()
    ignore_differences: tuple[IgnoreRule, ...] = ()
    sync_policy: SyncPolicy = SyncPolicy()


class Application(KubeObject, frozen=True):
    spec: ApplicationSpec = ApplicationSpec()
