"""The requirements that would let a pool launch machines of other shapes.

It adds only the siblings of types that the pool allows: the same generation and processor, with more or less memory.
"""

from collections.abc import Collection, Sequence
from enum import Enum

from trimtab.model.machines import INSTANCE_TYPE
from trimtab.model.selectors import Requirement
from trimtab.nodes.pools import Pool
from trimtab.pricing.catalog import AWS, Catalog, InstanceType
from trimtab.pricing.labels import ARCH, AUTO_MODE, AZURE_SKU, CAPACITY_TYPE, ON_DEMAND, SELF_MANAGED, SPOT


class Build(Enum):
    COMPUTE = "compute-optimised"
    GENERAL = "general-purpose"
    MEMORY = "memory-optimised"

    @classmethod
    def of(cls, gib_per_core: float) -> "Build":
        return cls.COMPUTE if gib_per_core < 3 else cls.GENERAL if gib_per_core < 6 else cls.MEMORY


Builds = frozenset[Build]

EVERY_BUILD: Builds = frozenset(Build)
# Adding less can save more: Karpenter takes the cheapest next step, and a general-purpose type can be a dead end.
WIDENINGS = (EVERY_BUILD, frozenset([Build.MEMORY]), frozenset([Build.COMPUTE]))

_NAMING = (INSTANCE_TYPE, SELF_MANAGED + "family", AUTO_MODE + "family", AZURE_SKU + "name")
_SIZING = tuple(prefix + name for prefix in (SELF_MANAGED, AUTO_MODE, AZURE_SKU) for name in ("size", "cpu", "memory"))
_CATEGORIES = {SELF_MANAGED + "category": "cmr", AUTO_MODE + "category": "cmr", AZURE_SKU + "family": "FDE"}
_BURSTABLE_FAMILIES = ("t3", "t3a", "t4g")


class Widener:
    def __init__(self, pool: Pool, allowed: Sequence[InstanceType], catalog: Catalog, extras: Collection[str]) -> None:
        """`extras` are what the user asked to allow: arm64, burstable or spot."""
        self._pool, self._allowed, self._catalog, self._extras = pool, allowed, catalog, extras

    def requirements(self, builds: Builds) -> tuple[Requirement, ...] | None:
        """None where there is nothing to add."""
        own = self._pool.requirements
        if all(kind.gpus for kind in self._allowed):
            return None
        kept = [self._extended(each, builds) for each in own if not _pins(each)]
        if any(each.operator == "In" and each.key in _NAMING for each in own):
            naming = self._naming(builds)
            fewest = {each.key: each.min_values for each in own if _pins(each) and each.min_values}
            kept.append(Requirement(naming.key, "In", naming.values, fewest.pop(naming.key, None)))
            kept += (Requirement(key, "Exists", (), least) for key, least in fewest.items())
        if SPOT in self._extras and all(each.key != CAPACITY_TYPE for each in kept):
            kept.append(Requirement(CAPACITY_TYPE, "In", (ON_DEMAND, SPOT)))
        return None if set(kept) == set(own) else tuple(kept)

    def _extended(self, requirement: Requirement, builds: Builds) -> Requirement:
        letters, extras = _CATEGORIES.get(requirement.key, ""), self._extras
        more = [
            letter
            for letter, build in zip(letters, Build, strict=False)
            if build in builds and set(letters) & set(requirement.values)
        ]
        more += ["t" if "c" in letters else "B"] * (bool(letters) and "burstable" in extras)
        more += [
            extra
            for key, extra in ((ARCH, "arm64"), (CAPACITY_TYPE, SPOT))
            if requirement.key == key and extra in extras
        ]
        if requirement.operator != "In" or set(more) <= set(requirement.values):
            return requirement
        return Requirement(requirement.key, "In", tuple(sorted({*requirement.values, *more})), requirement.min_values)

    def _naming(self, builds: Builds) -> Requirement:
        pool, extras, is_aws = self._pool, self._extras, self._catalog.cloud == AWS
        lines = {kind.line for kind in self._allowed if kind.line}
        architectures = {kind.arch for kind in self._allowed} | ({"arm64"} & set(extras))
        if "arm64" in extras and is_aws:
            lines |= {f"{max(line[0], '6')}g" for line in lines}

        def is_wanted(kind: InstanceType) -> bool:
            is_sibling = kind.line in lines and Build.of(kind.memory_mib / 1024 / kind.vcpu) in builds
            is_burstable = (
                "burstable" in extras and kind.is_burstable and (not is_aws or kind.family in _BURSTABLE_FAMILIES)
            )
            return kind.arch in architectures and bool(kind.on_demand) and (is_sibling or is_burstable)

        types = [*self._allowed, *filter(is_wanted, self._catalog.types.values())]
        # What the table lacks stays allowed, or its nodes would drift away.
        named = (name for each in pool.requirements if each.key in _NAMING and _pins(each) for name in each.values)
        known = {name for kind in self._catalog.types.values() for name in (kind.name, kind.family)}
        unknown = [name for name in named if name not in known]
        if is_aws and not pool.is_what_if:
            families = {kind.family for kind in types} | {name.partition(".")[0] for name in unknown}
            return Requirement(
                (AUTO_MODE if pool.is_auto_mode else SELF_MANAGED) + "family", "In", tuple(sorted(families))
            )
        names = dict.fromkeys(kind.name for kind in sorted(types, key=lambda kind: kind.vcpu))
        return Requirement(INSTANCE_TYPE, "In", (*names, *unknown))


def _pins(requirement: Requirement) -> bool:
    return requirement.operator == "In" and (
        requirement.key in _NAMING or (requirement.key in _SIZING and len(requirement.values) == 1)
    )
