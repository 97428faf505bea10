"""The real kube-scheduler judges the model. All nodes but the planned one are cordoned, and the pod is unchanged."""

import random
from collections import Counter

import pytest

from tests.builders import a_container, a_node, a_pod
from tests.fleets import HOSTNAME, a_world
from tests.lab.control_plane import control_plane
from tests.lab.processes import wait_for
from tests.scheduling.random_clusters import DISK, GPU, random_cluster
from trimtab.nodes.repack import repack
from trimtab.nodes.simulation import simulate
from trimtab.scheduling.fleet import Lens
from trimtab.scheduling.pods import Rules

CLUSTERS = 50
CONSTRAINTS = (
    *("cpu", "memory", "pods", DISK, GPU, "daemon-overhead", "cordon"),
    *(
        "taint",
        "node-selector",
        "node-affinity",
        "pod-affinity",
        "anti-affinity",
        "topology-spread",
        "host-port",
        "volume-zone",
    ),
)


class Judge:
    def __init__(self, plane):
        self.plane, self.open, self.barriers = plane, set(), 0
        plane.namespace("shop")
        plane.create(
            a_node("sentinel", pods="100000") | {"metadata": {"name": "sentinel"}, "spec": {"unschedulable": True}}
        )

    def add_node(self, node):
        self.plane.create(node | {"spec": {**node.get("spec", {}), "unschedulable": True}})

    def delete(self, path):
        assert self.plane.http.delete(path, params={"gracePeriodSeconds": 0}).is_success

    def remove_node(self, name):
        self.open.discard(name)
        self.plane.http.delete(
            "/api/v1/namespaces/shop/pods", params={"gracePeriodSeconds": 0, "fieldSelector": f"spec.nodeName={name}"}
        )
        self.delete(f"/api/v1/nodes/{name}")

    def places(self, pod, nodes):
        """Where the scheduler binds the pod with only `nodes` uncordoned. A pod left Pending is deleted."""
        for name in self.open ^ set(nodes):
            self.plane.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": name not in nodes}})
        self.open = set(nodes)
        self._catch_up()
        path = self.plane.path(self.plane.create(pod))
        node = wait_for(
            lambda: (
                (seen := self.plane.get(path))["spec"].get("nodeName") or ("conditions" in seen["status"] and "none")
            ),
            path,
        )
        if node == "none":
            self.delete(path)
        return None if node == "none" else node

    def _catch_up(self):
        """Watches are ordered, so once this pod is bound the scheduler has seen every change to nodes and pods."""
        self.barriers += 1
        label = {"barrier": str(self.barriers)}
        self.plane.patch("/api/v1/nodes/sentinel", {"metadata": {"labels": label}})
        barrier = a_pod(
            f"barrier-{self.barriers}",
            a_container(),
            namespace="default",
            nodeSelector=label,
            tolerations=[{"operator": "Exists"}],
        )
        path = self.plane.path(self.plane.create(barrier))
        wait_for(lambda: self.plane.get(path)["spec"].get("nodeName"), "the scheduler to catch up")
        self.delete(path)


def bound(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


def obstacles(fleet, pod, manifest, node):
    """By the model, and named as finely as CONSTRAINTS names them."""
    daemons = [sum(each.need[axis] for each in node.pods if each.traits.follows_node) for axis in range(len(pod.need))]
    short = [
        (axis, need <= free + used)
        for axis, need, free, used in zip(fleet.model.axes, pod.need, node.free, daemons, strict=True)
        if need > free and need
    ]
    found = {"daemon-overhead" if fits_alone and axis != "pods" else axis for axis, fits_alone in short}
    for each in fleet.broken(fleet.lens.view(pod.traits), node):
        found.add(
            "node-affinity" if each.code == "node-selector" and "nodeSelector" not in manifest["spec"] else each.code
        )
    return found | (set() if node.takes_pods else {"cordon"})


class Trial:
    def __init__(self, judge, seed, tally):
        self.judge, self.tally = judge, tally
        self.objects, self.pods = random_cluster(random.Random(seed), f"s{seed}")
        self.by_name = {f"shop/{pod['metadata']['name']}": pod for pod in self.pods}
        self.placed, self.nodes = {}, {each["metadata"]["name"] for each in self.objects if each["kind"] == "Node"}
        self.daemon = next(each for each in self.objects if each["kind"] == "Pod")
        for each in self.objects:
            if each["kind"] == "Node":
                judge.add_node(each)
            elif each["kind"] in ("Pod", "PersistentVolume", "PersistentVolumeClaim"):
                judge.plane.create(each)

    def world(self):
        return a_world(*self.objects, *(bound(self.by_name[name], node) for name, node in self.placed.items()))

    def place_one_by_one(self):
        world = a_world(*self.objects, *(bound(pod, "not-yet") for pod in self.pods))
        fleet = world.now.fleet.copy(Lens(world.model, Rules.SCHEDULER))
        for pod in (each.pod for each in world.model.residents if each.pod.name in self.by_name):
            manifest = self.by_name[pod.name]
            assert not pod.traits.unmodelled
            in_the_way = {node.name: obstacles(fleet, pod, manifest, node) for node in fleet.nodes}
            alone = {next(iter(own)): name for name, own in in_the_way.items() if len(own) == 1}
            chosen = fleet.find(pod, fleet.lens.view(pod.traits))
            assert (chosen is None) == all(in_the_way.values())
            if chosen is None:
                assert self.judge.places(manifest, [node.name for node in fleet.nodes if node.takes_pods]) is None, (
                    manifest
                )
                self.tally.update(("refusal", each) for each in alone)
                continue
            if planted := min(
                alone.keys() - {"cordon"}, key=lambda each: (self.tally["refusal", each], each), default=None
            ):
                assert self.judge.places(manifest, [alone[planted]]) is None, (planted, manifest)
                self.tally["refusal", planted] += 1
            assert self.judge.places(manifest, [chosen.name]) == chosen.name, manifest
            self.tally.update(("placement", each) for each in alone)
            fleet.place(pod, chosen)
            fleet.commit()
            self.placed[pod.name] = chosen.name

    def launch(self, world, row, name):
        host = world.model.hosts.rows[row]
        amounts = {
            resource: f"{amount}m" if resource == "cpu" else str(amount)
            for resource, amount in host.allocatable.items()
        }
        taints = [{"key": each.key, "value": each.value, "effect": each.effect} for each in host.taints]
        node = a_node(name, labels={**host.labels, HOSTNAME: name}, **amounts) | {"spec": {"taints": taints}}
        daemon = bound(self.daemon, name) | {"metadata": self.daemon["metadata"] | {"name": f"agent-{name}"}}
        self.judge.add_node(node)
        self.judge.plane.create(daemon)
        self.nodes.add(name)
        self.objects += node, daemon

    def remove(self, name):
        self.judge.remove_node(name)
        self.nodes.remove(name)
        self.objects = [
            each
            for each in self.objects
            if name not in (each["metadata"]["name"], each.get("spec", {}).get("nodeName"))
        ]

    def move(self, pod, node, kind):
        assert self.judge.places(self.by_name[pod], [node]) == node, (kind, self.by_name[pod])
        self.placed[pod] = node
        self.tally[kind] += 1

    def consolidate_one_node(self, seed, wanted):
        world = self.world()
        for node in sorted(world.now.fleet.alive, key=lambda node: -len(node.movable)):
            outcome = simulate(world.now, [node], spot_to_spot=False)
            if outcome.result == wanted:
                self.remove(node.name)
                if outcome.new:
                    self.launch(world, outcome.new.row, f"s{seed}-replacement")
                for pod, destination in world.now.fleet.placed_since():
                    self.move(
                        pod.name,
                        f"s{seed}-replacement" if destination is outcome.new else destination.name,
                        outcome.result,
                    )
                return
            world.now.fleet.roll_back()

    def repack(self, seed):
        world = self.world()
        plan = repack(world, world.now)
        for name in self.nodes - {node.name for node in plan.nodes}:
            self.remove(name)
        names = {node.name: node.name if node.kept else f"s{seed}-{node.name}" for node in plan.nodes}
        for node in (node for node in plan.nodes if not node.kept):
            rows = enumerate(world.model.hosts.rows)
            wanted = {node.instance_type, node.zone, node.node_pool}
            self.launch(
                world,
                next(row for row, host in rows if not host.name and wanted <= set(host.labels.values())),
                names[node.name],
            )
        homes = {pod: names[node.name] for node in plan.nodes for pod in node.pods}
        for pod in plan.order:
            self.move(pod, homes[pod], "repack")
        assert (plan.unplaced, self.placed) == ([], homes)


@pytest.fixture(scope="module")
def tally():
    counts = Counter()
    with control_plane(controllers=False) as plane:
        judge = Judge(plane)
        for seed in range(CLUSTERS):
            trial = Trial(judge, seed, counts)
            trial.place_one_by_one()
            trial.consolidate_one_node(seed, "delete")
            trial.consolidate_one_node(seed, "replace")
            trial.repack(seed)
            for name in list(trial.nodes):
                trial.remove(name)
    return counts


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_each_constraint_decides_placements_and_refusals_as_the_scheduler_does(tally, constraint):
    assert min(tally["placement", constraint], tally["refusal", constraint]) >= 20


def test_the_scheduler_accepts_planned_deletions_replacements_and_repacks(tally):
    assert min(tally["delete"], tally["replace"], tally["repack"]) >= 20
