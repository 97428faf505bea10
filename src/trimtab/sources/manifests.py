"""The objects in the files and folders that a user names, taken together as the whole picture."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from trimtab.model.controllers import Controller
from trimtab.model.errors import InputError
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.kinds import known_kind
from trimtab.model.meta import HELM_HOOK, KubeObject
from trimtab.model.pods import Pod
from trimtab.model.words import counted, listed
from trimtab.sources.files import STDIN, decode_text, display_name, read_bytes
from trimtab.sources.manifest_file import Found, NotKubernetesError, read_objects

_SUFFIXES = (".yaml", ".yml", ".json")
_LOOKS_LIKE_KUBERNETES = [re.compile(rb"\b%b[\"']? ?:" % field) for field in (b"apiVersion", b"kind")]
_HELM_TESTS = ("test", "test-success", "test-failure")


@dataclass
class Manifests:
    default_namespace: str = "default"
    objects: dict[Ref, KubeObject] = field(default_factory=dict)
    locations: dict[Ref, str] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)
    shadowed: list[tuple[KubeObject, str]] = field(default_factory=list)
    remarks: list[Finding] = field(default_factory=list)
    _unnamed: Counter[str] = field(default_factory=Counter)

    def read(self, paths: Sequence[str], lenient: bool = False) -> None:
        """`lenient` treats named files as a folder's are treated."""
        for path in paths:
            if Path(path).is_dir():
                for each in _walk(path):
                    self._read_file(each, lenient=True)
            else:
                self._read_file(path, lenient)

    @property
    def notes(self) -> list[Finding]:
        if not self.passed_over:
            return self.remarks
        message = f"Passed over {counted(len(self.passed_over), 'file')} with no Kubernetes object: "
        note = Finding(
            "files-passed-over",
            Severity.INFO,
            Ref("Input", None, "files"),
            f"{message}{listed(self.passed_over, 3)}.",
            "Nothing, unless one of them was meant to be a manifest.",
        )
        return [*self.remarks, note]

    def _read_file(self, path: str, lenient: bool) -> None:
        if lenient and path != STDIN and Path(path).suffix.lower() not in _SUFFIXES:
            self.passed_over.append(path)
            return
        data = read_bytes(path)
        try:
            found = read_objects(decode_text(data, path), display_name(path))
        except InputError as error:
            # A values file or tsconfig.json need not parse, but a broken manifest must never vanish from the totals.
            is_manifest = all(marker.search(data.replace(b"\0", b"")) for marker in _LOOKS_LIKE_KUBERNETES)
            if not lenient or (is_manifest and not isinstance(error, NotKubernetesError)):
                raise
            self.passed_over.append(path)
            return
        for each in found:
            self.add(each, lenient)

    def add(self, found: Found, lenient: bool = False) -> None:
        new, location = self._named(found.object), found.location
        ref, earlier = new.ref, self.objects.get(new.ref)
        if not known_kind(new.api_version, new.kind):
            self.objects.setdefault(ref, new)
            if found.has_pod_template:
                message = f"The kind {new.kind} of {new.api_version} is not read, so its pods are not counted."
                fix = "Read the live cluster, where its pods are."
                self.remarks.append(Finding("kind-not-counted", Severity.WARNING, ref, message, fix, location))
            return
        if new.metadata.annotations.get(HELM_HOOK, "").strip() in _HELM_TESTS and not new.metadata.uid:
            message = "It runs only under `helm test`, and is left out."
            self.remarks.append(Finding("helm-test-left-out", Severity.INFO, ref, message, "Nothing.", location))
            return
        if _lacks_containers(new) and not lenient:
            where = "spec.containers" if isinstance(new, Pod) else "the pod template"
            raise InputError(f'{location}: {new.kind} "{ref.name}" has no container in {where}; check the indentation')
        if _lacks_containers(new) or (earlier and _is_partial(new) and not _is_partial(earlier)):
            self._note_patch(ref, location)
            return
        if earlier and _is_partial(earlier) and not _is_partial(new):
            self._note_patch(ref, self.locations[ref])
        elif earlier and earlier != new and ref in self.locations:
            self.shadowed.append((earlier, self.locations[ref]))
            message = f"{new.kind} is defined differently in {self.locations[ref]}; only this later one counts."
            fix = "Read one environment at a time, or render it with `kustomize build` or `helm template`."
            self.remarks.append(Finding("duplicate-object", Severity.WARNING, ref, message, fix, location))
        self.objects[ref], self.locations[ref] = new, location

    def _note_patch(self, ref: Ref, location: str) -> None:
        message = f"This partial {ref.kind} looks like a patch, and is left out."
        fix = "To count its effect, pipe in the output of `kustomize build`."
        self.remarks.append(Finding("patch-left-out", Severity.WARNING, ref, message, fix, location))

    def _named(self, new: KubeObject) -> KubeObject:
        kind, meta = known_kind(new.api_version, new.kind), new.metadata
        namespace = meta.namespace or self.default_namespace if kind is None or kind.namespaced else ""
        name = meta.name or meta.generate_name or "(unnamed)"
        if not meta.name:  # Each such object is a new one.
            self._unnamed[name] += 1
            name += f"({self._unnamed[name]})" if self._unnamed[name] > 1 else ""
        if (name, namespace) == (meta.name, meta.namespace):
            return new
        return replace(new, metadata=replace(meta, name=name, namespace=namespace))


def _lacks_containers(new: KubeObject) -> bool:
    if isinstance(new, Controller) and not new.spec.workload_ref:
        template = new.pod_source.template
        return not (template and template.spec.containers)
    return isinstance(new, Pod) and not new.spec.containers


def _is_partial(new: KubeObject) -> bool:
    return isinstance(new, Controller) and new.kind not in ("Job", "CronJob") and new.spec.selector is None


def _walk(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    visited: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from (str(path) for path in paths if path.is_file())
