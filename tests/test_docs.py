import re

import yaml

from tests.lab.processes import ROOT
from trimtab.model.kinds import KINDS
from trimtab.nodes.obstacles import _FIXES


def example(page, language="yaml"):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def test_the_findings_page_lists_exactly_the_codes_in_the_source():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    used = {
        *re.findall(r'"([a-z]+(?:-[a-z]+)+)",\s+(?:Severity\.|severity)', source),
        *re.findall(r'\b(?:Fault|Finding|Flaw|Reason)\(\s*"([a-z-]+)"', source),
        *_FIXES,
    }
    assert set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/findings.md").read_text(), re.M)) == used


def test_the_documented_role_covers_every_kind_that_is_listed():
    granted = {
        (rule["apiGroups"][0], name)
        for rule in yaml.safe_load(example("inputs.md"))["rules"]
        for name in rule["resources"]
    }
    assert {(kind.group, kind.plural) for kind in KINDS.values() if not kind.from_files_only} <= granted


def test_the_example_policy_and_usage_file_work(trimtab, saved):
    assert trimtab("policy", "check", "--demo", "--policy", saved(example("policies.md"))).report["findings"] == []
    assert (
        trimtab("scan", "--demo", "--usage", saved(example("inputs.md", "csv"), name="u.csv")).report["at"]
        == "2026-03-02T09:00:00Z"
    )
