"""Holds back the raises that a namespace's quotas have no room for, with every workload at its most pods."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trimtab.calc.quotas import QuotaLine, quota_lines, unstated_entries
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.quantity import CPU_AND_MEMORY, spell_millis
from trimtab.model.rules import ResourceQuota
from trimtab.model.words import listed
from trimtab.model.workloads import Shape, Workload
from trimtab.sizing.draft import Draft
from trimtab.sizing.safety import LABELS

LineId = tuple[Ref, str]


class _Proposal(NamedTuple):
    """One workload's changes to some resources, which are granted whole or not at all."""

    workload: Workload
    drafts: Sequence[Draft]
    resources: Sequence[str]
    extra: dict[LineId, int]


def _lines(quotas: Sequence[ResourceQuota], shapes: Sequence[Shape]) -> dict[LineId, QuotaLine]:
    return {(line.quota.ref, line.entry): line for quota in quotas for line in quota_lines(quota, shapes)}


def _at_most_pods(workload: Workload) -> list[Shape]:
    first, *others = workload.shapes
    return [first._replace(pods=max(first.pods, workload.most_pods - sum(shape.pods for shape in others))), *others]


def fit_to_quotas(
    quotas: Sequence[ResourceQuota], drafted: Sequence[tuple[Workload, Sequence[Draft]]]
) -> Iterator[Finding]:
    """`drafted` is every workload of the namespace, those that need a raise most coming first."""
    lines = _lines(quotas, [shape for workload, _ in drafted for shape in _at_most_pods(workload)])
    used = {line_id: line.used for line_id, line in lines.items()}
    waiting = [proposal for workload, drafts in drafted for proposal in _proposals(quotas, workload, drafts)]
    granted: list[_Proposal] = []

    def is_full(line_id: LineId, extra: int) -> bool:
        return extra > 0 and used[line_id] + extra > lines[line_id].hard

    # Pure cuts go first. Another pass follows any grant, since a raised limit may come with a cut request.
    waiting.sort(key=lambda proposal: any(extra > 0 for extra in proposal.extra.values()))
    while True:
        refused = []
        for proposal in waiting:
            if any(is_full(*pair) for pair in proposal.extra.items()):
                refused.append(proposal)
            else:
                granted.append(proposal)
                used |= {line_id: used[line_id] + extra for line_id, extra in proposal.extra.items()}
        if len(refused) == len(waiting):
            break
        waiting = refused
    for proposal in waiting:
        line_id = next(line_id for line_id, extra in proposal.extra.items() if is_full(line_id, extra))
        yield _refusal(proposal, lines[line_id], used[line_id] + proposal.extra[line_id])
    yield from _order_findings(lines, granted)


def _proposals(quotas: Sequence[ResourceQuota], workload: Workload, drafts: Sequence[Draft]) -> Iterator[_Proposal]:
    if not any(draft.is_changed for draft in drafts):
        return
    shapes = _at_most_pods(workload)
    resized = [shape.resized({draft.name: draft.size for draft in drafts}) for shape in shapes]
    before, after = _lines(quotas, shapes), _lines(quotas, resized)
    # Leaving BestEffort can bring a pod under a quota that insists on values it still lacks.
    if lacking := set(unstated_entries(after.values(), resized[0].spec)) - set(
        unstated_entries(before.values(), shapes[0].spec)
    ):
        entries = listed(sorted(entry for _, entry in lacking))
        for draft in drafts:
            draft.hold_all(f"Left as it is: with a request, a quota would demand {entries}.")
        return
    # Refusing memory to a container whose limit is below its peak withdraws its whole size, so that is one proposal.
    is_tied = any(draft.is_below_peak(draft.current.limits.memory_bytes) for draft in drafts)
    for resources in [CPU_AND_MEMORY] if is_tied else [(resource,) for resource in CPU_AND_MEMORY]:
        extra = {key: line.used - before[key].used for key, line in after.items() if line.resource in resources}
        yield _Proposal(workload, drafts, resources, extra)


def _refusal(proposal: _Proposal, line: QuotaLine, needed: int) -> Finding:
    quota, label = line.quota.ref.name, LABELS[line.resource]
    for draft in proposal.drafts:
        for resource in proposal.resources:
            draft.hold(resource, f'Held back: ResourceQuota "{quota}" has no room for the {label} raise.')
    total, hard = spell_millis(line.resource, needed), spell_millis(line.resource, line.hard)
    message = (
        f"Its {label} should rise, but with every workload at its most replicas and mid-rollout the namespace would "
        f'need {total} of {line.entry}, and ResourceQuota "{quota}" allows {hard}.'
    )
    return Finding(
        "quota-holds-raise", Severity.WARNING, proposal.workload.ref, message, f"Raise {line.entry} to {total}."
    )


def _order_findings(lines: dict[LineId, QuotaLine], granted: Sequence[_Proposal]) -> Iterator[Finding]:
    for line_id, line in lines.items():
        raises = {
            proposal.workload.ref.name: extra for proposal in granted if (extra := proposal.extra.get(line_id, 0)) > 0
        }
        if raises and line.used + sum(raises.values()) > line.hard:
            message = (
                f"The raises of {listed(raises)} fit under {line.entry} only once the namespace's cuts have rolled out."
            )
            yield Finding(
                "quota-needs-cuts-first", Severity.WARNING, line.quota.ref, message, "Apply the cuts, then the raises."
            )
