"""Which policy manages a workload, and why each other does not."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from trimtab.model.errors import InputError
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.meta import POLICY_ANNOTATION, ZESTY_POLICY_ANNOTATION
from trimtab.model.words import listed
from trimtab.model.workloads import Workload
from trimtab.policy.built_in import BUILT_INS, DEFAULT
from trimtab.policy.policy import Policy
from trimtab.policy.spec import App

MatchedBy = Literal["annotation", "appList", "labels", "default"]

SYSTEM_NAMESPACE = "kube-system"


class Match(NamedTuple):
    by: MatchedBy | None
    why: str


class Resolution(NamedTuple):
    policy: Policy | None
    matched_by: MatchedBy | None
    why: str


def _names(app: App, ref: Ref) -> bool:
    return (
        app.namespace == ref.namespace
        and app.name in (None, ref.name)
        and (app.kind or ref.kind).lower() == ref.kind.lower()
    )


def match(policy: Policy, workload: Workload) -> Match:
    """`appList` comes first within a policy, so the namespace filter never narrows it."""
    ref, selection = workload.ref, policy.selection
    for app in selection.app_list:
        if _names(app, ref):
            return Match(
                "appList", "its appList names the workload" if app.name else "its appList covers the namespace"
            )
    unlisted = "its appList does not name the workload, and " if selection.app_list else ""
    if policy.label_selector is None:
        return Match(None, f"{unlisted}it has no label selector")
    if not policy.label_selector.matches(workload.metadata.labels):
        return Match(None, f"{unlisted}its label selector does not match")
    if ref.namespace == SYSTEM_NAMESPACE:
        return Match(None, f"{unlisted}labels never select in {SYSTEM_NAMESPACE}")
    namespaces = selection.app_selector and selection.app_selector.namespaces
    if namespaces and (ref.namespace in namespaces.values) != (namespaces.operator == "Include"):
        return Match(None, f"{unlisted}its namespace filter leaves out {ref.namespace}")
    return Match("labels", "its label selector matches")


def annotated_name(workload: Workload) -> str | None:
    annotations = workload.metadata.annotations
    return annotations.get(POLICY_ANNOTATION, annotations.get(ZESTY_POLICY_ANNOTATION))


class PolicySet:
    def __init__(self, policies: Sequence[Policy], fallback: str | None = None, is_complete: bool = True) -> None:
        """`policies` are by priority. `fallback` manages what none matches. Policies unseen are not policies absent."""
        self.policies, self._is_complete = policies, is_complete
        self.by_name = BUILT_INS | {policy.name: policy for policy in policies}
        self._fallback = (
            self.named(fallback) if fallback else BUILT_INS[DEFAULT] if is_complete and not policies else None
        )

    def named(self, name: str) -> Policy:
        if name not in self.by_name:
            raise InputError(f'no policy "{name}"; there are {listed(self.by_name, 20)}')
        return self.by_name[name]

    @property
    def longest_lookback(self) -> int:
        return max(policy.parameters.lookback for policy in self.by_name.values())

    def resolve(self, workload: Workload) -> Resolution:
        if (name := annotated_name(workload)) is not None:
            if name in self.by_name:
                return Resolution(self.by_name[name], "annotation", "the workload's annotation names it")
            return Resolution(None, None, f'its annotation names "{name}", and there is no such policy')
        winner: Resolution | None = None
        for policy in self.policies:
            if winner and winner.policy and policy.selection.priority > winner.policy.selection.priority:
                break
            by, why = match(policy, workload)
            if by and winner and winner.policy:
                return Resolution(None, None, f"{winner.policy.name} and {policy.name} both match it, at one priority")
            if by:
                winner = Resolution(policy, by, why)
        if winner is None and self._fallback:
            return Resolution(
                self._fallback, "default", "no policy matches it" if self.policies else "no policy exists"
            )
        unseen = "the cluster's policies could not be listed; give --policy or --default-policy"
        return winner or Resolution(None, None, "no policy matches it" if self._is_complete else unseen)

    def losers(self, workload: Workload, resolution: Resolution) -> Iterator[tuple[Policy, str]]:
        for policy in (policy for policy in self.policies if policy is not resolution.policy):
            by, why = match(policy, workload)
            if by and annotated_name(workload) is not None:
                why += ", but the workload's annotation overrides selection"
            elif by and (winner := resolution.policy):
                why += f", but {winner.name} has the lower priority number ({winner.selection.priority})"
            elif by:
                why += ", but so does another at a priority that is shared"
            yield policy, why

    def annotation_findings(self, workload: Workload, broken: Collection[str] = ()) -> Iterator[Finding]:
        if (
            workload.controller
            and annotated_name(workload) is None
            and POLICY_ANNOTATION in workload.pod_metadata.annotations
        ):
            message = f"{POLICY_ANNOTATION} is on its pod template, where it selects nothing."
            yield Finding(
                "annotation-misplaced",
                Severity.WARNING,
                workload.ref,
                message,
                "Move it to the workload's own metadata.",
            )
        if ZESTY_POLICY_ANNOTATION in workload.metadata.annotations:
            message = f"The API server rejects the key {ZESTY_POLICY_ANNOTATION}, which has two slashes."
            yield Finding(
                "annotation-key-invalid", Severity.WARNING, workload.ref, message, f"Rename it {POLICY_ANNOTATION}."
            )
        if (name := annotated_name(workload)) is not None and name not in self.by_name and name not in broken:
            message = f'Its annotation names the policy "{name}", which does not exist, so it is unmanaged.'
            fix = f"Name one of {listed(self.by_name, 10)}, or remove the annotation."
            yield Finding("policy-unknown", Severity.WARNING, workload.ref, message, fix)

    def idle_findings(self, workloads: Sequence[Workload]) -> Iterator[Finding]:
        annotated = set(map(annotated_name, workloads))
        for policy in self.policies:
            can_select = policy.selection.app_list or policy.label_selector
            if policy.name in annotated or any(match(policy, workload).by for workload in workloads):
                for index, app in enumerate(policy.selection.app_list):
                    if not any(_names(app, workload.ref) for workload in workloads):
                        message, fix = (
                            f"spec.appList[{index}] matches no workload.",
                            "Check its kind, name and namespace.",
                        )
                        yield Finding("policy-matches-nothing", Severity.WARNING, policy.ref, message, fix)
                continue
            if workloads or not can_select:
                cause = "Its selectors match no workload" if can_select else "It has no appList and no label selector"
                fix = "Check its selectors (`labels: {}` matches nothing), or assign it with `trimtab policy assign`."
                yield Finding(
                    "policy-matches-nothing", Severity.WARNING, policy.ref, f"{cause}, and no annotation names it.", fix
                )
