"""Sizes every workload of a snapshot, one namespace's usage at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from trimtab.model.advice import Advice
from trimtab.model.findings import Finding
from trimtab.model.snapshot import Snapshot
from trimtab.model.usage import Key
from trimtab.model.workloads import Workload
from trimtab.sizing.evidence import Evidence
from trimtab.sizing.rule import advise


@dataclass(frozen=True)
class Sized:
    workload: Workload
    containers: Sequence[Advice]
    findings: Sequence[Finding] = ()


def size_workloads(snapshot: Snapshot) -> Iterator[Sized]:
    for namespace, workloads in groupby(snapshot.workloads, lambda workload: workload.namespace):
        usage = snapshot.history.read(namespace) if snapshot.history else None
        for each in workloads:
            if usage is None:
                yield Sized(each, [replace(member.unsized, reason="No usage source.") for member in each.members])
                continue
            frozen = (
                frozenset(target.name for target in each.autoscaler.spec.utilisation_targets)
                if each.autoscaler
                else frozenset()
            )
            keys = (Key(each.ref.kind, each.ref.name, member.container.name) for member in each.members)
            yield Sized(
                each,
                [
                    advise(Evidence(each, member, usage.of(key)), frozen)
                    for member, key in zip(each.members, keys, strict=True)
                ],
            )
