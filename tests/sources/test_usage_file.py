import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.builders import NOW, a_container, a_cron_job, a_deployment, a_pod
from tests.lab.prometheus import prometheus
from tests.lab.scrapes import cadvisor, scrapes
from trimtab.model.clock import DAY, HOUR, iso_time
from trimtab.model.quantity import MI

HEADER = "timestamp,namespace,workload,container,cpu_cores,memory_bytes\n"
ROWS = [f"{iso_time(NOW - step * 300)},shop,web,app,0.{step % 7}5,{(100 + step) * MI}\n" for step in range(600)]
WEB = a_deployment("web", a_container(cpu="2"))
CLEAN = HEADER + "".join(ROWS)


@pytest.fixture
def size(trimtab, saved):
    def run(content, *more, manifests=(WEB,)):
        return trimtab("rightsize", "-f", saved(*manifests), "--usage", saved(content, name="usage.csv"), *more)

    return run


def test_the_clock_is_the_files_own_unless_given(size):
    assert (size(CLEAN).report["at"], size(CLEAN).container("web")["usage"]["memoryBytes"]["peak"]) == (
        iso_time(NOW),
        699 * MI,
    )
    assert size(CLEAN, "--at", NOW - 40 * HOUR).container("web")["usage"]["hours"] == 10


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("0.", "0,"),
        "Usage export\n\n" + CLEAN.replace(HEADER, HEADER.replace("_", " ").title()) + ",,,,,\n\n",
        CLEAN.replace(",", ", ").replace("shop", '"shop"'),
        HEADER + "".join(reversed(ROWS)) + ROWS[5],
        CLEAN.replace("T", " ").replace("Z", ""),
    ],
    ids=range(7),
)
def test_a_file_as_spreadsheets_save_it_gives_the_clean_result(size, content):
    assert size(content).report == size(CLEAN).report


def test_parquet_gives_what_csv_gives(size, saved, tmp_path):
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(saved(CLEAN, name="clean.csv")), tmp_path / "usage.parquet")
    data = (tmp_path / "usage.parquet").read_bytes()
    assert size(data).report == size(CLEAN).report
    assert "cannot be read as a Parquet usage file" in size(data[:500]).error


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("01/02/2026,shop,web,app,1,1", 'timestamp: "01/02/2026" is not a time'),
        (f"{NOW},shop,web,app,250m,1", '"250m" is not a plain number'),
        (f'{NOW},shop,web,app,"1,234",1', "no thousands separator"),
        (f"{NOW},shop,web,app,-1,1", "cpu_cores is -1"),
        (f"{NOW},shop,web,app,1,inf", "memory_bytes is inf"),
        (f"{NOW},shop,web,app,0,5,1", "7 values, where the header has 6"),
        (f"{NOW},shop,,app,1,1", "cannot be empty"),
    ],
)
def test_a_bad_row_is_named_by_its_line(size, row, words):
    error = size(CLEAN + "\n" + "".join(ROWS) * 4 + row).error
    assert "usage.csv:3003: " in error
    assert words in error


def test_a_file_that_cannot_be_what_was_meant_is_refused(size):
    assert "usage.csv:1: no column memory_bytes" in size(CLEAN.replace("memory_bytes", "memory")).error
    assert "no rows" in size(HEADER).error
    assert "give bytes" in size(f"{HEADER}{NOW},shop,web,app,1,512\n").error
    assert "give cores" in size(f"{HEADER}{NOW},shop,web,app,250,1e9\n").error
    assert "add a `kind` column" in size(CLEAN, manifests=[a_deployment("web"), a_cron_job("web")]).error


def test_usage_that_matches_no_workload_is_reported(size):
    assert "shop/wbe/app" in size(CLEAN.replace("web", "wbe")).findings("usage-unmatched")[0]["message"]


def test_an_empty_cell_is_no_data_and_never_zero(size):
    usage = size(CLEAN + "".join(f"{NOW - 50 * HOUR - step * 300},shop,web,app,,\n" for step in range(900))).container(
        "web"
    )["usage"]
    assert usage == size(CLEAN).container("web")["usage"]


def test_a_file_and_prometheus_agree_on_the_same_samples(size, trimtab, saved):
    times, random = scrapes(NOW - 2 * DAY, NOW), np.random.default_rng(3)
    cores, memory = 1 + np.sin(times / 9000) / 2, random.integers(100, 200, len(times)) * MI
    rows = "".join(
        f"{time},shop,solo,app,{cpu},{used},solo\n" for time, cpu, used in zip(times, cores, memory, strict=True)
    )
    ours = size(HEADER.replace("\n", ",pod\n") + rows, "--at", NOW, manifests=[a_pod("solo")]).container("solo")[
        "usage"
    ]
    with prometheus(cadvisor("shop", "solo", "app", times, cores, memory)) as server:
        theirs = trimtab("scan", "-f", saved(a_pod("solo")), "--prometheus", server.url, "--at", NOW).container("solo")[
            "usage"
        ]
    assert ours["memoryBytes"] == theirs["memoryBytes"]
    assert ours["cpuMillis"] == pytest.approx(theirs["cpuMillis"], rel=0.01)


def test_without_pod_names_the_busiest_replica_is_not_averaged_away(size):
    rows = [
        f"{NOW - step * 300 - lag},shop,web,app,{cpu},1e9\n"
        for step in range(600)
        for lag, cpu in enumerate((0.1, 1.9, 0.1))
    ]
    assert size(HEADER + "".join(rows)).container("web")["usage"]["cpuMillis"]["p50"] == 1900
