import json

import pytest
import yaml

from tests.builders import a_container, a_deployment, a_pod, an_object
from trimtab.sources import files
from trimtab.sources.yaml_loader import load_documents

CLEAN = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    spec:
      containers:
        - name: app
          resources:
            requests:
              cpu: 0.25
              memory: 256Mi
"""
OBJECT = yaml.safe_load(CLEAN)
BARE = {key: value for key, value in OBJECT.items() if key not in ("apiVersion", "kind")}


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"---\n# Source: empty.yaml\n---\n{CLEAN}---\n...\n",
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}),
        json.dumps({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [BARE]}, indent="\t"),
        json.dumps([OBJECT]),
        json.dumps(OBJECT, indent=2) + "\n" + json.dumps(an_object("v1", "Service", "web")),
        CLEAN + "            limits:\n      tolerations:\n      nodeSelector: ~\n",
        CLEAN.replace("  name: web", "  name: web\n  labels:\n    a: one\n    a: two"),
        CLEAN + "---\n" + CLEAN,
        "x: &size {cpu: 250m}\n" + CLEAN.replace("cpu: 0.25", "<<: *size"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(trimtab, saved, content):
    assert trimtab("calc", saved(content)).report["workloads"] == trimtab("calc", saved(CLEAN)).report["workloads"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("19:00", "19:00"),
        ("=", "="),
        ("2026-01-02", "2026-01-02"),
        ("yes", True),
        ("0755", 493),
        ("1e3", 1000),
        ("'1'", "1"),
    ],
)
def test_scalars_read_as_kubectl_reads_them(text, value):
    assert load_documents(f"key: {text}", "test")[0].value == {"key": value}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (
            CLEAN.replace("256Mi", "256MB"),
            15,
            'requests.memory: "256MB" is not a Kubernetes quantity; did you mean 256Mi?',
        ),
        ("kind: A\napiVersion: b\n---\n" + CLEAN.replace("0.25", "-1"), 17, "negative"),
        (
            json.dumps({"kind": "List", "apiVersion": "v1", "items": [OBJECT]}, indent=1).replace("Mi", "x"),
            26,
            '"256x"',
        ),
        (CLEAN.replace("replicas: 2", "replicas: two"), 6, "spec.replicas: expected a whole number, found text"),
        (CLEAN.replace("replicas: 2", "replicas: -2"), 5, "replicas must be between"),
        (CLEAN.replace("  name: web", "\tname: web"), 4, "indent with spaces"),
        (CLEAN.replace("  replicas: 2", "   replicas: 2"), 7, "broken YAML"),
        (CLEAN.replace("replicas: 2", "replicas: {{ .Values.replicas }}"), 6, "unrendered template"),
        ("{{- if .Values.enabled }}\n" + CLEAN, 1, "unrendered template"),
        (CLEAN.replace("name: web", 'name: "{{ .Release.Name }}"'), 4, "unrendered template"),
        (CLEAN.replace("0.25", "${CPU}"), 14, "template placeholder"),
        (CLEAN.replace("requests:", "request:"), 13, "`resources` holds `requests` and `limits`"),
        (CLEAN.replace("resources:", "resource:"), 12, "did you mean `resources`?"),
        (CLEAN.replace("            requests:", "          requests:"), 13, "belongs under `resources`"),
        (CLEAN + "              cpu: 1\n", 16, "`cpu` is given twice"),
        (CLEAN + CLEAN.replace("web", "api"), 18, "is a `---` missing"),
        (CLEAN + "---\n" + CLEAN.replace("apiVersion: apps/v1\n", ""), 17, "needs both `apiVersion` and `kind`"),
        (CLEAN.replace("    spec:\n", ""), 1, "has no container"),
        ("replicas: 2\n", 1, "not a Kubernetes object"),
        (CLEAN.replace("apps/v1", "v1"), 2, "did you mean Deployment, of the group apps?"),
        (CLEAN.replace("Deployment", "Deploymnet"), 2, "did you mean Deployment"),
        (CLEAN.replace("      containers:", "      replicas: 9\n      containers:"), 10, "belongs directly under"),
        (json.dumps(OBJECT).replace("0.25", "1e999"), 1, '"1e999"'),
        (BOMB, 8, "aliases expand"),
        ("a: &a [*a]", 1, "alias"),
        ("[" * 100_000, 1, "nest"),
        ('{"a":' * 100_000, 1, "nested more than"),
        (CLEAN.encode() + b"# caf\xe9\n", 16, "not UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_names_the_file_the_line_and_the_cause(trimtab, saved, content, line, words):
    error = trimtab("calc", saved(content)).error
    assert f"input.yaml:{line}: " in error
    assert words in error


def test_a_missing_or_oversized_file_is_refused(trimtab, saved, tmp_path):
    assert "absent.yaml: No such file" in trimtab("calc", tmp_path / "absent.yaml").error
    with saved("").open("wb") as sparse:
        sparse.truncate(files.LARGEST_FILE + 1)
    assert "larger than the limit" in trimtab("calc", tmp_path / "input.yaml").error


def test_a_folder_passes_over_other_files_and_counts_them(trimtab, saved, tmp_path):
    others = {"values.yaml": "a: 1", "README.md": "# hi", "tsconfig.json": "{ // no\n", "Chart.yaml": "apiVersion: v2"}
    for name, content in {**others, "deep/web.yml": CLEAN, ".git/x.yaml": "]["}.items():
        saved(content, name=f"repo/{name}")
    report = trimtab("calc", tmp_path / "repo").report
    assert (len(report["workloads"]), report["filesPassedOver"]) == (1, 4)


def test_a_broken_manifest_in_a_folder_is_never_passed_over(trimtab, saved, tmp_path):
    saved(CLEAN + "  : ][", name="repo/web.yaml")
    assert "web.yaml:16: broken YAML" in trimtab("calc", tmp_path / "repo").error


@pytest.mark.parametrize("name", ["a-patch.yaml", "z-patch.yaml"])
def test_a_patch_never_replaces_the_whole_object(trimtab, saved, tmp_path, name):
    saved(CLEAN, name="repo/m.yaml")
    saved(CLEAN.replace("  selector: {matchLabels: {app: web}}\n", "").replace("0.25", "9"), name=f"repo/{name}")
    outcome = trimtab("calc", tmp_path / "repo")
    assert outcome.workload("web")["pod"]["requests"]["cpuMillis"] == 250
    assert name in outcome.findings("patch-left-out")[0]["location"]


def test_of_two_definitions_the_later_counts_and_the_report_says_so(trimtab, saved):
    outcome = trimtab(
        "calc", saved(a_deployment("web", a_container(cpu="1")), a_deployment("web", a_container(cpu="2")))
    )
    assert outcome.workload("web")["total"]["requests"]["cpuMillis"] == 2000
    assert outcome.findings("duplicate-object")


def test_the_namespace_flag_places_and_filters(trimtab, saved):
    path = saved(OBJECT, a_deployment("other"))
    assert [(each["namespace"], each["name"]) for each in trimtab("calc", path, "-n", "mine").report["workloads"]] == [
        ("mine", "web")
    ]
    assert "nothing in namespace typo; it has shop" in trimtab("calc", saved(a_deployment("other")), "-n", "typo").error


def test_a_shadowed_definition_is_still_checked(trimtab, saved):
    wrong = saved(CLEAN.replace("256Mi", "256m"), name="dev.yaml")
    assert trimtab("calc", wrong, saved(CLEAN)).findings("memory-in-millibytes")[0]["location"] == f"{wrong}:1"


def test_broken_json_on_one_line_is_not_passed_over(trimtab, saved):
    assert "256GB" in trimtab("calc", saved(json.dumps(OBJECT).replace("Mi", "GB"), name="repo/web.json").parent).error


def test_what_makes_pods_but_is_not_counted_is_named(trimtab, saved):
    unread = OBJECT | {"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig"}
    hook = a_pod("test", metadata={"annotations": {"helm.sh/hook": "test"}})
    report = trimtab("calc", saved(unread, hook)).report
    assert (report["workloads"], [each["code"] for each in report["findings"]]) == (
        [],
        ["kind-not-counted", "helm-test-left-out"],
    )
