"""Reading a real API server."""

import base64
import json
import sys

import pytest

from tests.builders import a_container, a_deployment, a_node, a_pod, an_object, owned_by
from tests.lab.control_plane import SERVER_NAME
from tests.lab.processes import free_port
from tests.lab.tunnel import tunnel
from trimtab.sources.kube import api, config

GROUP = "kafka.example.com/v1"


def reading(*resources, groups=("", "apps")):
    return [{"apiGroups": list(groups), "resources": list(resources), "verbs": ["list"]}]


@pytest.fixture(scope="module", autouse=True)
def _shop(plane):
    plane.create(a_node("node-1"))
    for namespace in map(plane.namespace, ("shop", "other")):
        plane.create(a_deployment("web", a_container(cpu="100m"), namespace=namespace, replicas=3))
        plane.start_pods(namespace, 3)
    plane.namespace("data")
    for kind in ("Kafka", "PodSet"):
        plane.define("kafka.example.com", kind)
    top = plane.create(an_object(GROUP, "Kafka", "bus", "data"))
    owner = plane.create(
        an_object(GROUP, "PodSet", "set", "data", owned_by("Kafka", "bus", GROUP, top["metadata"]["uid"]))
    )
    for name in ("broker-0", "broker-1"):
        plane.create(a_pod(name, namespace="data", metadata=owned_by("PodSet", "set", GROUP, owner["metadata"]["uid"])))
    secret = plane.create(an_object("v1", "Secret", "key", "data"))
    plane.create(a_pod("odd", namespace="data", metadata=owned_by("Secret", "key", "v1", secret["metadata"]["uid"])))
    plane.grant("reader", reading("*", groups=["*"]))
    plane.grant("tenant", reading("*", groups=["*"]), namespace="shop")
    plane.grant("limited", reading("pods"))


def names(outcome):
    return sorted(
        f"{each['kind']} {each['namespace']}/{each['name']} {each['replicas']}" for each in outcome.report["workloads"]
    )


def sees_web(trimtab, kubeconfig):
    return names(trimtab("calc", "--kubeconfig", kubeconfig, "-n", "shop")) == ["Deployment shop/web 3"]


def test_it_pages_only_lists_and_never_asks_for_secrets(plane, trimtab, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    outcome = trimtab("scan", "--kubeconfig", plane.kubeconfig_for("reader"))
    assert names(outcome) == [
        "Deployment other/web 3",
        "Deployment shop/web 3",
        "Kafka data/bus 2",
        "Secret data/key 1",
    ]
    assert (outcome.findings("list-forbidden"), len(outcome.findings("no-usage-source"))) == ([], 1)
    requests = plane.requests_by("reader")
    assert {each["verb"] for each in requests} == {"get", "list"}
    assert sum("/pods?" in each["requestURI"] and "continue=" in each["requestURI"] for each in requests) == 4
    assert not [each for each in requests if "secrets" in each["requestURI"] or "configmaps" in each["requestURI"]]


def test_a_rollout_is_read_once_its_kind_exists(plane, trimtab):
    plane.define("argoproj.io", "Rollout", "v1alpha1")
    plane.create(a_deployment("canary", kind="Rollout", namespace=plane.namespace("argo"), replicas=5))
    assert names(trimtab("calc", "--kubeconfig", plane.kubeconfig, "-n", "argo")) == ["Rollout argo/canary 5"]


def test_one_unreadable_custom_object_is_named_and_stops_nothing(plane, trimtab):
    plane.define("argoproj.io", "Rollout", "v1alpha1")
    plane.create(a_deployment("odd", a_container(memory="1GB"), kind="Rollout", namespace=plane.namespace("odd")))
    (finding,) = trimtab("calc", "--kubeconfig", plane.kubeconfig).findings("object-unreadable")
    assert (finding["object"]["name"], '"1GB"' in finding["message"]) == ("odd", True)


def test_a_tenant_gets_its_own_namespace_and_is_told_so(plane, trimtab):
    outcome = trimtab("scan", "--kubeconfig", plane.kubeconfig_for("tenant", namespace="shop"))
    assert names(outcome) == ["Deployment shop/web 3"]
    notes = {each["object"]["name"]: each["message"] for each in outcome.findings("list-forbidden")}
    assert "forbidden outside shop" in notes["Pod"]
    assert "Node" in notes
    assert "NodePool" not in notes


def test_pods_alone_are_still_grouped_under_their_deployment(plane, trimtab):
    outcome = trimtab("calc", "--kubeconfig", plane.kubeconfig_for("limited"))
    assert {"Deployment shop/web 3", "PodSet data/set 2"} < set(names(outcome))
    assert {"Deployment", "PodSet"} < {each["object"]["name"] for each in outcome.findings("list-forbidden")}


def test_each_way_of_being_shut_out_is_named(plane, trimtab):
    def error(kubeconfig, *more):
        return trimtab("scan", "--kubeconfig", kubeconfig, *more).error

    assert "forbids listing pods and workloads" in error(plane.kubeconfig_for("nobody"))
    assert f"{plane.url} rejected the credentials" in error(plane.kubeconfig_for("x", {"token": "wrong"}))
    assert 'no context named "prod"; it has lab' in error(plane.kubeconfig, "--context", "prod")
    assert "no namespace shpo" in error(plane.kubeconfig, "-n", "shpo")
    assert "CERTIFICATE_VERIFY_FAILED" in error(
        plane.kubeconfig_for("admin", cluster={"tls-server-name": "other.test"})
    )
    dead = f"https://127.0.0.1:{free_port()}"
    assert f"cannot reach the API server at {dead}" in error(plane.kubeconfig_for("admin", cluster={"server": dead}))
    socks = {"proxy-url": f"socks5://127.0.0.1:{free_port()}"}
    assert "cannot reach the API server" in error(plane.kubeconfig_for("admin", cluster=socks))
    assert "no kubeconfig at" in trimtab("scan").error


def plugin(tmp_path, *statuses):
    """A credential plugin that gives each status in turn, and records what it was told."""
    script = f"""
import json, os, pathlib
log = pathlib.Path({str(tmp_path / "calls")!r})
calls = log.read_text().splitlines() if log.exists() else []
log.write_text("\\n".join([*calls, os.environ["KUBERNETES_EXEC_INFO"]]))
print(json.dumps({{"status": {list(statuses)!r}[len(calls)]}}))
"""
    entry = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    return {"exec": entry | {"provideClusterInfo": True}}


def test_an_exec_token_is_renewed_once_when_it_is_refused(plane, trimtab, tmp_path):
    user = plugin(tmp_path, {"token": "expired"}, {"token": plane.tokens["admin"]})
    assert sees_web(trimtab, plane.kubeconfig_for("x", user))
    calls = [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]
    assert [call["spec"]["cluster"]["server"] for call in calls] == [plane.url] * 2


def test_client_certificates_work_from_the_file_and_from_a_plugin(plane, trimtab, tmp_path):
    issued = plane.authority.issue_cert("someone", common_name="someone", organization_name="system:masters")
    pems = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    inline = dict(
        zip(
            ("client-certificate-data", "client-key-data"),
            (base64.b64encode(pem).decode() for pem in pems),
            strict=True,
        )
    )
    assert sees_web(trimtab, plane.kubeconfig_for("x", inline))
    status = {"clientCertificateData": pems[0].decode(), "clientKeyData": pems[1].decode()}
    assert sees_web(trimtab, plane.kubeconfig_for("x", plugin(tmp_path, status)))


def test_a_missing_plugin_gives_its_install_hint(plane, trimtab):
    kubeconfig = plane.kubeconfig_for("x", {"exec": {"command": "no-such-plugin", "installHint": "Install it."}})
    assert trimtab("calc", "--kubeconfig", kubeconfig).error.endswith(
        '"no-such-plugin": No such file or directory. Install it.'
    )


def test_a_bastions_proxy_and_server_name_are_honoured(plane, trimtab):
    with tunnel() as proxy:
        cluster = {"server": f"https://localhost:{plane.port}", "tls-server-name": SERVER_NAME}
        cluster["proxy-url"] = f"http://127.0.0.1:{proxy.server_address[1]}"
        assert sees_web(trimtab, plane.kubeconfig_for("admin", cluster=cluster))
        assert set(proxy.targets) == {f"localhost:{plane.port}"}


def test_several_kubeconfigs_merge_and_the_first_wins(plane, trimtab, saved, monkeypatch):
    first = saved({"users": [{"name": "nobody", "user": {"token": plane.tokens["admin"]}}]})
    monkeypatch.setenv("KUBECONFIG", f"{first}:{plane.kubeconfig_for('nobody')}")
    assert names(trimtab("calc", "-n", "shop")) == ["Deployment shop/web 3"]


def test_inside_a_pod_the_service_account_is_used(plane, trimtab, saved, tmp_path, monkeypatch):
    for name, content in {
        "token": plane.tokens["tenant"],
        "namespace": "shop",
        "ca.crt": plane.ca_file.read_text(),
    }.items():
        saved(content, name=f"account/{name}")
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path / "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    assert names(trimtab("calc")) == ["Deployment shop/web 3"]
