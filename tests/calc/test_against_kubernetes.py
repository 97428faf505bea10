"""Seeded random pods, judged by the real API server, `kubectl describe node` and the scheduler."""

import random
import re
import subprocess

import pytest

from tests.builders import a_container, a_limit_range, a_node, a_pod, a_quota, a_snapshot, an_object
from tests.lab.processes import program, wait_for
from trimtab.calc.calculation import calculate
from trimtab.model.quantity import parse_quantity, whole_units
from trimtab.model.totals import declared_limits, has_pod_level_resources

PODS = 500
LADDERS = {
    "cpu": ["0", "0.1m", "1500u", "50m", "0.25", 0.5, "1", "1500m", "2e0", 3],
    "memory": ["0", "100m", "1e6", "64Mi", "0.1Gi", "129e6", "500M", "1G", "1Gi", "1.5Gi"],
}
SETTING = [
    an_object(
        "node.k8s.io/v1",
        "RuntimeClass",
        "kata",
        None,
        handler="kata",
        overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}},
    ),
    a_limit_range("defaults", default={"cpu": "2", "memory": "1Gi"}, defaultRequest={"cpu": "100m"}),
    a_limit_range("max-only", max={"cpu": "2500m", "memory": "2Gi"}),
    a_limit_range("min-only", min={"cpu": "1m"}),
    a_limit_range("ratio", maxLimitRequestRatio={"memory": "4"}, default={"memory": "1Gi"}),
    a_limit_range("per-pod", type="Pod", min={"cpu": "100m"}),
]
NAMESPACES = ["plain", "defaults", "max-only", "min-only", "ratio", "per-pod"]


def random_resources(chance, style):
    block = {"requests": {}, "limits": {}}
    for resource, ladder in LADDERS.items():
        low, high = sorted(chance.choices(range(len(ladder)), k=2), reverse=chance.random() < 0.01)
        if style == "guaranteed":
            low = high = max(high, 1)
        if style != "bare" and chance.random() < 0.6:
            block["requests"][resource] = ladder[low]
        if style == "guaranteed" or (style != "bare" and chance.random() < 0.5):
            block["limits"][resource] = ladder[high]
    if chance.random() < 0.1:
        block["limits"]["ephemeral-storage"] = "1Gi"
    return block


def random_pod(chance, name):
    style = chance.choice(["mixed"] * 4 + ["guaranteed", "bare"])

    def containers(prefix, count):
        return [a_container(f"{prefix}{index}", resources=random_resources(chance, style)) for index in range(count)]

    init = [
        each | ({"restartPolicy": "Always"} if chance.random() < 0.5 else {})
        for each in containers("i", chance.randint(0, 3))
    ]
    spec = {"runtimeClassName": "kata"} if chance.random() < 0.2 else {}
    if chance.random() < 0.2:
        amounts = {"cpu": chance.choice(["2", "20"]), "memory": chance.choice(["1Gi", "16Gi"])}
        spec["resources"] = {
            field: {name: amount for name, amount in amounts.items() if chance.random() < 0.6}
            for field in ("requests", "limits")
        }
        if not any(spec["resources"].values()):
            del spec["resources"]
    namespace = chance.choice(["plain"] * 3 + NAMESPACES)
    return a_pod(name, *containers("c", chance.randint(1, 3)), namespace=namespace, init=init, nodeName="judge", **spec)


def predicted(manifest):
    snapshot = a_snapshot(*SETTING, manifest)
    refusals = [
        each for each in calculate(snapshot, {}).findings if each.code in ("invalid-resources", "limit-range-violated")
    ]
    return snapshot.workloads[0], refusals


@pytest.fixture(scope="module")
def judged(plane):
    """Random pods with the API server's answer to each, until it has accepted enough."""
    for namespace in NAMESPACES:
        plane.namespace(namespace)
    plane.create(*SETTING, a_node("judge", "100000", "100000Gi", "1000"))
    probe = a_pod("probe", namespace="per-pod", runtimeClassName="kata")
    wait_for(lambda: "minimum cpu" in plane.submit(probe, dryRun="All").text, "admission to see the limit ranges")
    chance, answers = random.Random(2), []
    while sum(answer.is_success for _, answer in answers) < PODS:
        manifest = random_pod(chance, f"pod-{len(answers)}")
        answers.append((manifest, plane.submit(manifest)))
    return answers


@pytest.fixture(scope="module")
def accepted(judged):
    return [(predicted(manifest)[0], answer.json()) for manifest, answer in judged if answer.is_success]


def test_the_same_pods_are_refused(judged):
    assert sum(not answer.is_success for _, answer in judged) > 50
    for manifest, answer in judged:
        assert answer.is_success == (not predicted(manifest)[1]), (manifest, answer.text[:400])


def test_defaults_and_qos_agree(accepted):
    assert {stored["status"]["qosClass"] for _, stored in accepted} == {"Guaranteed", "Burstable", "BestEffort"}
    for workload, stored in accepted:
        ours, theirs = workload.template, a_snapshot(stored).workloads[0].pods[0].spec
        assert workload.qos == stored["status"]["qosClass"], stored["spec"]
        assert [each.resources for each in ours.all_containers] == [each.resources for each in theirs.all_containers]
        assert (ours.resources, ours.overhead) == (theirs.resources, theirs.overhead)


def test_totals_agree_with_describe_node(plane, accepted):
    command = [program("kubectl"), "--kubeconfig", plane.kubeconfig, "describe", "node", "judge"]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rows = {match[1]: re.findall(r"(\S+) \(\d+%\)", match[0]) for match in re.finditer(r" (pod-\d+) .*", text)}
    assert len(rows) == PODS
    # kubectl 1.34 ignores pod-level resources, so the scheduler judges those below.
    for workload in (workload for workload, _ in accepted if not has_pod_level_resources(workload.template)):
        views = workload.shapes[0].requests, declared_limits(workload.template)
        ours = [view.get(resource, 0) for resource in ("cpu", "memory") for view in views]
        assert ours == [parse_quantity(cell).millis for cell in rows[workload.ref.name]], workload.written


def test_the_scheduler_needs_exactly_our_total_for_pod_level_resources(plane, judged):
    manifests = [manifest for manifest, answer in judged if answer.is_success and "resources" in manifest["spec"]]
    assert len(manifests) > 30
    pods = {}
    for manifest in manifests:
        needs = {name: whole_units(name, amount) for name, amount in predicted(manifest)[0].shapes[0].requests.items()}
        for short in (None, *(name for name in ("cpu", "memory") if needs.get(name))):
            name = f"{manifest['metadata']['name']}-{short or 'exact'}"
            cpu, memory = (needs.get(each, 0) - (each == short) for each in ("cpu", "memory"))
            plane.create(a_node(name, f"{cpu}m", str(memory), **{"ephemeral-storage": "99Gi"}))
            spec = manifest["spec"] | {"nodeName": None, "nodeSelector": {"kubernetes.io/hostname": name}}
            pod = manifest | {"metadata": manifest["metadata"] | {"name": name}, "spec": spec}
            pods[plane.path(plane.create(pod))] = short

    def is_settled(path, short):
        pod = plane.get(path)
        assert not (short and pod["spec"].get("nodeName")), f"{path} fits with less {short} than we count"
        return f"Insufficient {short}" in str(pod["status"]) if short else pod["spec"].get("nodeName")

    for path, short in pods.items():
        wait_for(lambda: is_settled(path, short), path)  # noqa: B023


def test_quota_use_agrees_with_the_quota_controller(plane, accepted, trimtab):
    entries = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory", "pods", "requests.ephemeral-storage")
    quota = plane.create(a_quota(dict.fromkeys(entries, "1Pi"), namespace="plain"))
    used = wait_for(lambda: plane.get(plane.path(quota))["status"].get("used"), "the quota controller")
    (namespace,) = trimtab("calc", "--kubeconfig", plane.kubeconfig, "-n", "plain").report["namespaces"]
    theirs = {entry: whole_units(entry.rpartition(".")[2], parse_quantity(used[entry]).millis) for entry in entries}
    assert {each["resource"]: each["used"] for each in namespace["quotas"]} == theirs
