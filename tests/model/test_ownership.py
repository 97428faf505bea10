import pytest

from tests.builders import a_cron_job, a_deployment, a_job, a_snapshot
from trimtab.model.ownership import Ownership

LONG = "a-very-long-deployment-name-that-gets-cut-by-the-server"
CLUSTER = a_snapshot(
    a_deployment("api"),
    a_deployment("api-gateway"),
    a_deployment("db", kind="StatefulSet"),
    a_deployment("agent", kind="DaemonSet"),
    a_deployment(LONG),
    a_cron_job("report"),
    a_job("migrate"),
    a_deployment("twin"),
    a_deployment("twin", kind="Rollout"),
).cluster


@pytest.mark.parametrize(
    ("pod", "workload"),
    [
        ("api-6d4f9c7b85-x7k2p", "api"),
        ("api-gateway-6d4f9c7b85-x7k2p", "api-gateway"),
        ("api-worker-6d4f9c7b85-x7k2p", None),
        ("api-worker-x7k2p", None),
        ("api-0", None),
        ("db-12", "db"),
        ("db-backup-0", None),
        ("agent-x7k2p", "agent"),
        ("agent-debug", None),
        ("report-29500120-x7k2p", "report"),
        ("migrate-x7k2p", "migrate"),
        ("migrate-3-x7k2p", "migrate"),
        (f"{LONG}-6d4f9c7b85-"[:58] + "x7k2p", LONG),
        ("twin-6d4f9c7b85-x7k2p", None),
    ],
)
def test_a_pod_with_no_recorded_owner_is_traced_by_the_exact_form_of_its_name(pod, workload):
    found = Ownership(CLUSTER).of_pod_name("shop", pod)
    assert (found and found.name) == workload
