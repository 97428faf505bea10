"""Moves a utilisation target with its request, so that the workload scales at the same usage as before."""

from collections.abc import Iterator, Sequence

from trimtab.model.autoscalers import Autoscaler, Utilisation, is_kedas
from trimtab.model.changes import Change
from trimtab.model.quantity import CPU, MEMORY
from trimtab.sizing.draft import Draft
from trimtab.sizing.rounding import round_up
from trimtab.sizing.safety import LABELS

_TOLERANCE = 1.1  # An autoscaler does nothing until usage is this far past its target.
_LEAST_EXACT_PERCENT = 10
# On a busy node a pod gets little more than its request, and so might never reach a target far above it. A cut may
# take the target up to the first figure; one already at the second is cut no further, which makes a rerun stable.
_HIGHEST_PERCENT = {CPU: (200, 150), MEMORY: (100, 85)}


def _covered(target: Utilisation, drafts: Sequence[Draft]) -> list[Draft]:
    return [draft for draft in drafts if target.container in ("", draft.name)]


def _totals(target: Utilisation, drafts: Sequence[Draft]) -> tuple[int, int]:
    own = _covered(target, drafts)
    return sum(each.current.requests[target.resource] or 0 for each in own), sum(
        each.requests[target.resource] or 0 for each in own
    )


def _new_percent(target: Utilisation, drafts: Sequence[Draft]) -> int:
    before, after = _totals(target, drafts)
    return round(target.percent * before / after) if before and after else target.percent


def _limited(resource: str) -> str:
    return f"The {LABELS[resource]} cut is limited"


def keep_request(draft: Draft, resource: str, is_guaranteed: bool, why: str) -> None:
    """A limit may still rise: no autoscaler reads it."""
    limit, current = draft.limits[resource], draft.current.limits[resource]
    if not draft.changes(resource):
        return
    was_equal = draft.requests[resource] == draft.current.requests[resource]
    draft.restore(resource)
    draft.notes = [note for note in draft.notes if not note.startswith(_limited(resource))]
    if limit and current and limit > current and not is_guaranteed:
        draft.limits[resource] = limit
    if not was_equal or draft.limits[resource] != limit:
        draft.note(why)


def fit_to_autoscaler(autoscaler: Autoscaler, drafts: Sequence[Draft], is_guaranteed: bool) -> None:
    """`drafts` are those of the containers that keep running, which are the ones an autoscaler adds up."""
    name = f'{autoscaler.ref.kind} "{autoscaler.ref.name}"'
    targets = [target for target in autoscaler.targets if target.resource in _HIGHEST_PERCENT]
    for target in targets:
        for draft in _covered(target, drafts):
            if draft.is_injected:
                keep_request(
                    draft,
                    target.resource,
                    is_guaranteed,
                    f"Left as it is: it is injected, and {name} counts its request.",
                )
        _limit_the_cut(target, _covered(target, drafts), is_guaranteed, name)
    for target in targets:
        if obstacle := _obstacle(autoscaler, target, drafts):
            for draft in (
                each for other in targets if other.resource == target.resource for each in _covered(other, drafts)
            ):
                keep_request(
                    draft,
                    target.resource,
                    is_guaranteed,
                    f"The {LABELS[target.resource]} request stays: {name} {obstacle}.",
                )


def _limit_the_cut(target: Utilisation, drafts: Sequence[Draft], is_guaranteed: bool, name: str) -> None:
    resource = target.resource
    ceiling, settled = _HIGHEST_PERCENT[resource]
    before, after = _totals(target, drafts)
    least = before if target.percent >= settled else before * target.percent / ceiling
    cuts = [
        (each, cut)
        for each in drafts
        if (cut := (each.current.requests[resource] or 0) - (each.requests[resource] or 0)) > 0
    ]
    if after >= least or not cuts:
        return
    given_back = (least - after) / sum(cut for _, cut in cuts)
    for draft, cut in cuts:
        current = draft.current.requests[resource] or 0
        request = draft.requests[resource] = min(current, round_up(resource, current - cut * (1 - given_back)))
        if (limit := draft.limits[resource]) and limit <= request:
            roomy = min(draft.limit_above_request(resource), draft.current.limits[resource] or 2**63)
            draft.limits[resource] = request if is_guaranteed else roomy
        draft.note(f"{_limited(resource)} so that the target of {name} stays within reach on a busy node.")


def _obstacle(autoscaler: Autoscaler, target: Utilisation, drafts: Sequence[Draft]) -> str | None:
    resource, own = target.resource, _covered(target, drafts)
    if not any(draft.changes(resource) for draft in own):
        return None
    if not all(draft.current.requests[resource] for draft in own):
        return "cannot act while a container has no request, and setting one would switch it on"
    percent, (_, after) = _new_percent(target, drafts), _totals(target, drafts)
    if percent != target.percent:
        if target.field is None:
            return "uses the default target; state it, so that it can move with the request"
        if autoscaler.is_contested:
            return "is not the only autoscaler of this workload"
        if is_kedas(autoscaler.ref):
            return "is KEDA's, and its ScaledObject was not seen"
        if percent < _LEAST_EXACT_PERCENT:
            return f"would need a target below {_LEAST_EXACT_PERCENT}%"
    # A sidecar's spare limit is of no use to the container that carries the load.
    busiest = max(own, key=lambda draft: draft.current.requests[resource] or 0)
    reachable = sum(
        ((each.limits[resource] or 2**63) if each is busiest else each.requests[resource] or 0) for each in own
    )
    if percent / 100 * after * _TOLERANCE > reachable:
        return f"would need a target of {percent}%, which the limit keeps out of reach, so it would never scale up"
    return None


def target_changes(autoscaler: Autoscaler, drafts: Sequence[Draft], group: str) -> Iterator[tuple[Utilisation, Change]]:
    for target in autoscaler.targets:
        if (
            target.field
            and target.resource in _HIGHEST_PERCENT
            and (percent := _new_percent(target, drafts)) != target.percent
        ):
            spelled = str if autoscaler.ref.kind == "ScaledObject" else int
            yield target, Change(autoscaler.ref, None, target.field, spelled(target.percent), spelled(percent), group)
