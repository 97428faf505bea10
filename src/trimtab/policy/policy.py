"""A policy that has passed its checks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from trimtab.model.findings import Ref
from trimtab.model.policies import API_VERSION, KIND
from trimtab.model.selectors import LabelSelector
from trimtab.policy.spec import Parameters, Selection


@dataclass(frozen=True)
class Policy:
    name: str
    selection: Selection
    parameters: Parameters
    is_built_in: bool = False

    @property
    def ref(self) -> Ref:
        return Ref(KIND, None, self.name)

    @cached_property
    def label_selector(self) -> LabelSelector | None:
        """None where there is none, or it is empty: a blank placeholder must not match every workload."""
        labels = self.selection.app_selector and self.selection.app_selector.labels
        if not labels or not (labels.match_labels or labels.match_expressions):
            return None
        return msgspec.convert(msgspec.to_builtins(labels), LabelSelector)

    @property
    def manifest(self) -> dict[str, Any]:
        """In full, whatever form it was given in."""
        selection = msgspec.structs.replace(self.selection, built_in=None, description=self.selection.description or "")
        spec = msgspec.to_builtins(selection) | msgspec.to_builtins(self.parameters)
        return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": self.name}, "spec": spec}
