"""A sound off-hours set-up, as manifests by name, for tests to plant faults in."""

from copy import deepcopy

from tests.builders import a_container, a_deployment, an_object
from tests.fleets import FAMILY, a_pool

UPTIME = "Mon-Fri 07:00-19:00 Asia/Bangkok"
NAMESPACES = ("staging", "work-agent-staging", "staging-test")
TAINT = {"key": "workload-tier", "value": "staging", "effect": "NoSchedule"}
PINNED = {"nodeSelector": {"workload-tier": "staging"}, "tolerations": [TAINT]}
RULE = {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
RESPECT = "RespectIgnoreDifferences=true"


def an_application(name, namespace, is_exempt=True):
    spec = {
        "project": "default",
        "source": {"repoURL": "https://git.example.com/apps", "path": name},
        "destination": {"name": "in-cluster", "namespace": namespace},
        "syncPolicy": {
            "automated": {"selfHeal": True},
            "syncOptions": ["CreateNamespace=true"] + [RESPECT] * is_exempt,
        },
        "ignoreDifferences": [deepcopy(RULE)] * is_exempt,
    }
    return an_object("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


def a_tracked(name, namespace, cpu="20m", memory="400Mi", kind="Deployment", **spec):
    tracking = {"annotations": {"argocd.argoproj.io/tracking-id": f"{name}:apps/{kind}:{namespace}/{name}"}}
    container = a_container("app", cpu, memory)
    return a_deployment(
        name, container, kind=kind, namespace=namespace, replicas=2, metadata=tracking, **deepcopy(spec)
    )


def a_downscaler():
    container = a_container(
        image="py-kube-downscaler:25.2.0",
        args=[f"--namespace={','.join(NAMESPACES)}", "--interval=60"],
        envFrom=[{"configMapRef": {"name": "settings"}}],
    )
    context = {"runAsNonRoot": True, "runAsUser": 1000}
    return a_deployment("downscaler", container, namespace="tools", replicas=1, securityContext=context)


def sound_estate(applications=29):
    estate = {
        "general": a_pool(),
        "pool": a_pool("night", {FAMILY: ["r6i"]}, labels=dict(PINNED["nodeSelector"]), taints=[TAINT]),
        "downscaler": a_downscaler(),
        "settings": an_object("v1", "ConfigMap", "settings", "tools", data={"DEFAULT_UPTIME": UPTIME}),
        "shop": a_tracked("shop", "prod"),
        "shop-app": an_application("shop", "prod", is_exempt=False),
        "agent": a_deployment("agent", kind="DaemonSet", namespace="kube-system", tolerations=[{"operator": "Exists"}]),
    }
    for index in range(applications):
        name, namespace = f"svc-{index}", NAMESPACES[index % 3]
        estate |= {name: a_tracked(name, namespace, **PINNED), f"{name}-app": an_application(name, namespace)}
    return estate


def pod_spec(manifest):
    return manifest["spec"]["template"]["spec"]
