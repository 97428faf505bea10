"""Pods as the scheduling model sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from trimtab.model.findings import Ref
from trimtab.scheduling.hosts import Mask
from trimtab.scheduling.topology import Tally

Need = tuple[int, ...]
"""Along the model's resource axes, which begin with CPU, memory and pods."""

Cause = tuple[str, Ref]
"""A finding code and the object that owns it: the unit in which a what-if lifts constraints and gates."""


class Rules(Enum):
    """The model's one switch."""

    SCHEDULER = "scheduler"
    KARPENTER = "karpenter"
    """Honours preferences where it can, counts domains it could launch into, and ignores a local volume's node."""


@dataclass(slots=True, eq=False)
class Constraint:
    code: str
    owner: Ref
    text: str
    kind: Literal["where", "apart", "together", "spread"] = "where"
    mask: Mask | None = None
    tally: Tally | None = None
    selects_itself: bool = False
    max_skew: int = 1
    min_domains: int = 0
    given_up: int | None = None
    """For a preference, its turn in being given up."""
    is_ignored_by_karpenter: bool = False

    @property
    def cause(self) -> Cause:
        return self.code, self.owner


@dataclass(slots=True, eq=False)
class Traits:
    """What identical pods share."""

    owner: Ref
    labels: Mapping[str, str]
    follows_node: bool
    """A DaemonSet's or static pod, which needs no new home."""
    eviction_cost: float
    constraints: list[Constraint] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    unmodelled: str | None = None
    """Why it must stay where it is."""
    local_storage: str | None = None
    named_node: str | None = None

    @property
    def is_bare(self) -> bool:
        return self.owner.kind == "Pod"

    @property
    def is_hurt_by_eviction(self) -> bool:
        """It would lose its data, or not run again."""
        return bool(self.local_storage or self.named_node) or self.is_bare


@dataclass(slots=True, eq=False)
class Pod:
    name: str
    """With its namespace."""
    traits: Traits
    need: Need
    holds: tuple[Cause, ...] = ()
    """What keeps its node from being disrupted, for good."""
