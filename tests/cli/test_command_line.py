import os
import pty
import subprocess
import sys

import pytest

from tests.builders import NOW, a_deployment
from tests.lab.prometheus import prometheus
from trimtab.model.quantity import GI

COMMAND = [sys.executable, "-m", "trimtab"]


def test_the_demo_is_memory_bound_and_lists_the_starved_first(trimtab):
    report = trimtab("scan", "--demo").report
    capacity = report["capacity"]
    assert capacity["instanceTypes"] == {"c6i.xlarge": 9}
    assert 0.82 < capacity["requested"]["memoryBytes"] / capacity["allocatable"]["memoryBytes"] < 0.98
    assert {each["name"]: round(each["total"]["requests"]["memoryBytes"] / GI) for each in report["namespaces"]} == {
        "kube-system": 1,
        "prod": 40,
        "staging": 12,
    }
    assert (report["workloads"][0]["name"], report["workloads"][0]["containers"][0]["status"]) == (
        "checkout",
        "oom-killed",
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--history", "fortnight"], "is not a duration"),
        (["--history", "900d"], "from 1h to 366d"),
        (["--at", "2020-01-01"], "check --at"),
        (["-n", "Prod"], "not a namespace name"),
        (["--usage", "a.csv", "--no-usage"], "only one of"),
        (["--prometheus", "localhost:9090"], "needs a URL"),
    ],
)
def test_a_wrong_option_is_explained(trimtab, flags, words):
    assert words in trimtab("scan", "--demo", *flags).error


@pytest.mark.parametrize("arguments", [["--help"], ["calc", "-"]])
def test_light_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    done = subprocess.run(command, input="{apiVersion: v1, kind: Service}", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "httpx2", "rich"}


def test_an_empty_pipe_is_an_error_since_the_command_before_it_failed():
    done = subprocess.run([*COMMAND, "calc", "-"], input="", capture_output=True, text=True)
    assert (done.returncode, "holds no Kubernetes object" in done.stderr) == (2, True)


def test_progress_is_drawn_on_a_terminal_and_stays_out_of_the_result(saved):
    ours, theirs = pty.openpty()
    with prometheus() as server:
        arguments = [
            "scan",
            "-f",
            saved(a_deployment("web")),
            "--prometheus",
            server.url,
            "--at",
            str(NOW),
            "-o",
            "json",
        ]
        done = subprocess.run(
            [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
        )
    assert b"Reading history" in os.read(ours, 2**16)
    assert done.stdout.startswith(b'{\n  "schemaVersion": 1')
