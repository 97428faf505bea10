"""Flux's Kustomizations and HelmReleases, reduced to what decides whether they undo a change made in the cluster."""

from trimtab.model.meta import KubeObject
from trimtab.model.record import Fields


class Target(Fields, frozen=True):
    group: str = ""
    version: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    label_selector: str = ""


class FluxRule(Fields, frozen=True):
    paths: tuple[str, ...] = ()
    target: Target = Target()


class DriftDetection(Fields, frozen=True):
    mode: str = ""
    ignore: tuple[FluxRule, ...] = ()


class FluxSpec(Fields, frozen=True):
    suspend: bool = False
    target_namespace: str = ""
    ignore: tuple[FluxRule, ...] = ()
    drift_detection: DriftDetection = DriftDetection()


class FluxObject(KubeObject, frozen=True):
    spec: FluxSpec = FluxSpec()
