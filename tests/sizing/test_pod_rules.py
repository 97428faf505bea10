"""Autoscalers, LimitRanges and quotas."""

from dataclasses import replace

import pytest

from tests.builders import (
    a_container,
    a_deployment,
    a_limit_range,
    a_node,
    a_quota,
    a_snapshot,
    an_autoscaler,
    an_object,
)
from tests.lab.processes import wait_for
from tests.usage import Usage, advice_of, applied, sizes_of
from trimtab.model.quantity import MI
from trimtab.policy.selection import PolicySet
from trimtab.sizing.cluster import size_cluster


def web(cpu="1", cpu_limit=None, memory_limit="1Gi", name="web", **fields):
    return a_deployment(name, a_container("app", cpu, "144Mi", cpu_limit, memory_limit), **fields)


def changed(usage, *manifests):
    return {
        (each.object.name, *each.field[-2:]): each.new
        for sized in sizes_of(usage, *manifests).workloads
        for each in sized.changes
    }


CPU_REQUEST, TARGET = ("web", "requests", "cpu"), ("web", "target", "averageUtilization")


@pytest.mark.parametrize(("used", "request_", "percent"), [(500, "570m", 123), (1800, "1925m", 36), (50, "350m", 200)])
def test_request_and_target_change_together_and_a_rerun_is_stable(used, request_, percent):
    usage, manifests = Usage().pod(used, 100), [web(), an_autoscaler("web", cpu=70)]
    assert changed(usage, *manifests) == {CPU_REQUEST: request_, TARGET: percent}
    changes = sizes_of(usage, *manifests).workloads[0].changes
    assert len({change.group for change in changes}) == 1
    assert changed(usage, *applied(manifests, changes)) == {}


def test_a_target_that_the_limit_would_put_out_of_reach_leaves_the_resource_alone():
    guaranteed = a_deployment("web", a_container("app", "2", "1Gi", "2", "1Gi"))
    advice = advice_of(Usage().pod(200, 100), guaranteed, an_autoscaler("web", cpu=80))
    assert (advice.recommended, "never scale up" in advice.reason) == (advice.current, True)


def test_a_pod_target_follows_the_sum_of_the_containers():
    manifest = a_deployment("web", a_container("app", "1", "144Mi"), a_container("proxy", "1", "144Mi"))
    assert changed(Usage().pod(500, 100), manifest, an_autoscaler("web", cpu=50)) == {CPU_REQUEST: "570m", TARGET: 64}


def test_keda_is_changed_and_not_the_autoscaler_it_makes():
    trigger = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "70"}}
    scaled = an_object(
        "keda.sh/v1alpha1", "ScaledObject", "scale", spec={"scaleTargetRef": {"name": "web"}, "triggers": [trigger]}
    )
    made = an_autoscaler("web", cpu=70) | {"metadata": {"name": "keda-hpa-scale", "namespace": "shop"}}
    assert changed(Usage().pod(500, 100), web(), scaled, made) == {
        CPU_REQUEST: "570m",
        ("scale", "metadata", "value"): "123",
    }
    assert changed(Usage().pod(500, 100), web(), made) == {}


def test_an_unwritten_default_target_or_an_unseen_autoscaler_keeps_the_request():
    assert changed(Usage().pod(500, 100), web(), an_autoscaler("web")) == {}
    snapshot = a_snapshot(web(), history=Usage().pod(500, 100).history)
    blind = replace(snapshot, cluster=replace(snapshot.cluster, sight={"Pod": None}))
    assert size_cluster(blind, PolicySet([])).workloads[0].changes == []


@pytest.mark.parametrize(
    ("item", "request_"), [({"min": {"cpu": "250m"}}, "250m"), ({"maxLimitRequestRatio": {"cpu": "4"}}, "500m")]
)
def test_a_limit_range_puts_a_floor_under_a_cut(item, request_):
    assert changed(Usage().pod(50, 100), web(cpu_limit="2"), a_limit_range(**item)) == {CPU_REQUEST: request_}


def test_a_range_that_ends_below_the_peak_gives_no_size_and_not_an_unsafe_one():
    advice = advice_of(Usage().pod(50, 3000), web(), a_limit_range(max={"memory": "2Gi"}))
    assert (advice.recommended, advice.target.limits.memory_bytes > 3000 * MI) == (None, True)


def test_a_range_on_the_whole_pod_holds_the_change():
    sizes = sizes_of(Usage().pod(50, 100), web(), a_limit_range(type="Pod", min={"cpu": "500m"}))
    assert (sizes.workloads[0].changes, "limit-range-holds-change" in {each.code for each in sizes.findings}) == (
        [],
        True,
    )


@pytest.mark.parametrize(("hard", "is_granted"), [("14300m", True), ("14299m", False)])
def test_a_raise_must_fit_the_quota_at_the_autoscalers_ceiling_plus_surge(hard, is_granted):
    """Ten replicas and a surge of three, at 1100m."""
    scaler = an_autoscaler("web", memory=80)
    assert (
        CPU_REQUEST in changed(Usage().pod(1000, 100), web("500m", replicas=2), scaler, a_quota({"requests.cpu": hard}))
    ) == is_granted


def test_a_namespaces_cuts_make_room_for_its_raises_and_must_land_first():
    usage = Usage().pod(1000, 100).pod(100, 100, key=("Deployment", "idle", "app"))
    manifests = web("500m"), web("2", name="idle"), a_quota({"requests.cpu": "5"})
    assert changed(usage, *manifests) == {CPU_REQUEST: "1100m", ("idle", "requests", "cpu"): "130m"}
    assert "quota-needs-cuts-first" in {each.code for each in sizes_of(usage, *manifests).findings}


@pytest.mark.parametrize(("namespace", "hard", "is_granted"), [("roomy", "5500m", True), ("tight", "5499m", False)])
def test_the_quota_check_predicts_whether_a_real_rollout_finishes(plane, namespace, hard, is_granted):
    """Four replicas and a surge of one, at 1100m, with no pod allowed to be unavailable."""
    plane.create(a_node(namespace, cpu="64", memory="64Gi"))
    deployment = web("500m", namespace=plane.namespace(namespace), replicas=4)
    deployment["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    quota, usage = a_quota({"requests.cpu": hard}, namespace), Usage().pod(1000, 100)
    assert bool(changed(usage, deployment, quota)) == is_granted

    (raised,) = applied([deployment], sizes_of(usage, deployment).workloads[0].changes)
    plane.create(quota)
    wait_for(lambda: plane.get(plane.path(quota))["status"].get("used"), "the quota controller")
    plane.create(deployment)

    def rolls_out(generation):
        def outcome():
            plane.act_as_kubelet(namespace)
            status = plane.get(plane.path(deployment)).get("status", {})
            if status.get("observedGeneration") != generation:
                return None
            if (status.get("updatedReplicas"), status.get("replicas"), status.get("availableReplicas")) == (4, 4, 4):
                return "finished"
            conditions = [each for each in status.get("conditions", ()) if "exceeded quota" in each.get("message", "")]
            return (
                conditions
                and "used: requests.cpu=4400m" in conditions[0]["message"]
                and len(plane.pods(namespace)) == 4
                and "stuck"
            )

        return wait_for(outcome, "the rollout") == "finished"

    assert rolls_out(1)
    plane.patch(plane.path(deployment), {"spec": raised["spec"]})
    assert rolls_out(2)
    # The next release is the test: all its pods, old and new, have the raised size.
    plane.patch(plane.path(deployment), {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
    assert rolls_out(3) == is_granted


def test_two_autoscalers_on_one_workload_keep_its_request():
    second = an_autoscaler("web", cpu=60) | {"metadata": {"name": "second", "namespace": "shop"}}
    assert changed(Usage().pod(500, 100), web(), an_autoscaler("web", cpu=70), second) == {}
