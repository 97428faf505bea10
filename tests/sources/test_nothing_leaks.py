"""A marker is planted wherever a secret can sit, and every output, file and error is searched for it."""

import zipfile

import pytest
import yaml

from tests.builders import NOW, a_container, a_deployment, a_node, an_object
from tests.fleets import ZONE, a_volume
from tests.lab.processes import free_port
from tests.lab.relay import relay

MARKER = "s3cr3t-marker"
ANNOTATED = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": MARKER, "downscaler/note": MARKER}}
PROBE = {"httpGet": {"port": 80, "path": f"/{MARKER}", "httpHeaders": [{"name": "Authorization", "value": MARKER}]}}
CONTAINER = a_container(
    image=f"{MARKER}/py-kube-downscaler",
    env=[{"name": "PASSWORD", "value": MARKER}, {"name": "JAVA_OPTS", "value": f"-Dkey={MARKER} -Xmx2g"}],
    command=["run", MARKER],
    args=[f"--token={MARKER}", "--namespace=staging"],
    livenessProbe=PROBE,
    startupProbe={"exec": {"command": [MARKER]}},
    lifecycle={"preStop": {"exec": {"command": [MARKER]}}},
)
VOLUMES = [
    {"name": "a", "hostPath": {"path": f"/{MARKER}"}},
    {"name": "b", "csi": {"driver": "x", "volumeAttributes": {"k": MARKER}}},
]
WORKLOAD = a_deployment("api", CONTAINER, metadata=ANNOTATED, init=[a_container("i", args=[MARKER])], volumes=VOLUMES)
WORKLOAD["spec"]["template"]["metadata"] |= ANNOTATED
SOURCE = {
    "repoURL": f"https://me:{MARKER}@git.example.com/r",
    "helm": {"values": MARKER, "parameters": [{"value": MARKER}]},
}
APPLICATION = an_object(
    "argoproj.io/v1alpha1",
    "Application",
    "api",
    spec={"source": SOURCE, "sources": [SOURCE], "ignoreDifferences": [{"jsonPointers": ["/spec/replicas"]}]},
    status={"operationState": {"message": MARKER}},
)
GENERATING = {
    "generators": [{"list": {"elements": [{"env": "staging", "token": MARKER}]}}],
    "template": {"spec": {"destination": {"server": MARKER, "namespace": "{{env}}"}}},
    "templatePatch": MARKER,
}
MANIFESTS = [
    WORKLOAD,
    APPLICATION,
    an_object(
        "keda.sh/v1alpha1", "ScaledObject", "api", spec={"triggers": [{"type": "redis", "metadata": {"value": MARKER}}]}
    ),
    *a_volume("data", ZONE, "a", csi={"driver": "x", "volumeHandle": MARKER, "volumeAttributes": {"k": MARKER}}),
    an_object("storage.k8s.io/v1", "StorageClass", "fast", None, provisioner="x", parameters={"key": MARKER}),
    an_object("v1", "Secret", MARKER, stringData={"key": MARKER}),
    an_object("v1", "ConfigMap", "settings", data={"key": MARKER}),
    an_object("v1", "ConfigMap", "downscaler", metadata=ANNOTATED, data={"key": MARKER, "DEFAULT_UPTIME": "always"}),
    an_object("v1", "ConfigMap", "argocd-cm", data={"oidc.config": MARKER}),
    an_object("argoproj.io/v1alpha1", "ApplicationSet", "all", spec=GENERATING),
    an_object("v1", "Service", MARKER, spec={"ports": [{"port": 80}]}),
]


def unpacked(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def assert_clean(trimtab, shop, tmp_path, *inputs):
    with relay(shop) as front:
        url = front.url.replace("//", f"//me:{MARKER}@") + f"/?key={MARKER}"
        usage = "--prometheus", url, "--prometheus-header", f"X-Key: {MARKER}", "--at", NOW
        outcomes = [trimtab("snapshot", tmp_path / "out", *inputs, *usage)]
        for command in (
            ("calc",),
            ("nodes", *usage),
            ("scan", *usage),
            ("rightsize", *usage),
            ("rightsize", "--explain", "api", *usage),
        ):
            outcomes += [
                trimtab(*command, *inputs, output=each) for each in ("table", "json", "yaml", "markdown", "csv")
            ]
    assert {outcome.status for outcome in outcomes} == {0}
    assert MARKER not in str(outcomes)
    files = [tmp_path / "out", *(path for path in (tmp_path / "cache").rglob("*") if path.is_file())]
    assert not [path for path in files if MARKER.encode() in unpacked(path) + bytes(path)]
    for kept in (b'"jvmMaxBytes":2147483648', b'"namespace":"staging"', b"/spec/replicas"):
        assert kept in unpacked(tmp_path / "out")


def test_from_files(trimtab, shop, saved, tmp_path):
    assert_clean(trimtab, shop, tmp_path, "-f", saved(*MANIFESTS))


def test_from_a_live_cluster(trimtab, shop, plane, tmp_path):
    plane.namespace("shop")
    plane.define("argoproj.io", "Application", "v1alpha1")
    plane.define("argoproj.io", "ApplicationSet", "v1alpha1")
    plane.define("keda.sh", "ScaledObject", "v1alpha1")
    plane.create(a_node("node-1"), *MANIFESTS)
    (pod,) = plane.start_pods("shop", 1)
    last_words = {"name": "app", "lastState": {"terminated": {"exitCode": 1, "message": MARKER}}}
    plane.patch(
        f"/api/v1/namespaces/shop/pods/{pod['metadata']['name']}/status",
        {"status": {"containerStatuses": [last_words]}},
    )
    assert_clean(trimtab, shop, tmp_path, "--kubeconfig", plane.kubeconfig)


@pytest.mark.parametrize(
    "text",
    [
        f"apiVersion: v1\nkind: Secret\nstringData:\n  key: {MARKER}: [",
        f"apiVersion: v1\nkind: Secret\nstringData:\n  key: *{MARKER}",
        f'apiVersion: v1\nkind: Secret\nstringData:\n  key: "{MARKER}',
        yaml.safe_dump(a_deployment("web", a_container(env=MARKER, args=["-Xmx1g"]))),
        yaml.safe_dump(a_deployment("web", metadata={"annotations": MARKER})),
    ],
)
def test_from_an_error_in_a_file(trimtab, saved, text):
    assert MARKER not in trimtab("calc", saved(text)).error


def test_from_an_error_about_a_server(trimtab, saved, scan):
    dead = f"me:{MARKER}@127.0.0.1:{free_port()}"
    errors = [scan(url=url).error for url in (f"http://{dead}/?key={MARKER}", dead, f"http://me:{MARKER}@127.0.0.1:x")]
    errors.append(scan("--prometheus-header", f"Bearer {MARKER}").error)
    errors.append(scan("--prometheus-token-file", saved(f"{MARKER}\n{MARKER}", name="token")).error)
    for user in ({"token": f"{MARKER}\u00e9\n"}, {"client-certificate-data": MARKER}, {"token": [MARKER]}):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"https://{dead}"}}],
            "users": [{"name": "u", "user": user}],
        }
        errors.append(trimtab("scan", "--kubeconfig", saved(config)).error)
    assert MARKER not in str(errors)
