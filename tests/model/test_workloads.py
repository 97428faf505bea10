import pytest

from tests.builders import (
    a_container,
    a_cron_job,
    a_deployment,
    a_job,
    a_limit_range,
    a_pod,
    a_running_pod,
    a_sidecar,
    a_snapshot,
    an_autoscaler,
    an_object,
    only_workload,
    owned_by,
    resources,
)
from trimtab.model.quantity import MI
from trimtab.model.sizes import Amount, Size


def pod_size(*manifests):
    return only_workload(*manifests).shapes[0].size


def test_an_init_container_runs_beside_only_the_sidecars_declared_before_it():
    init = [a_sidecar("early", cpu="100m"), a_container("migrate", cpu="1"), a_sidecar("late", cpu="200m")]
    assert pod_size(a_pod("p", a_container(cpu="300m"), init=init)).requests.cpu_millis == 1100
    assert pod_size(a_pod("p", a_container(cpu="900m"), init=init)).requests.cpu_millis == 1200


def test_one_container_without_a_limit_leaves_the_pod_unbounded():
    containers = a_container("a", cpu_limit="1", memory_limit="1Mi"), a_container("b", memory_limit="1Mi")
    assert pod_size(a_pod("p", *containers)).limits == Amount(None, 2 * MI)


def test_a_template_gets_its_runtime_class_overhead():
    runtime = an_object("node.k8s.io/v1", "RuntimeClass", "kata", None, overhead={"podFixed": {"cpu": "250m"}})
    size = pod_size(runtime, a_deployment("web", a_container(cpu_limit="1"), runtimeClassName="kata"))
    assert size == Size(Amount(1250), Amount(1250))


def test_a_limit_only_container_takes_its_limit_and_not_the_range_default():
    limits = a_limit_range(defaultRequest={"cpu": "10m", "memory": "1Mi"})
    assert pod_size(limits, a_deployment("web", a_container(cpu_limit="2"))).requests == Amount(2000, MI)


def test_pod_level_resources_replace_the_containers_and_decide_the_class():
    workload = only_workload(a_pod("p", a_container(cpu="100m"), resources=resources("1", "1Mi", "1", "1Mi")))
    assert (workload.shapes[0].size, workload.qos) == (Size(Amount(1000, MI), Amount(1000, MI)), "Guaranteed")


@pytest.mark.parametrize(("reason", "reserved"), [("Deferred", 4000), ("Infeasible", 1000)])
def test_a_pending_resize_is_reserved_unless_it_is_infeasible(reason, reserved):
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        "containerStatuses": [{"name": "app", "resources": resources(cpu="1"), "allocatedResources": {"cpu": "1"}}],
    }
    workload = only_workload(a_running_pod("db-0", ("StatefulSet", "db"), a_container(cpu="4"), status=status))
    assert workload.total.requests.cpu_millis == reserved
    assert workload.members[0].unsized.current.requests.cpu_millis == 1000


def test_an_injected_container_is_counted_and_marked():
    pod = a_running_pod("db-0", ("StatefulSet", "db"), a_container(cpu="200m"), a_container("mesh", cpu="50m"))
    workload = only_workload(a_deployment("db", a_container(cpu="100m"), kind="StatefulSet", replicas=2), pod)
    app, mesh = (member.unsized for member in workload.members)
    assert (app.injected, mesh.injected, app.template.requests.cpu_millis) == (False, True, 100)
    assert workload.total.requests.cpu_millis == 500


@pytest.mark.parametrize(
    ("manifests", "replicas"),
    [
        ([a_deployment("w")], 1),
        ([a_deployment("w", replicas=0)], 0),
        ([a_deployment("w"), an_autoscaler("w", minimum=3)], 3),
        ([a_deployment("w", kind="Rollout", replicas=4)], 4),
        ([a_deployment("w", kind="ReplicaSet", replicas=2)], 2),
        ([a_deployment("w", kind="DaemonSet") | {"status": {"desiredNumberScheduled": 7}}], 7),
        ([a_job("w", parallelism=5, completions=2)], 2),
        ([a_job("w") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}], 0),
        ([a_cron_job("w", parallelism=3)], 3),
    ],
)
def test_replicas(manifests, replicas):
    assert only_workload(*manifests).replicas == replicas


def test_a_rollout_borrows_the_template_it_refers_to():
    rollout = an_object("argoproj.io/v1alpha1", "Rollout", "r", spec={"replicas": 3, "workloadRef": {"name": "web"}})
    workloads = a_snapshot(rollout, a_deployment("web", a_container(cpu="1"), replicas=0)).workloads
    assert {each.ref.kind: each.total.requests.cpu_millis for each in workloads} == {"Rollout": 3000, "Deployment": 0}


def test_an_operators_pods_are_grouped_under_their_top_owner():
    group = "kafka.example.com/v1"
    sets = [an_object(group, "PodSet", name, metadata=owned_by("Kafka", "bus", group)) for name in "ab"]
    pods = [
        a_running_pod(name, ("PodSet", name, group), a_container(cpu=cpu)) for name, cpu in (("a", "1"), ("b", "2"))
    ]
    workload = only_workload(*sets, *pods)
    assert (workload.ref.kind, workload.replicas, workload.total.requests.cpu_millis) == ("Kafka", 2, 3000)


def test_an_operators_deployments_stay_apart_and_name_their_owner():
    owner = owned_by("Suite", "main", "example.com/v1")
    workloads = a_snapshot(a_deployment("a", metadata=owner), a_deployment("b", metadata=owner)).workloads
    assert [(each.ref.name, each.owner.kind) for each in workloads] == [("a", "Suite"), ("b", "Suite")]


def test_owners_in_a_circle_end_the_search():
    group = "example.com/v1"
    ring = [an_object(group, "Ring", name, metadata=owned_by("Ring", other, group)) for name, other in ("ab", "ba")]
    assert only_workload(*ring, a_running_pod("p", ("Ring", "a", group))).ref.kind == "Ring"


def test_heap_settings_are_kept_as_numbers():
    env = [{"name": "JAVA_OPTS", "value": "-Xms256m -Xmx2g"}, {"name": "GOMEMLIMIT", "value": "900MiB"}]
    container = a_container(env=env, args=["--max-old-space-size=512", "-XX:MaxRAMPercentage=75.0"])
    heap = only_workload(a_pod("p", container)).members[0].container.heap
    assert (heap.jvm_max_bytes, heap.jvm_initial_bytes, heap.jvm_max_percent) == (2048 * MI, 256 * MI, 75)
    assert (heap.node_max_bytes, heap.go_limit_bytes) == (512 * MI, 900 * MI)


def test_the_downscalers_flags_win_over_its_environment():
    env = [
        {"name": "NAMESPACE", "value": "old"},
        {"name": "DEFAULT_UPTIME", "value": "always"},
        {"name": "X", "value": "y"},
    ]
    container = a_container(
        image="py-kube-downscaler:25", env=env, args=["--namespace", "staging", "--dry-run", "--x=y"]
    )
    settings = only_workload(a_pod("p", container)).members[0].container.downscaler.settings
    assert settings == {"namespace": "staging", "default-uptime": "always", "dry-run": "true"}
