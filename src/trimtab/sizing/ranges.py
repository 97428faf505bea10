"""Keeps drafts within LimitRanges. Outside them, the API server accepts the Deployment and refuses its pods."""

from collections.abc import Sequence

from trimtab.model.quantity import CPU_AND_MEMORY, Quantities, whole_units
from trimtab.model.rules import LimitRange
from trimtab.model.validation import range_violations
from trimtab.model.workloads import Workload
from trimtab.sizing.draft import Draft
from trimtab.sizing.rounding import round_up


def clamp(draft: Draft, limit_ranges: Sequence[LimitRange], is_guaranteed: bool) -> None:
    for resource in filter(draft.changes, CPU_AND_MEMORY):
        for limit_range in limit_ranges:
            for item in (item for item in limit_range.spec.limits if item.type == "Container"):
                before = draft.size
                ratio = item.max_limit_request_ratio.get(resource)
                _clamp(
                    draft,
                    resource,
                    _amount(item.min, resource),
                    _amount(item.max, resource),
                    ratio.millis if ratio else 0,
                )
                if draft.size != before:
                    draft.note(f'Kept within LimitRange "{limit_range.metadata.name}".')
        was_equal = draft.current.requests[resource] == draft.current.limits[resource]
        if draft.requests[resource] == draft.limits[resource] and not (is_guaranteed or was_equal):
            draft.requests[resource] = _just_below(
                resource, draft.limits[resource] or 0, draft.current.requests[resource] or 0
            )


def _amount(values: Quantities, resource: str) -> int:
    return whole_units(resource, values[resource].millis) if resource in values else 0


def _just_below(resource: str, limit: int, current: int) -> int:
    """Equal values could turn the pod Guaranteed, which is sized by other rules."""
    return max(min(current, limit - 1), min(round_up(resource, limit * 0.9), limit - 1))


def _clamp(draft: Draft, resource: str, least: int, most: int, ratio_millis: int) -> None:
    request, limit = draft.requests[resource] or 0, draft.limits[resource]
    if limit:
        limit = max(least, min(limit, most or limit))
        if ratio_millis:
            least = max(least, -(-limit * 1000 // ratio_millis))
    if request < least:
        current = draft.current.requests[resource] or 0
        request = min(round_up(resource, least), current if current >= least else 2**63)
    draft.requests[resource], draft.limits[resource] = min(request, limit or request), limit


def hold_if_refused(workload: Workload, drafts: Sequence[Draft], limit_ranges: Sequence[LimitRange]) -> str | None:
    """A range on the whole pod, or several ranges at once, can refuse what each container's clamp allowed."""
    shape = workload.shapes[0]
    after = shape.resized({draft.name: draft.size for draft in drafts})
    new = set(range_violations(after.spec, limit_ranges)) - set(range_violations(shape.spec, limit_ranges))
    if not new:
        return None
    for draft in drafts:
        draft.hold_all(f"Left as it is: at the new size, {min(new)}.")
    return min(new)
