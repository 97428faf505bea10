"""The Kubernetes objects in one YAML or JSON text, with errors that name the line."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from trimtab.model.controllers import Controller
from trimtab.model.errors import InputError
from trimtab.model.kinds import known_kind
from trimtab.model.meta import KubeObject
from trimtab.model.pods import Pod
from trimtab.model.policies import PolicyObject
from trimtab.sources.config_maps import read_config_map
from trimtab.sources.decoding import FieldError, FieldPath, decode_object
from trimtab.sources.files import too_large
from trimtab.sources.misspellings import check_spelling, has_pod_template, kind_meant
from trimtab.sources.yaml_loader import Document, line_of, load_documents

LARGEST_YAML = 256 * 2**20
_REPEATS_ARE_HARMLESS = ("labels", "annotations", "matchLabels")
_SIZE_BLOCKS = ("requests", "limits", "hard", "min", "max", "default", "defaultRequest")
_SIZE_KEYS = (*_SIZE_BLOCKS, "spec", "template", "containers", "initContainers", "resources", "replicas", "name")
_STARTS_AS_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*\{\s*")')


class NotKubernetesError(InputError):
    """The text holds no Kubernetes object at all."""


class Found(NamedTuple):
    object: KubeObject
    location: str
    has_pod_template: bool = False
    """Set only for a kind that is not read."""


class _Header(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None
    items: Raw = Raw()
    metadata: Raw = Raw()


class _Entry(NamedTuple):
    """One value of the text, as JSON, and the way back to its lines."""

    json: bytes | Raw
    line: int
    line_of: Callable[[FieldPath], int]
    document: Document | None = None


def read_objects(text: str, name: str) -> list[Found]:
    reader = _Reader(name)
    found = [each for entry in _entries(text, name) for each in reader.objects(entry)]
    if reader.strays and not reader.recognised:
        raise NotKubernetesError(
            f"{name}:{reader.strays[0]}: not a Kubernetes object: it needs `apiVersion` and `kind`"
        )
    if reader.incomplete:
        raise InputError(f"{name}:{reader.incomplete[0]}: this object needs both `apiVersion` and `kind`")
    return found


def _entries(text: str, name: str) -> Iterator[_Entry]:
    if _STARTS_AS_JSON.match(text):
        try:
            values = msgspec.json.Decoder(Raw).decode_lines(text)
        except (msgspec.DecodeError, RecursionError) as error:
            # Small texts may be YAML's flow style, and the YAML parser names the line either way.
            if len(text) > 2**20:
                offset = re.search(r"byte (\d+)", str(error))
                line = text.encode().count(b"\n", 0, int(offset[1]) if offset else None) + 1
                raise InputError(f"{name}:{line}: broken JSON: {error}") from None
        else:
            yield from _JsonLines(text).entries(values)
            return
    if len(text) > LARGEST_YAML:
        raise too_large(name, LARGEST_YAML, " for YAML; dump it with `-o json`, which is read many times faster")
    for document in load_documents(text, name):
        yield _yaml_entry(text, document)


def _yaml_entry(text: str, document: Document) -> _Entry:
    json = msgspec.json.encode(document.value)
    return _Entry(json, document.line, lambda path: line_of(text, document.line, path), document)


class _JsonLines:
    """Finds the line of each JSON value in one pass, since the values come in the order of the text."""

    def __init__(self, text: str) -> None:
        self._data = text.encode()
        self._offset = 0
        self._line = 1

    def entries(self, values: list[Raw]) -> Iterator[_Entry]:
        for value in values:
            yield self._entry(value)

    def _entry(self, value: Raw) -> _Entry:
        offset = self._data.find(value, self._offset)
        self._line += self._data.count(b"\n", self._offset, offset)
        self._offset = offset
        line = self._line
        return _Entry(value, line, lambda path: line - 1 + _json_line(value, path))


def _json_line(value: Raw, path: FieldPath) -> int:
    """Narrows a list to one item first: the YAML parser, which knows lines, is too slow for a whole dump."""
    text = bytes(value)
    index = next((position for position, step in enumerate(path[:2]) if isinstance(step, int)), None)
    if index is None:
        return line_of(text.decode(), 1, path)
    items = msgspec.json.decode(msgspec.json.decode(value, type=_Header).items if index else value, type=list[Raw])
    item = items[int(path[index])]
    return text.count(b"\n", 0, text.find(item)) + _json_line(item, path[index + 1 :])


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self.recognised = 0
        self.strays: list[int] = []
        self.incomplete: list[int] = []

    def objects(self, entry: _Entry) -> Iterator[Found]:
        self._refuse_repeats(entry)
        yield from self._objects(entry, entry.json, [], "", "")

    def _objects(
        self, entry: _Entry, json: bytes | Raw, path: FieldPath, api_version: str, kind: str
    ) -> Iterator[Found]:
        opening = bytes(memoryview(json)[:1])
        if opening == b"[" and not path:
            yield from self._items(entry, json, path, api_version, kind)
            return
        header = msgspec.json.decode(json, type=_Header) if opening == b"{" else _Header()
        api_version, kind = header.api_version or api_version, header.kind or kind
        if not (api_version and kind and isinstance(api_version, str) and isinstance(kind, str)):
            self.strays.append(entry.line)
            if header.metadata:
                self.incomplete.append(entry.line)
            return
        self.recognised += 1
        if kind.endswith("List") and bytes(memoryview(header.items)[:1]) == b"[":
            yield from self._items(entry, header.items, [*path, "items"], api_version, kind.removesuffix("List"))
        elif kind == "ConfigMap":
            if kept := read_config_map(json):
                yield Found(kept, self._name if path else f"{self._name}:{entry.line}")
        elif kind != "Secret" and (decoded := self._decode(entry, json, path, api_version, kind)):
            is_unread = not known_kind(api_version, kind) and kind != "CustomResourceDefinition"
            location = self._name if path else f"{self._name}:{entry.line}"
            yield Found(decoded, location, is_unread and has_pod_template(json))

    def _items(self, entry: _Entry, json: bytes | Raw, path: FieldPath, api_version: str, kind: str) -> Iterator[Found]:
        for index, item in enumerate(msgspec.json.decode(json, type=list[Raw])):
            yield from self._objects(entry, item, [*path, index], api_version, kind)

    def _decode(
        self, entry: _Entry, json: bytes | Raw, path: FieldPath, api_version: str, kind: str
    ) -> KubeObject | None:
        known = known_kind(api_version, kind)
        if not known and (meant := kind_meant(api_version, kind, json)):
            line = entry.line_of([*path, "kind"])
            raise InputError(f"{self._name}:{line}: there is no {kind} in {api_version}; {meant}")
        try:
            decoded = decode_object(json, known.shape if known else KubeObject, api_version, kind)
            if isinstance(decoded, Pod | Controller) and not decoded.metadata.uid:
                check_spelling(json)
            if isinstance(decoded, PolicyObject):
                strays = msgspec.json.decode(json, type=dict[str, Raw]).keys() - {
                    "apiVersion",
                    "kind",
                    "metadata",
                    "spec",
                    "status",
                }
                decoded = msgspec.structs.replace(decoded, strays=tuple(sorted(strays)))
            if known:
                _refuse_placeholders(decoded)
        except FieldError as error:
            if known:
                raise InputError(f"{self._name}:{entry.line_of(path + error.path)}: {kind} {error}") from None
            return None
        return decoded

    def _refuse_repeats(self, entry: _Entry) -> None:
        if not entry.document or not isinstance(value := entry.document.value, dict):
            return
        kind = str(value.get("kind"))
        is_read = kind.endswith("List") or (kind != "ConfigMap" and known_kind(str(value.get("apiVersion")), kind))
        for key, parent, line in entry.document.duplicates:
            if not parent and key in ("apiVersion", "kind", "metadata") and "apiVersion" in value:
                raise InputError(f"{self._name}:{line}: `{key}` is given twice; is a `---` missing between objects?")
            matters = kind.endswith("Policy") or key in _SIZE_KEYS or parent in _SIZE_BLOCKS
            if is_read and matters and parent not in _REPEATS_ARE_HARMLESS:
                raise InputError(f"{self._name}:{line}: `{key}` is given twice, with different values")


def _refuse_placeholders(decoded: KubeObject) -> None:
    for field in ("name", "namespace"):
        if "{{" in getattr(decoded.metadata, field):
            raise FieldError("this looks like an unrendered template; render it first", ["metadata", field])
