"""Seeded random clusters that use every constraint the model knows."""

from tests.builders import a_container, a_pod, owned_by
from tests.fleets import FAMILY, HOSTNAME, ZONE, ZONES, a_machine, a_pool, a_volume, affinity, an_app, mounting, spread

TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
APPS = ("a", "b", "c", "d")
GPU, DISK = "nvidia.com/gpu", "ephemeral-storage"


def random_spec(chance, app, volume):
    """Up to two constraints, and the objects that they need."""
    key, operator = chance.choice([HOSTNAME, ZONE]), chance.choice(["In", "In", "NotIn"])
    expressions = [{"key": ZONE, "operator": operator, "values": [chance.choice(ZONES)]}]
    choices = [
        {"nodeSelector": {"team": chance.choice(["red", "blue"])}},
        {"nodeSelector": {ZONE: chance.choice(ZONES)}},
        {"tolerations": [TAINT]},
        {"affinity": affinity("podAffinity", app, key)},
        {
            "affinity": {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {
                        "nodeSelectorTerms": [{"matchExpressions": expressions}]
                    }
                }
            }
        },
        {"affinity": affinity("podAffinity", chance.choice(APPS), key)},
        {
            "affinity": affinity(
                "podAntiAffinity", chance.choice([app, app, *APPS]), chance.choice([HOSTNAME, HOSTNAME, ZONE])
            )
        },
        {
            "topologySpreadConstraints": spread(
                app,
                key,
                chance.choice([1, 1, 2]),
                **chance.choice([{}, {}, {"minDomains": 3}, {"nodeTaintsPolicy": "Honor"}]),
            )
        },
        {"topologySpreadConstraints": spread(app, ZONE)},
        {"volumes": mounting(volume)},
        {"volumes": mounting(volume)},
    ]
    spec = {
        field: value
        for choice in chance.sample(choices, chance.choice([0, 1, 1, 1, 2, 2]))
        for field, value in choice.items()
    }
    return spec, a_volume(volume, ZONE, chance.choice(ZONES)) if "volumes" in spec else []


def random_container(chance):
    container = a_container(
        "app",
        chance.choice(["100m"] * 4 + ["400m", "1500m", "2"]),
        chance.choice(["200Mi"] * 4 + ["1Gi", "5Gi", "8Gi"]),
    )
    container["resources"]["limits"] = chance.choice([{}] * 8 + [{GPU: "1"}] * 3 + [{DISK: "10Gi"}] * 2)
    if chance.random() < 0.25:
        container["ports"] = [
            {
                "containerPort": 80,
                "hostPort": 8080,
                **chance.choice([{}, {}, {"hostIP": "127.0.0.1"}, {"protocol": "UDP"}]),
            }
        ]
    return container


def random_cluster(chance, prefix):
    """The standing objects, and pods that have yet to be placed."""
    objects = [
        a_pool("red", {FAMILY: ["m6i", "c6i", "g4dn"]}, labels={"team": "red"}),
        a_pool("blue", {FAMILY: ["m6i", "r6i"]}, labels={"team": "blue"}, taints=[TAINT]),
    ]
    names = [f"{prefix}-node-{index}" for index in range(6)]
    for index, name in enumerate(names):
        pool = "blue" if index == 5 or chance.random() < 0.15 else "red"
        kind = chance.choice(["m6i.large", "m6i.xlarge", "m6i.xlarge", "g4dn.xlarge" if pool == "red" else "r6i.large"])
        node = a_machine(
            name,
            kind,
            pool,
            ZONES[index % 3],
            labels={"team": pool},
            taints=[TAINT] * (pool == "blue"),
            unschedulable=chance.random() < 0.1,
        )
        if kind == "m6i.large" and chance.random() < 0.7:
            node["status"]["allocatable"]["pods"] = "3"
        objects.append(node)
    objects += an_app(f"{prefix}-agent", names, "450m", "600Mi", kind="DaemonSet", tolerations=[{"operator": "Exists"}])
    pods = []
    for index in range(20):
        app, name = chance.choice(APPS), f"{prefix}-pod-{index}"
        spec, needed = random_spec(chance, app, name)
        objects += needed
        pods.append(
            a_pod(
                name,
                random_container(chance),
                metadata={"labels": {"app": app}, **owned_by("ReplicaSet", name)},
                **spec,
            )
        )
    return objects, pods
