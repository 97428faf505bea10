"""Gets, each by its name, the ConfigMaps that the off-hours audit needs. None is ever listed."""

from dataclasses import replace

from trimtab.model.argo import Application
from trimtab.model.cluster import Cluster
from trimtab.model.config_maps import ARGO_SETTINGS
from trimtab.model.controllers import Controller
from trimtab.sources.config_maps import read_config_map
from trimtab.sources.kube.api import ForbiddenError, KubeApi, Resource

_CONFIG_MAPS = Resource("v1", "configmaps", True)


def with_config_maps(api: KubeApi, cluster: Cluster) -> Cluster:
    homes = {each.metadata.namespace for each in cluster.all(Application)}
    wanted = {(namespace, ARGO_SETTINGS) for namespace in homes}
    for each in cluster.all(Controller):
        containers = each.spec.template.spec.containers if each.spec.template else ()
        settings = [container.downscaler for container in containers if container.downscaler]
        wanted |= {(each.metadata.namespace, name) for own in settings for name in own.config_maps}
    found, seen = [], {namespace for namespace, _ in wanted}
    for namespace, name in sorted(wanted):
        try:
            if (json := api.item(_CONFIG_MAPS, namespace, name)) and (kept := read_config_map(json, True)):
                found.append(kept)
        except ForbiddenError:
            seen.discard(namespace)
    return replace(
        cluster, objects=[*cluster.objects, *found], sight={**cluster.sight, "ConfigMap": tuple(sorted(seen))}
    )
