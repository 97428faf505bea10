"""A cluster's objects, with a record of which kinds could be seen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar, cast

from trimtab.model.findings import Ref
from trimtab.model.kinds import KINDS
from trimtab.model.meta import KubeObject

ObjectT = TypeVar("ObjectT", bound=KubeObject)

Sight = Mapping[str, tuple[str, ...] | None]
"""For each kind that was read, the namespaces it was read in, or None for all. A kind that is absent is unknown."""

WHOLE_PICTURE: Sight = dict.fromkeys(KINDS)


@dataclass(frozen=True)
class Cluster:
    objects: Sequence[KubeObject]
    sight: Sight = field(default_factory=lambda: WHOLE_PICTURE)
    locations: Mapping[Ref, str] = field(default_factory=dict)
    shadowed: Sequence[tuple[KubeObject, str]] = ()
    """Definitions that a later file replaced, each with its place. They count for nothing, but are still checked."""
    job_labels: tuple[str, ...] = ()
    """Jobs and bare pods that share a value of one of these labels are one workload."""

    def all(self, shape: type[ObjectT]) -> Sequence[ObjectT]:
        return cast(Sequence[ObjectT], self._index.get((shape, None), ()))

    def within(self, namespace: str, shape: type[ObjectT]) -> Sequence[ObjectT]:
        return cast(Sequence[ObjectT], self._index.get((shape, namespace), ()))

    def get(self, ref: Ref) -> KubeObject | None:
        return self._by_ref.get(ref)

    def sees(self, kind: str, namespace: str | None = None) -> bool:
        """Whether finding no such object means there is none: in one namespace, or else in the whole cluster."""
        namespaces = self.sight.get(kind, ())
        return namespaces is None or namespace in namespaces

    def narrowed(self, namespaces: Sequence[str]) -> "Cluster":
        if not namespaces:
            return self
        kept = {"", *namespaces}
        sight = {
            kind: tuple(name for name in namespaces if self.sees(kind, name)) if KINDS[kind].namespaced else seen
            for kind, seen in self.sight.items()
        }
        return replace(self, objects=[each for each in self.objects if each.metadata.namespace in kept], sight=sight)

    @cached_property
    def _index(self) -> dict[tuple[type, str | None], list[KubeObject]]:
        index: dict[tuple[type, str | None], list[KubeObject]] = defaultdict(list)
        for each in self.objects:
            index[type(each), None].append(each)
            index[type(each), each.metadata.namespace].append(each)
        return index

    @cached_property
    def _by_ref(self) -> dict[Ref, KubeObject]:
        return {each.ref: each for each in self.objects}
