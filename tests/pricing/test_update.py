"""`prices update`, against loopback stand-ins that answer in the shapes of the clouds' price APIs."""

import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.fleets import a_machine, a_pool, an_app
from tests.lab.tunnel import serving

KEY = "made-up-key-for-tests"
REGIONS = {"aws": "eu-west-1", "azure": "westeurope", "gcp": "europe-west4"}


def an_offer(*products):
    """Each product is a price, and how it differs from a shared Linux m6i.xlarge."""
    usual = {"instanceType": "m6i.xlarge", "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA"}
    usual |= {"capacitystatus": "Used", "marketoption": "OnDemand"}
    offer = {"formatVersion": "v1.0", "products": {}, "terms": {"OnDemand": {}, "Reserved": {}}}
    for index, (price, attributes) in enumerate(products):
        sku = f"SKU{index}"
        dimensions = {f"{sku}.TERM.RATE": {"unit": "Hrs", "pricePerUnit": {"USD": price}}} if price else {}
        offer["products"][sku] = {"sku": sku, "productFamily": "Compute Instance", "attributes": usual | attributes}
        offer["terms"]["OnDemand"][sku] = {f"{sku}.TERM": {"sku": sku, "priceDimensions": dimensions}}
    return offer


def a_meter(price, sku="D4s v5", product="Virtual Machines Dsv5 Series"):
    return {"armSkuName": "Standard_D4s_v5", "skuName": sku, "productName": product, "retailPrice": price}


def a_sku(description, nanos, usage="OnDemand", region="europe-west4"):
    tiers = [{"startUsageAmount": 0, "unitPrice": {"currencyCode": "USD", "units": "0", "nanos": nanos}}]
    return {
        "description": f"{description} running in Netherlands",
        "category": {"resourceFamily": "Compute", "usageType": usage},
        "serviceRegions": [region],
        "pricingInfo": [{"pricingExpression": {"usageUnit": "h", "tieredRates": tiers if nanos else []}}],
    }


PAGES = {
    "aws": [
        an_offer(
            ("0.3000000000", {}),
            ("9", {"operatingSystem": "Windows"}),
            ("9", {"tenancy": "Dedicated"}),
            ("9", {"preInstalledSw": "SQL Web"}),
            ("9", {"capacitystatus": "UnusedCapacityReservation"}),
            ("9", {"marketoption": "CapacityBlock"}),
            ("0.0000000000", {"instanceType": "m6i.large"}),
            (None, {"instanceType": "c6i.large"}),
        )
    ],
    "azure": [
        {"Items": [a_meter(0.3)], "NextPageLink": "http://127.0.0.1:PORT/elsewhere?$skip=1000"},
        {
            "Items": [
                a_meter(0.06, "D4s v5 Spot"),
                a_meter(9, "D4s v5 Low Priority"),
                a_meter(9, product="Virtual Machines Dsv5 Series Windows"),
            ],
            "NextPageLink": None,
        },
    ],
    "gcp": [
        {"skus": [a_sku("N2 Instance Core", 55_000_000), a_sku("N4 Instance Core", None)], "nextPageToken": "more"},
        {
            "skus": [
                a_sku("N2 Instance Ram", 5_000_000),
                a_sku("Spot Preemptible N2 Instance Core", 11_000_000, "Preemptible"),
                a_sku("Spot Preemptible N2 Instance Ram", 1_000_000, "Preemptible"),
                a_sku("N2 Custom Instance Core", 900_000_000),
                a_sku("N2 Sole Tenancy Instance Ram", 900_000_000),
                a_sku("N2 Instance Core", 900_000_000, region="us-east1"),
            ],
            "nextPageToken": "",
        },
    ],
}


class PriceApi(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.asked.append((url.path, dict(parse_qsl(url.query)), self.headers["X-Goog-Api-Key"]))
        answer = self.server.answers.pop(0)
        status, body = answer if isinstance(answer, tuple) else (200, json.dumps(answer).encode())
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.replace(b"PORT", b"%d" % self.server.server_port))

    def log_message(self, *_):
        pass


@pytest.fixture
def api():
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), PriceApi)) as server:
        server.asked = []
        yield server


@pytest.fixture
def update(trimtab, api, monkeypatch):
    monkeypatch.setenv("TRIMTAB_GCP_API_KEY", KEY)

    def run(cloud, *answers, region=None):
        api.answers = list(answers or PAGES[cloud])
        place = ["--cloud", cloud, "--region", region or REGIONS[cloud]]
        outcome = trimtab("prices", "update", *place, "--endpoint", f"http://127.0.0.1:{api.server_port}", output=None)
        assert KEY not in outcome.out + outcome.err
        return outcome

    return run


@pytest.fixture
def shown(trimtab):
    return lambda cloud, name: trimtab("prices", name, "--cloud", cloud, "--region", REGIONS[cloud])


def prices(outcome):
    (kind,) = outcome.report["instanceTypes"]
    return kind["hourly"], kind["spotHourly"]


@pytest.mark.parametrize(
    ("cloud", "name", "spot"),
    [("aws", "m6i.xlarge", 0.135), ("azure", "Standard_D4s_v5", 0.06), ("gcp", "n2-standard-4", 0.06)],
)
def test_the_refreshed_linux_prices_are_shown_with_todays_date(update, shown, cloud, name, spot):
    before = datetime.now(UTC).date().isoformat()
    assert update(cloud).status == 0
    outcome = shown(cloud, name)
    assert prices(outcome) == pytest.approx((0.3, spot))
    assert before <= outcome.report["prices"]["date"] <= datetime.now(UTC).date().isoformat()


def test_nodes_are_priced_by_the_refresh_and_no_region_stands_in(update, trimtab, saved, api):
    update("aws")
    assert api.asked == [("/offers/v1.0/aws/AmazonEC2/current/eu-west-1/index.json", {}, None)]
    report = trimtab("nodes", "-f", saved(a_machine("a", zone="eu-west-1a"), a_pool(), *an_app("web", ["a"]))).report
    assert (report["nodes"][0]["hourly"], report["prices"]["region"], report["prices"]["notes"]) == (
        0.3,
        "eu-west-1",
        [],
    )


def test_a_type_that_aws_lists_at_nothing_is_unpriced(update, shown):
    update("aws")
    assert prices(shown("aws", "m6i.large")) == prices(shown("aws", "c6i.large")) == (None, None)


def test_azures_next_page_is_asked_of_the_same_address(update, api):
    update("azure")
    assert "armRegionName eq 'westeurope'" in api.asked[0][1]["$filter"]
    assert api.asked[1] == ("/api/retail/prices", {"$skip": "1000"}, None)


def test_googles_key_goes_in_a_header_of_each_page_and_is_not_saved(update, api, tmp_path, monkeypatch):
    monkeypatch.setenv("TRIMTAB_GCP_API_KEY", KEY + "\n")
    update("gcp")
    assert [each[1:] for each in api.asked] == [
        ({"pageSize": "5000"}, KEY),
        ({"pageSize": "5000", "pageToken": "more"}, KEY),
    ]
    assert KEY not in (tmp_path / "prices" / "gcp-europe-west4.json").read_text()


@pytest.mark.parametrize("key", ["", f"\u201c{KEY}\u201d"])
def test_a_missing_or_mistyped_key_is_refused_before_any_request(update, api, monkeypatch, key):
    monkeypatch.setenv("TRIMTAB_GCP_API_KEY", key)
    assert "TRIMTAB_GCP_API_KEY" in update("gcp").error
    assert api.asked == []


def test_google_types_that_a_refresh_cannot_price_keep_their_price_and_say_so(update, shown):
    before = prices(shown("gcp", "e2-medium"))
    update("gcp")
    outcome = shown("gcp", "e2-medium")
    assert None not in before
    assert prices(outcome) == before
    assert "are of 2026-07-30" in outcome.report["prices"]["notes"][0]


@pytest.mark.parametrize(
    ("cloud", "answers", "message"),
    [
        ("aws", [(404, b"<Error/>")], "answered 404; check the region"),
        ("aws", [(200, b'{"products": {')], "cannot be read"),
        ("aws", [an_offer(("free", {}))], "cannot be read"),
        ("aws", [an_offer()], "has no prices for the region eu-west-1"),
        ("azure", [PAGES["azure"][0], (503, b"")], "answered 503; try again later"),
        ("azure", [PAGES["azure"][0], (200, b"<html>Sign in</html>")], "cannot be read"),
        ("azure", [{"Items": [], "NextPageLink": "http://127.0.0.1:none"}], "cannot be read"),
        ("gcp", [(403, f"{KEY} is not valid".encode())], "answered 403; check TRIMTAB_GCP_API_KEY"),
        ("gcp", [{"skus": [a_sku("N2 Instance Core", 1) | {"pricingInfo": [{}]}]}], "cannot be read"),
        ("gcp", [PAGES["gcp"][0], (200, b'{"skus": [{"description": "\xff"}]}')], "cannot be read"),
    ],
)
def test_a_failed_refresh_says_why_and_keeps_the_earlier_prices(update, tmp_path, cloud, answers, message):
    update(cloud)
    (path,) = (tmp_path / "prices").iterdir()
    before = path.read_bytes()
    assert message in update(cloud, *answers).error
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"date": "2030-01-01", "onDem',
        b'{"date": "\xff"}',
        b'{"date": "soon", "onDemand": {}, "spot": {}}',
        b'{"date": "2030-01-01", "onDemand": {"m6i.xlarge": 0}, "spot": {}}',
    ],
)
def test_a_damaged_saved_file_is_named_and_a_refresh_mends_it(update, shown, saved, content):
    path = saved(content, name="prices/aws-eu-west-1.json")
    assert f"{path}: damaged" in shown("aws", "m6i.xlarge").error
    update("aws")
    assert prices(shown("aws", "m6i.xlarge"))[0] == 0.3


def test_a_built_in_table_that_is_newer_than_the_refresh_wins(trimtab, saved):
    saved('{"date": "2020-01-01", "onDemand": {"m6i.xlarge": 9}, "spot": {}}', name="prices/aws-us-east-1.json")
    assert prices(trimtab("prices", "m6i.xlarge", "--cloud", "aws"))[0] == 0.192


def test_a_misspelt_region_is_refused_before_any_request(update, api):
    assert "is not a region's name" in update("aws", region="EU (Ireland)").error
    assert api.asked == []
