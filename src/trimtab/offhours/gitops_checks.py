"""The faults of Argo CD and Flux objects."""

from collections.abc import Iterator

from trimtab.model.argo import Automated, SyncPolicy
from trimtab.model.findings import Ref, Severity
from trimtab.model.words import listed
from trimtab.offhours.faults import Fault
from trimtab.offhours.gitops import RESPECT, Conflict, argo_spec
from trimtab.offhours.ignore_rules import Scaled


def gitops_faults(conflict: Conflict) -> Iterator[Fault]:
    deployer, unprotected, spec = conflict.deployer, conflict.unprotected, argo_spec(conflict.deployer)
    owner = deployer.owner_ref
    where = f" Edit the template of the ApplicationSet {owner}." if owner and owner.kind == "ApplicationSet" else ""
    severity, doubt = (Severity.WARNING, f" But {conflict.doubt}.") if conflict.doubt else (Severity.ERROR, "")
    lacking = f"No ignore rule covers {listed(dict.fromkeys(map(_described, unprotected)), 3)}"
    if unprotected and spec:
        automated = (spec.sync_policy or SyncPolicy()).automated or Automated()
        effect = "self-heal undoes each sleep" if automated.enabled and automated.self_heal else "any sync wakes it"
        rules = (f"{{group: {each.group}, kind: {each.kind}, jsonPointers: [{each.pointer}]}}" for each in unprotected)
        option = f", and {RESPECT} to syncOptions" * conflict.lacks_respect
        fix = f"Add {listed(dict.fromkeys(rules))} to ignoreDifferences{option}, or leave the field out of Git.{where}"
        message = f"{lacking}, so {effect}.{doubt}"
        yield Fault("argo-reverts-replicas", severity, deployer.ref, message, fix, _refs(unprotected))
    elif unprotected:
        field = "spec.driftDetection.ignore" if deployer.kind == "HelmRelease" else "spec.ignore (controller 1.9+)"
        fix = f"Add {{paths: [{unprotected[0].pointer}]}} to {field}, or leave the field out of Git."
        message = f"{lacking}, so each reconciliation undoes the sleep.{doubt}"
        yield Fault("flux-reverts-replicas", severity, deployer.ref, message, fix, _refs(unprotected))
    elif conflict.lacks_respect:
        message = f"Its ignore rule hides the difference, but any sync still resets the replicas.{doubt}"
        fix = f"Add {RESPECT} to spec.syncPolicy.syncOptions.{where}"
        yield Fault("argo-sync-resets-replicas", severity, deployer.ref, message, fix, _refs(conflict.scaled))
    if conflict.is_too_wide:
        message = "An ignore rule also covers containers' resources, so a change of size in Git may never be applied."
        yield Fault("ignore-too-wide", Severity.WARNING, deployer.ref, message, f"Ignore only /spec/replicas.{where}")


def _described(scaled: Scaled) -> str:
    meta = scaled.metadata
    subject = f"{scaled.kind} {meta.name}" if meta.name else f"its {scaled.kind}s in {meta.namespace}"
    return f"{scaled.pointer} of {subject}"


def _refs(scaled: list[Scaled]) -> list[Ref]:
    return [Ref(each.kind, each.metadata.namespace, each.metadata.name) for each in scaled]
