"""Label selectors, as apimachinery evaluates them."""

import re
from collections.abc import Callable, Mapping
from operator import ge, gt, le, lt

from trimtab.model.record import Fields

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {"Gt": gt, "Lt": lt, "Gte": ge, "Lte": le}


class Requirement(Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()
    min_values: int | None = None

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" | "Gte" | "Lte" if (
                value and all(map(_INTEGER.fullmatch, (value, *self.values[:1]))) and self.values
            ):
                return _COMPARISONS[self.operator](int(value), int(self.values[0]))
        return False


class LabelSelector(Fields, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )
