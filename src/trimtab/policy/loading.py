"""Turns a cluster's policy objects into policies, or into findings that say why not."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from trimtab.model.cluster import Cluster
from trimtab.model.errors import InputError
from trimtab.model.findings import Finding, Severity
from trimtab.model.policies import ZESTY_KIND, PolicyObject
from trimtab.model.record import without_nulls
from trimtab.model.words import listed
from trimtab.policy.built_in import BUILT_INS
from trimtab.policy.faults import Fault, field_names, parameter_faults, selection_faults, shape_faults
from trimtab.policy.policy import Policy
from trimtab.policy.spec import Parameters, Selection
from trimtab.policy.zesty import from_zesty

_FIX = "`trimtab policy list -o yaml` prints complete policies to compare with."


class Loaded(NamedTuple):
    policies: list[Policy]
    """The sound ones, by priority."""
    faults: list[Finding]
    """Why each other is not."""
    remarks: list[Finding]

    def or_refused(self) -> "Loaded":
        """With one policy unreadable, nobody can say which workloads the rest manage."""
        if self.faults:
            first = self.faults[0]
            place = f"{first.location}: " if first.location else ""
            raise InputError(f'{place}policy "{first.object.name}": {first.message} See `trimtab policy check`.')
        return self


def load_policies(cluster: Cluster) -> Loaded:
    policies: dict[str, Policy] = {}
    faults: list[Finding] = []
    remarks, shadowed = [], {each.ref for each, _ in cluster.shadowed}
    for stored in cluster.all(PolicyObject):
        spec, name, location = without_nulls(stored.spec), stored.metadata.name, cluster.locations.get(stored.ref)
        if stored.kind == ZESTY_KIND:
            spec, unpublished = from_zesty(spec)
            for field in unpublished:
                message = f"{field} names a method that Zesty does not publish, so `max` is used."
                remarks.append(
                    Finding("policy-converted", Severity.WARNING, stored.ref, message, "Choose one.", location)
                )
        read = list(_object_faults(stored, name in policies or stored.ref in shadowed)) or _read(name, spec)
        if isinstance(read, Policy):
            policies[name] = read
        else:
            faults += (Finding(code, Severity.ERROR, stored.ref, message, _FIX, location) for code, message in read)
    ordered = sorted(policies.values(), key=lambda policy: (policy.selection.priority, policy.name))
    return Loaded(ordered, faults, [*remarks, *_shared_priorities(ordered, cluster)])


def _object_faults(stored: PolicyObject, is_repeated: bool) -> Iterator[Fault]:
    if is_repeated:
        yield Fault("policy-duplicate-name", "two different policies have this name.")
    if stored.metadata.name.startswith("("):
        yield Fault("policy-incomplete", "metadata.name is missing.")
    if not stored.api_version.endswith("/v1alpha1"):
        yield Fault("policy-invalid-value", f"apiVersion: {stored.api_version} is unknown; the version is v1alpha1.")
    yield from (
        Fault("policy-unknown-field", f"{name} is no field here; indent it under spec.") for name in stored.strays
    )
    apps = stored.spec.get("appList")
    for index, app in enumerate(apps if isinstance(apps, list) else ()):
        for field in ("name", "kind") if isinstance(app, dict) else ():
            if app.get(field, "") is None:  # As an unset Helm value leaves it. Read as absent, it would select more.
                yield Fault(
                    "policy-invalid-value", f"spec.appList[{index}].{field} is blank; fill it in, or remove it."
                )


def _read(name: str, spec: dict[str, Any]) -> Policy | list[Fault]:
    tuning_fields = field_names(Parameters)
    tuning = {key: value for key, value in spec.items() if key in tuning_fields}
    selecting = {key: value for key, value in spec.items() if key not in tuning}
    faults = list(shape_faults(selecting, Selection, "spec", tuning_fields + field_names(Selection)))
    if "builtIn" in spec:
        faults += (
            Fault("policy-overrides-built-in", f"spec.{key} cannot be set: a built-in's values are fixed.")
            for key in tuning
        )
    else:
        faults += shape_faults(tuning, Parameters, "spec")
        if "description" not in spec:
            faults.append(Fault("policy-incomplete", "spec.description is missing."))
    if faults:
        return faults
    selection = msgspec.convert(selecting, Selection)
    parameters = BUILT_INS[selection.built_in].parameters if selection.built_in else msgspec.convert(tuning, Parameters)
    return [*selection_faults(selection), *parameter_faults(parameters)] or Policy(name, selection, parameters)


def _shared_priorities(policies: list[Policy], cluster: Cluster) -> Iterator[Finding]:
    by_priority: dict[int, list[Policy]] = defaultdict(list)
    for policy in policies:
        by_priority[policy.selection.priority].append(policy)
    for priority, sharing in by_priority.items():
        if len(sharing) > 1:
            message = f"{listed(each.name for each in sharing)} share priority {priority}, so none of them wins."
            ref = sharing[-1].ref
            fix = "Give each its own priority. The lower number wins."
            yield Finding("policy-duplicate-priority", Severity.ERROR, ref, message, fix, cluster.locations.get(ref))
