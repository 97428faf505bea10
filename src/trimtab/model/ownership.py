"""Which workload a pod belongs to. Owners decide it, never a prefix of the name."""

import re
from collections import defaultdict

from trimtab.model.cluster import Cluster
from trimtab.model.controllers import Controller
from trimtab.model.findings import Ref
from trimtab.model.pods import Pod

STATIC_POD = "StaticPod"
JOB_GROUP = "JobGroup"

# An operator may own several of these with unrelated pods, so each stays a workload of its own.
STANDALONE_KINDS = frozenset({"Deployment", "StatefulSet", "DaemonSet", "CronJob", "Rollout"})

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # apimachinery's alphabet for generated names, which spells no words
_HASHED = re.compile(rf"(.+)-{_RANDOM}{{6,10}}")
_SCHEDULED = re.compile(r"(.+)-\d{8,10}")
_NAME_FORMS = (
    (re.compile(rf"(.+)-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}"), ("Deployment", "Rollout")),
    (re.compile(rf"(.+)-\d{{8,10}}(?:-\d+)?-{_RANDOM}{{5}}"), ("CronJob",)),
    (re.compile(rf"(.+)-{_RANDOM}{{5}}"), ("DaemonSet", "ReplicaSet", "Job")),
    (re.compile(rf"(.+)-\d{{1,5}}-{_RANDOM}{{5}}"), ("Job",)),
    (re.compile(r"(.+)-(?:0|[1-9]\d{0,4})"), ("StatefulSet",)),
)
_LONGEST_NAME = 63
_LONGEST_PREFIX = 58
_CUT_SUFFIXES = {
    "Deployment": re.compile(rf"(?:-{_RANDOM}{{0,10}})?{_RANDOM}{{5}}"),
    "Rollout": re.compile(rf"(?:-{_RANDOM}{{0,10}})?{_RANDOM}{{5}}"),
    "CronJob": re.compile(rf"-\d{{1,10}}{_RANDOM}{{5}}"),
}
_CUT_SUFFIX = re.compile(rf"{_RANDOM}{{5}}")


def direct_owner(namespace: str, pod_name: str, kind: str, name: str) -> Ref:
    """A static pod is owned by its node, and named after it."""
    if kind == "Node":
        return Ref(STATIC_POD, namespace, pod_name.removesuffix(f"-{name}"))
    return Ref(kind, namespace, name)


class Ownership:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tops: dict[Ref, Ref] = {}
        self._long_named: dict[tuple[str, str], list[Ref]] = defaultdict(list)
        for controller in cluster.all(Controller):
            meta = controller.metadata
            if len(meta.name) >= _LONGEST_PREFIX - 11 and self.top(controller.ref) == controller.ref:
                self._long_named[meta.namespace, meta.name[:_LONGEST_PREFIX]].append(controller.ref)

    def of_pod(self, pod: Pod) -> Ref:
        meta = pod.metadata
        owner = meta.owner
        if owner is None:
            return self.top(pod.ref)
        ref = direct_owner(meta.namespace, meta.name, owner.kind, owner.name)
        top = self.top(ref)
        template_hash = meta.labels.get("pod-template-hash")
        if top == ref and ref.kind == "ReplicaSet" and template_hash and not self._cluster.get(ref):
            return Ref("Deployment", ref.namespace, ref.name.removesuffix(f"-{template_hash}"))
        return top

    def top(self, ref: Ref) -> Ref:
        """Follows owners up to the first kind that stands alone, or else to the last."""
        if ref not in self._tops:
            chain = [ref]
            while (parent := self._parent(chain[-1])) and parent not in chain:
                chain.append(parent)
            self._tops[ref] = chain[-1]
        return self._tops[ref]

    def _parent(self, ref: Ref) -> Ref | None:
        if ref.kind in STANDALONE_KINDS:
            return None
        if found := self._cluster.get(ref):
            labels = found.metadata.labels if ref.kind in ("Job", "Pod") else {}
            groups = (Ref(JOB_GROUP, ref.namespace, labels[key]) for key in self._cluster.job_labels if labels.get(key))
            return found.owner_ref or next(groups, None)
        if ref.kind == "ReplicaSet":
            return _only(self._named(_HASHED, ref.namespace, ref.name, ("Deployment", "Rollout")))
        if ref.kind == "Job":
            return _only(self._named(_SCHEDULED, ref.namespace, ref.name, ("CronJob",)))
        return None

    def of_pod_name(self, namespace: str, name: str) -> Ref | None:
        """For a pod with no owner on record: the workload, if just one, that makes names of exactly this form."""
        pod = self._cluster.get(Ref("Pod", namespace, name))
        if isinstance(pod, Pod):
            return self.of_pod(pod)
        owners = {ref for form, kinds in _NAME_FORMS for ref in self._named(form, namespace, name, kinds)}
        if len(name) == _LONGEST_NAME:
            owners |= self._named_before_the_cut(namespace, name)
        return _only({self.top(ref) for ref in owners})

    def _named(self, form: re.Pattern[str], namespace: str | None, name: str, kinds: tuple[str, ...]) -> set[Ref]:
        match = form.fullmatch(name)
        candidates = [Ref(kind, namespace, match[1]) for kind in kinds] if match else []
        return {ref for ref in candidates if self._cluster.get(ref)}

    def _named_before_the_cut(self, namespace: str, name: str) -> set[Ref]:
        """The API server cuts a long prefix to make room for the five random characters."""
        return {
            ref
            for length in range(_LONGEST_PREFIX - 11, _LONGEST_PREFIX + 1)
            for ref in self._long_named.get((namespace, name[:length]), ())
            if ref.kind != "StatefulSet" and _CUT_SUFFIXES.get(ref.kind, _CUT_SUFFIX).fullmatch(name[length:])
        }


def _only(refs: set[Ref]) -> Ref | None:
    return next(iter(refs)) if len(refs) == 1 else None
