"""Objects that constrain a workload: limit ranges, quotas, runtime classes and disruption budgets."""

from trimtab.model.meta import KubeObject
from trimtab.model.quantity import Quantities
from trimtab.model.record import Fields
from trimtab.model.selectors import LabelSelector


class LimitRangeItem(Fields, frozen=True):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class LimitRangeSpec(Fields, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(KubeObject, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class Scope(Fields, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Fields, frozen=True):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(Fields, frozen=True):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuota(KubeObject, frozen=True):
    spec: QuotaSpec = QuotaSpec()


class Overhead(Fields, frozen=True):
    pod_fixed: Quantities = {}


class RuntimeClass(KubeObject, frozen=True):
    overhead: Overhead = Overhead()


class BudgetSpec(Fields, frozen=True):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class BudgetStatus(Fields, frozen=True):
    disruptions_allowed: int | None = None
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0


class PodDisruptionBudget(KubeObject, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
