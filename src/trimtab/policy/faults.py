"""Every fault in a policy's spec. msgspec alone would stop at the first."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from trimtab.model.clock import DAY, HOUR, parse_duration
from trimtab.model.quantity import CPU, GI, MEMORY, MI, parse_quantity
from trimtab.policy.spec import Parameters, Selection, Tuning

LONGEST_LOOKBACK = 366 * DAY
_PLAUSIBLE_MILLIS = {CPU: (1, 64_000), MEMORY: (MI * 1000, 1024 * GI * 1000)}


class Fault(NamedTuple):
    code: str
    message: str


def field_names(shape: type[msgspec.Struct]) -> list[str]:
    return [field.encode_name for field in msgspec.structs.fields(shape)]


def shape_faults(value: Any, shape: Any, path: str, known: list[str] | None = None) -> Iterator[Fault]:
    """`known` widens the names that a misspelt field is compared with."""
    info = inspect.type_info(shape)
    structs = [each for each in getattr(info, "types", (info,)) if isinstance(each, inspect.StructType)]
    if structs and isinstance(value, dict):
        yield from _field_faults(value, structs[0].cls, path, known)
    elif (
        isinstance(info, inspect.ListType)
        and isinstance(info.item_type, inspect.StructType)
        and isinstance(value, list)
    ):
        for index, item in enumerate(value):
            yield from shape_faults(item, info.item_type.cls, f"{path}[{index}]")
    else:
        try:
            msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            yield Fault("policy-invalid-value", f"{path}: {_expected(info) or error}.")


def _field_faults(
    value: dict[str, Any], shape: type[msgspec.Struct], path: str, known: list[str] | None
) -> Iterator[Fault]:
    fields = {field.encode_name: field for field in msgspec.structs.fields(shape)}
    for name in value:
        if name not in fields:
            close = get_close_matches(name, known or fields, n=1)
            yield Fault(
                "policy-unknown-field", f"{path}.{name} is no field" + (f"; did you mean {close[0]}?" if close else ".")
            )
    for name, field in fields.items():
        if name in value:
            yield from shape_faults(value[name], field.type, f"{path}.{name}")
        elif name == "namespace":
            yield Fault("policy-needs-namespace", f"{path} has no namespace; a name or kind cannot stand alone.")
        elif field.required:
            yield Fault("policy-incomplete", f"{path}.{name} is missing; a policy inherits nothing.")


def _expected(info: inspect.Type) -> str | None:
    for each in getattr(info, "types", (info,)):
        if isinstance(each, inspect.LiteralType):
            return f"expected one of {', '.join(map(str, each.values))}"
        if isinstance(each, inspect.Metadata) and each.extra_json_schema:
            return f"expected a value such as {' or '.join(each.extra_json_schema['examples'])}"
    return None


def selection_faults(selection: Selection) -> Iterator[Fault]:
    labels = selection.app_selector and selection.app_selector.labels
    for index, each in enumerate(labels.match_expressions if labels else ()):
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            needs = "takes no values" if each.values else "needs values"
            yield Fault(
                "policy-invalid-value", f"spec.appSelector.labels.matchExpressions[{index}]: {each.operator} {needs}."
            )


def parameter_faults(parameters: Parameters) -> Iterator[Fault]:
    problems = [*_quantity_problems(CPU, parameters.cpu), *_quantity_problems(MEMORY, parameters.memory)]
    if not HOUR <= parameters.lookback <= LONGEST_LOOKBACK:
        problems.append("spec.lookbackPeriod: it must be from 1h to 366d")
    if parameters.minimum_history and parse_duration(parameters.minimum_history) > parameters.lookback:
        problems.append("spec.minimumHistory: it is longer than lookbackPeriod, so it could never be met")
    if (boost := parameters.startup_boost) and not (parameters.prefer_in_place and (boost.cpu or boost.memory)):
        problems.append("spec.startupBoost: it needs preferInPlace: true, and a multiplier for cpu or memory")
    return (Fault("policy-invalid-value", f"{problem}.") for problem in problems)


def _quantity_problems(resource: str, tuning: Tuning) -> Iterator[str]:
    least, most = _PLAUSIBLE_MILLIS[resource]
    for field, value in (
        ("headroom", tuning.headroom),
        ("minimumStepForScaleUp", tuning.minimum_step_for_scale_up),
        ("minimumValueForScaleDown", tuning.minimum_value_for_scale_down),
        ("limit.headroom", tuning.limit.headroom if tuning.limit else 0),
    ):
        try:
            if (millis := parse_quantity(str(value)).millis) and not least <= millis <= most:
                yield f'spec.{resource}.{field}: "{value}" cannot be meant for {resource}; check the unit'
        except ValueError as error:
            yield f"spec.{resource}.{field}: {error}"
