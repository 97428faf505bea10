import csv
import io
import json

import jsonschema
import pytest
import yaml

from tests.builders import a_container, a_deployment
from tests.lab.processes import ROOT
from trimtab.report.formats import report_schema

COMMANDS = [
    ("scan",),
    ("rightsize",),
    ("calc", "--node-cpu", "2"),
    ("rightsize", "--explain", "prod/api"),
    ("backtest",),
    ("policy", "explain"),
    ("nodes", "--repack"),
    ("prices",),
    ("offhours", "plan", "-n", "staging", "--uptime", "Mon-Fri 07:00-19:00 UTC"),
    ("offhours", "audit", "-n", "staging", "--uptime", "Mon-Fri 07:00-19:00 UTC"),
]
SCHEMA = ROOT / "docs" / "report.schema.json"


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == json.loads(report_schema()), "run `make schema`"


@pytest.mark.parametrize("command", COMMANDS)
def test_json_follows_the_schema_and_yaml_says_the_same(trimtab, command):
    report = trimtab(*command, "--demo").report
    jsonschema.validate(report, json.loads(SCHEMA.read_text()))
    assert yaml.safe_load(trimtab(*command, "--demo", output="yaml").out) == report


def test_csv_holds_the_numbers_of_json(trimtab):
    rows = list(csv.DictReader(io.StringIO(trimtab("rightsize", "--demo", output="csv").out)))
    containers = [
        each for workload in trimtab("rightsize", "--demo").report["workloads"] for each in workload["containers"]
    ]
    for row, container in zip(rows, containers, strict=True):
        recommended = container["recommended"] and container["recommended"]["requests"]["memoryBytes"]
        assert row["recommended_memory_request_bytes"] == str(recommended or "")
        assert row["cpu_p99_millis"] == str(container["usage"]["cpuMillis"]["p99"])


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("columns", [80, 160])
def test_the_table_fits_the_terminal(trimtab, monkeypatch, command, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = trimtab(*command, "--demo", output="table").out.splitlines()
    assert 40 < max(map(len, lines)) <= columns


@pytest.mark.parametrize("command", ["calc", "scan"])
def test_a_name_stays_text(trimtab, saved, command):
    path = saved(a_deployment("=cmd|<b>[x](y)*\x1b[2J\n# z", a_container("@all"), namespace="-ns"))

    def shown(output):
        return trimtab(command, "-f", path, output=output).out

    assert "\x1b" not in shown("table") + shown("markdown") + shown("csv")
    assert "=cmd\\|&lt;b&gt;\\[x\\](y)\\*" in shown("markdown")
    assert "\n# z" not in shown("markdown")
    row = list(csv.reader(io.StringIO(shown("csv"))))[1]
    assert (row[0], row[2][:5]) == ("'-ns", "'=cmd")
