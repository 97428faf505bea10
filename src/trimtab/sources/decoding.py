"""JSON to objects and back. Everything from a cluster, a file or a snapshot passes through here."""

import math
import re
from typing import Any, TypeVar

import msgspec
from msgspec.structs import force_setattr

from trimtab.model.meta import KubeObject
from trimtab.model.quantity import Quantity, parse_quantity
from trimtab.model.record import without_nulls

T = TypeVar("T")
FieldPath = list[str | int]

_STEP = re.compile(r"\.(\w+)|\[(\d+)\]|\[\.\.\.\]")
_PLAIN_TYPES = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"}
_PLAIN_TYPES |= {"object": "a mapping", "array": "a list", "null": "nothing"}


class FieldError(Exception):
    def __init__(self, problem: str, path: FieldPath) -> None:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        super().__init__(f"{where}: {problem}" if where else problem)
        self.path = path


def _quantity(_: type, value: object) -> Quantity:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("expected a quantity such as 250m or 1Gi")
    return parse_quantity(str(value))


def _finite(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _typed(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    return msgspec.json.decode(data, type=shape, dec_hook=_quantity)


def decode(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return _typed(data, shape)
    except msgspec.ValidationError:
        pass
    # Few objects hold a null that matters, so only they pay for this.
    value = without_nulls(msgspec.json.Decoder(float_hook=_finite).decode(data))
    try:
        return _typed(msgspec.json.encode(value), shape)
    except msgspec.ValidationError as error:
        raise _field_error(str(error), value) from None


def decode_object(data: bytes | msgspec.Raw, shape: type[KubeObject], api_version: str, kind: str) -> KubeObject:
    """The items of a list do not state their kind."""
    decoded = decode(data, shape)
    force_setattr(decoded, "api_version", api_version)
    force_setattr(decoded, "kind", kind)
    return decoded


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda quantity: quantity.text)


def _field_error(message: str, value: Any) -> FieldError:
    problem, _, where = message.rpartition(" - at `$") if " - at `$" in message else (message, "", "")
    path: FieldPath = []
    for name, index in _STEP.findall(where):
        step = name or (int(index) if index else _offending_key(value, problem))
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
        path.append(step)
    if mismatch := re.fullmatch(r"Expected `(\w+)[^`]*`, got `(\w+)`", problem):
        wanted, got = (_PLAIN_TYPES.get(name, name) for name in mismatch.groups())
        quote = "; put it in quotes" if mismatch[1] == "str" and not isinstance(value, dict | list) else ""
        problem = f"expected {wanted}, found {got}{quote}"
    return FieldError(problem, path)


def _offending_key(mapping: dict[str, Any], problem: str) -> str:
    """msgspec does not say which key of a mapping failed. Ours hold either quantities or text."""
    for key, value in mapping.items():
        if problem.startswith("Expected `str`"):
            if not isinstance(value, str):
                return key
            continue
        try:
            _quantity(Quantity, value)
        except ValueError:
            return key
    return ""
