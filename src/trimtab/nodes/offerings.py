"""The nodes that a pool could launch."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

from trimtab.model.machines import INSTANCE_TYPE, ZONE, Node
from trimtab.model.quantity import PODS, whole_units
from trimtab.model.selectors import Requirement
from trimtab.nodes.pools import Pool
from trimtab.pricing.allocatable import DISK, allocatable
from trimtab.pricing.catalog import AWS, Catalog, InstanceType
from trimtab.pricing.labels import (
    CAPACITY_TYPE,
    OLD_NAMES,
    ON_DEMAND,
    OS,
    REGION,
    SPOT,
    capacity_type,
    is_about_the_machine,
    label,
    machine_labels,
)
from trimtab.scheduling.hosts import Host

_AUTO_MODE_PODS = 110
_MOST_LABEL_COMBINATIONS = 16
_ZONE_ALIASES = ("topology.ebs.csi.aws.com/zone", "topology.gke.io/zone", "topology.disk.csi.azure.com/zone")
_CORDON = "node.kubernetes.io/unschedulable"


def host_of(node: Node) -> Host:
    amounts = {
        name: whole_units(name, value.millis)
        for name, value in (node.status.allocatable or node.status.capacity).items()
    }
    taints = tuple(taint for taint in node.spec.taints if taint.key != _CORDON)  # A cordoned node takes no pods at all.
    return Host(node.metadata.name, node.metadata.labels, taints, {PODS: _AUTO_MODE_PODS} | amounts)


def meets(requirements: Sequence[Requirement], labels: Mapping[str, str]) -> bool:
    return all(each.matches(labels) for each in requirements)


class Offerings:
    def __init__(self, catalog: Catalog, nodes: Sequence[Node]) -> None:
        self._catalog = catalog
        self._of_type = {label(node.metadata.labels, INSTANCE_TYPE): node for node in nodes}
        self._in_zone = {zone: node for node in nodes if (zone := label(node.metadata.labels, ZONE))}
        self._region = next(
            (region for node in nodes if (region := label(node.metadata.labels, REGION))), catalog.region
        )

    def types(self, pool: Pool, requirements: Sequence[Requirement]) -> list[InstanceType]:
        about_machines = [each for each in requirements if is_about_the_machine(each.key)]
        return [kind for kind in self._catalog.types.values() if meets(about_machines, self._machine(pool, kind))]

    def hosts(self, pool: Pool, requirements: Sequence[Requirement]) -> Iterator[Host]:
        about_places = [each for each in requirements if not is_about_the_machine(each.key)]
        places = [place for place in self._places(pool, about_places) if meets(about_places, place)]
        own = {label(node.metadata.labels, INSTANCE_TYPE): node for node in pool.nodes}
        machines = [
            (self._machine(pool, kind), self._estimate(pool, kind, own)) for kind in self.types(pool, requirements)
        ]
        # A type that the table lacks can still be launched again, and may have a price of the user's own.
        machines += [
            (_machine_labels_of(node), {}) for name, node in own.items() if name and name not in self._catalog.types
        ]
        for machine, estimate in machines:
            live = own.get(machine[INSTANCE_TYPE]) or self._of_type.get(machine[INSTANCE_TYPE])
            amounts = host_of(live).allocatable if live else estimate
            for place in places:
                yield Host("", machine | place, pool.taints, amounts)

    def _machine(self, pool: Pool, kind: InstanceType) -> dict[str, str]:
        live = self._of_type.get(kind.name)
        return _with_old_names((_machine_labels_of(live) if live else {}) | machine_labels(kind, pool.is_auto_mode))

    def _estimate(self, pool: Pool, kind: InstanceType, own: Mapping[str | None, Node]) -> dict[str, int]:
        """The pool's nodes show its disk, and whether it sets `maxPods`."""
        seen = [(self._catalog.types.get(name or ""), host_of(node).allocatable) for name, node in own.items()]
        fixed = {amounts[PODS] for known, amounts in seen if known and amounts[PODS] != known.pods}
        amounts = allocatable(
            kind, min(fixed, default=None) if not pool.is_auto_mode else min(kind.pods, _AUTO_MODE_PODS)
        )
        return amounts | {DISK: min((each[DISK] for _, each in seen if DISK in each), default=amounts[DISK])}

    def _places(self, pool: Pool, requirements: Sequence[Requirement]) -> Iterator[dict[str, str]]:
        def named(key: str) -> list[str]:
            return sorted(
                {value for each in requirements if each.key == key and each.operator == "In" for value in each.values}
            )

        def seen(key: str) -> list[str]:
            return sorted({value for node in pool.nodes if (value := label(node.metadata.labels, key))})

        suffixes = ("a", "b", "c") if self._catalog.cloud == AWS else ("-a", "-b", "-c")
        usual_zones = [self._region + suffix for suffix in suffixes] if not self._of_type else [""]
        zones = named(ZONE) or (seen(ZONE) if pool.is_what_if else sorted(self._in_zone)) or usual_zones
        # Spot is never assumed: the pool must name it, or already have it.
        capacities = (
            named(CAPACITY_TYPE) or sorted({capacity_type(node.metadata.labels) for node in pool.nodes}) or [ON_DEMAND]
        )
        base = {OS: min(named(OS) or seen(OS) or ["linux"]), REGION: self._region, **pool.labels}
        keys = sorted(
            {each.key for each in requirements if each.operator in ("In", "Exists") and "zone" not in each.key}
            - {CAPACITY_TYPE, *base}
        )
        choices = list(islice(product(*(named(key) or seen(key) or ["any"] for key in keys)), _MOST_LABEL_COMBINATIONS))
        for zone, capacity, values in product(
            zones, (each for each in capacities if each in (ON_DEMAND, SPOT)), choices
        ):
            yield _with_old_names(
                base | self._zone_labels(zone) | {CAPACITY_TYPE: capacity} | dict(zip(keys, values, strict=True))
            )

    def _zone_labels(self, zone: str) -> dict[str, str]:
        live = self._in_zone[zone].metadata.labels if zone in self._in_zone else {}
        return dict.fromkeys((ZONE, *_ZONE_ALIASES) if zone else (), zone) | {
            key: value for key, value in live.items() if "zone" in key
        }


def _machine_labels_of(node: Node) -> dict[str, str]:
    labels = node.metadata.labels
    return {key: value for key, value in labels.items() if is_about_the_machine(key)} | {
        INSTANCE_TYPE: label(labels, INSTANCE_TYPE) or ""
    }


def _with_old_names(labels: dict[str, str]) -> dict[str, str]:
    return labels | {old: labels[new] for old, new in OLD_NAMES.items() if new in labels}
