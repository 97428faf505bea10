"""The little that is kept of two ConfigMaps: Argo CD's, and kube-downscaler's."""

from trimtab.model.argo import IgnoreRule
from trimtab.model.meta import KubeObject

ARGO_SETTINGS = "argocd-cm"


class ConfigMap(KubeObject, frozen=True):
    downscaler: dict[str, str] = {}
    ignore_rules: tuple[IgnoreRule, ...] = ()
    instance_label: str = ""
