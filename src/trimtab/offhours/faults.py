"""What a check of the audit finds, before it is priced."""

from collections.abc import Collection
from typing import NamedTuple

from trimtab.model.findings import Ref, Severity


class Fault(NamedTuple):
    code: str
    severity: Severity
    object: Ref
    message: str
    fix: str
    keeps_awake: Collection[Ref] = ()
    """The workloads or pools whose nodes then stay up."""
