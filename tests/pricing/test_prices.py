import pytest

from tests.builders import a_node
from tests.fleets import TYPE, ZONE, a_machine, a_pool, an_app

HEADER = "instance_type,hourly,capacity_type\n"
AUTO_MODE = {"eks.amazonaws.com/compute-type": "auto"}
UNKNOWN = a_machine("odd", labels={TYPE: "z9.huge"})


@pytest.fixture
def nodes(trimtab, saved):
    def run(machines, *more, **options):
        app = an_app("web", [each["metadata"]["name"] for each in machines])
        return trimtab("nodes", "-f", saved(*machines, a_pool(), *app), *more, **options)

    return run


def hourly(outcome):
    return {each["name"]: each["hourly"] for each in outcome.report.get("nodes") or outcome.report["instanceTypes"]}


def notes(outcome):
    return outcome.report["prices"]["notes"]


@pytest.mark.parametrize(
    ("cloud", "name", "price", "place"),
    [
        ("aws", "m6i.xlarge", 0.192, "us-east-1 of 2026-07-20"),
        ("gcp", "n2-standard-4", 0.19424, "us-central1 of 2026-07-30"),
        ("azure", "Standard_D4s_v5", 0.192, "eastus of 2026-06-18"),
    ],
)
def test_a_price_comes_with_its_region_and_date(trimtab, cloud, name, price, place):
    assert hourly(trimtab("prices", name, "--cloud", cloud)) == {name: pytest.approx(price, abs=1e-4)}
    assert f"list prices for {place}" in trimtab("prices", name, "--cloud", cloud, output="table").out


@pytest.mark.parametrize(
    ("name", "zone", "place"),
    [
        ("m6i.xlarge", "us-gov-west-1a", ("aws", "us-gov-west-1")),
        ("n2-standard-4", "europe-west4-b", ("gcp", "europe-west4")),
        ("Standard_D4s_v5", "westeurope-2", ("azure", "westeurope")),
    ],
)
def test_the_nodes_choose_the_cloud_the_region_and_the_types(trimtab, saved, name, zone, place):
    outcome = trimtab("prices", "-f", saved(a_node("a", labels={TYPE: name, ZONE: zone})))
    assert (outcome.report["prices"]["cloud"], outcome.report["prices"]["region"]) == place
    assert list(hourly(outcome)) == [name]


def test_patterns_choose_types(trimtab):
    found = hourly(trimtab("prices", "[cm]6i.large", "r6?.large", "--cloud", "aws"))
    assert set(found) == {"c6i.large", "m6i.large", "r6a.large", "r6g.large", "r6i.large"}


@pytest.mark.parametrize("others", [[], ["m6i.large"]])
def test_an_unknown_type_is_refused_even_beside_a_known_one(trimtab, others):
    assert "has no type z9.huge;" in trimtab("prices", *others, "z9.huge", "--cloud", "aws").error


def test_a_stand_in_region_is_labelled(nodes):
    assert notes(nodes([a_machine("a")])) == []
    assert "us-east-1 stands in for eu-west-1" in nodes([a_machine("a", zone="eu-west-1a")], output="table").out


def test_a_spot_estimate_is_labelled_wherever_it_is_shown(trimtab, nodes):
    assert notes(nodes([a_machine("a", capacity="spot")])) == ["spot is an estimate"]
    assert notes(trimtab("prices", "m6i.xlarge", "--cloud", "aws")) == ["spot is an estimate"]
    assert notes(trimtab("prices", "n2-standard-4", "--cloud", "gcp")) == ["spot is as of that date"]


def test_a_discount_lowers_on_demand_list_prices_only(nodes, saved):
    machines = [a_machine("a"), a_machine("spot", capacity="spot"), a_machine("own", "c6i.xlarge")]
    outcome = nodes(machines, "--discount", 25, "--prices", saved(HEADER + "c6i.xlarge,0.1,", name="own.csv"))
    assert hourly(outcome) == pytest.approx({"a": 0.144, "spot": 0.0864, "own": 0.1})
    assert {"25% off on-demand", "your own rates where given"} <= set(notes(outcome))


@pytest.mark.parametrize("discount", ["-5", "100", "150", "nan", "much"])
def test_an_impossible_discount_is_refused(trimtab, discount):
    assert "--discount" in trimtab("prices", "m6i.large", "--cloud", "aws", "--discount", discount).error


@pytest.mark.parametrize(("more", "percent"), [([], 12), (["--auto-mode-fee", 20], 20)])
def test_auto_modes_fee_follows_the_on_demand_list_price(nodes, more, percent):
    machines = [a_machine("a", labels=AUTO_MODE), a_machine("spot", capacity="spot", labels=AUTO_MODE), a_machine("b")]
    outcome, fee = nodes(machines, "--discount", 50, *more), 0.192 * percent / 100
    assert hourly(outcome) == pytest.approx({"a": 0.096 + fee, "spot": 0.0864 + fee, "b": 0.096}, abs=1e-4)
    assert f"plus Auto Mode's fee, taken as {percent}%" in notes(outcome)


def test_a_node_of_unknown_type_is_unpriced_and_never_free(nodes):
    outcome = nodes([a_machine("a"), UNKNOWN])
    assert hourly(outcome) == {"a": 0.192, "odd": None}
    assert "z9.huge" in outcome.findings("unpriced")[0]["message"]
    (row,) = [line for line in nodes([a_machine("a"), UNKNOWN], output="table").out.splitlines() if " odd " in line]
    assert "unpriced" in row


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "z9.huge,0.5,on-demand\nz9.huge,0.2,spot\n",
        "\ufeffOur rates\r\n\r\nInstance Type;Hourly\r\nz9.huge;0,50\r\n;\r\n",
        HEADER + "z9.huge, $0.50, ON_DEMAND\n",
    ],
)
def test_the_users_own_file_prices_an_unknown_type(nodes, saved, content):
    outcome = nodes([a_machine("a"), UNKNOWN], "--prices", saved(content, name="own.csv"))
    assert (hourly(outcome), outcome.findings("unpriced")) == ({"a": 0.192, "odd": 0.5}, [])


def test_the_users_own_spot_rate_is_no_estimate(nodes, saved):
    outcome = nodes([a_machine("a", capacity="spot")], "--prices", saved(HEADER + "m6i.xlarge,0.05,spot", name="o.csv"))
    assert (hourly(outcome), notes(outcome)) == ({"a": 0.05}, ["your own rates where given"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER, "a header but no rows"),
        ("instance_type,price\na,1\n", "own.csv:1: no column hourly"),
        (HEADER + "a,cheap,\n", 'own.csv:2: hourly: "cheap" is not a plain number'),
        (HEADER + 'a,"1,234",\n', "use a point for decimals"),
        (HEADER + "a,0,\n", "own.csv:2: it needs a type, and a price"),
        (HEADER + "a,,\n", "own.csv:2: it needs a type, and a price"),
        (HEADER + ",1,\n", "own.csv:2: it needs a type, and a price"),
        (HEADER + "a,1,weekly\n", "own.csv:2: capacity_type must be"),
        (HEADER + "a,1,\n\na,2,\n", "own.csv:4: a already has another price"),
        (HEADER + "a,0,5,spot\n", "own.csv:2: 4 values, where the header has 3"),
    ],
)
def test_a_bad_file_of_prices_is_refused_with_its_line(trimtab, saved, content, message):
    assert message in trimtab("prices", "--cloud", "aws", "--prices", saved(content, name="own.csv")).error


def test_a_type_may_be_in_any_case_and_a_misspelt_one_is_pointed_out(nodes, saved):
    outcome = nodes([a_machine("a")], "--prices", saved(HEADER + "M6I.XLARGE,0.1,\nm6i.lrage,0.05,", name="own.csv"))
    assert hourly(outcome) == {"a": 0.1}
    assert "your rate for m6i.lrage matches no node or known type" in notes(outcome)
