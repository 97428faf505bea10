"""Fetches one region's list prices from a cloud's public price API. Only `trimtab prices update` calls this."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import httpx2
import msgspec

from trimtab.model.errors import InputError, SourceError
from trimtab.pricing.catalog import AWS, AZURE, GCP, Catalog
from trimtab.sources.http import Parameters, Server, is_http_url, without_credentials

T = TypeVar("T")
Found = tuple[dict[str, float], dict[str, float]]
"""On-demand and spot prices, by type."""

KEY_VARIABLE = "TRIMTAB_GCP_API_KEY"
ENDPOINTS = {
    AWS: "https://pricing.us-east-1.amazonaws.com",
    GCP: "https://cloudbilling.googleapis.com",
    AZURE: "https://prices.azure.com",
}

_TIMEOUT = 900  # AWS sends a region as one file of several hundred megabytes.
_MOST_PAGES = 500
_COMPUTE_ENGINE = "6F81-5844-456A"
_GCP_SKU = re.compile(
    r"(?:Spot Preemptible )?(?:(Compute optimized)|([A-Z]\d[A-Z]?)(?: AMD| Arm| Predefined)?)"
    r"(?: Instance)? (Core|Ram) running in .*"
)


def fetch_prices(catalog: Catalog, region: str, endpoint: str | None) -> Found:
    url = ENDPOINTS[catalog.cloud] if endpoint is None else endpoint
    if not is_http_url(url):
        raise InputError("--endpoint needs a URL")
    server = Server(f"the price API at {without_credentials(url)}", httpx2.Client(base_url=url), _TIMEOUT)
    readers: dict[str, Callable[[Server, Catalog, str], Found]] = {AWS: _from_aws, GCP: _from_gcp, AZURE: _from_azure}
    on_demand, spot = (
        {name: price for name, price in each.items() if name in catalog.types and price > 0}
        for each in readers[catalog.cloud](server, catalog, region)
    )
    if not on_demand:
        raise SourceError(f"{server.name} has no prices for the region {region}")
    return on_demand, spot


def _get(server: Server, path: str, parameters: Parameters, shape: type[T]) -> T:
    status, body = server.get(path, parameters)
    if status == 200:
        return _decoded(server, body, shape)
    suspect = KEY_VARIABLE if server.headers and status in (400, 401, 403) else "the region"
    advice = "try again later" if status == 429 or status >= 500 else f"check {suspect}"
    raise SourceError(f"{server.name} answered {status}; {advice}")


def _decoded(server: Server, body: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape, strict=False)  # AWS and Google send numbers as strings.
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SourceError(f"{server.name} sent an answer that cannot be read: {error}") from None


def _pages(server: Server) -> Iterator[int]:
    yield from range(_MOST_PAGES)
    raise SourceError(f"{server.name} sent more than {_MOST_PAGES} pages")


class _AwsAttributes(msgspec.Struct, rename="camel"):
    instance_type: str = ""
    operating_system: str = ""
    tenancy: str = ""
    pre_installed_sw: str = ""
    capacitystatus: str = ""
    marketoption: str = "OnDemand"


class _AwsProduct(msgspec.Struct):
    attributes: _AwsAttributes


class _AwsTerms(msgspec.Struct, rename="pascal"):
    on_demand: dict[str, msgspec.Raw]


class _AwsOffer(msgspec.Struct):
    products: dict[str, _AwsProduct]
    terms: _AwsTerms


class _AwsDimension(msgspec.Struct, rename="camel"):
    price_per_unit: dict[str, float]


class _AwsTerm(msgspec.Struct, rename="camel"):
    price_dimensions: dict[str, _AwsDimension]


def _from_aws(server: Server, _: Catalog, region: str) -> Found:
    """Spot prices need an account, so those stay estimates."""
    offer = _get(server, f"/offers/v1.0/aws/AmazonEC2/current/{region}/index.json", (), _AwsOffer)
    prices = {}
    for sku, product in offer.products.items():
        own = product.attributes
        if (
            msgspec.structs.astuple(own)[1:] == ("Linux", "Shared", "NA", "Used", "OnDemand")
            and sku in offer.terms.on_demand
        ):
            terms = _decoded(server, offer.terms.on_demand[sku], dict[str, _AwsTerm])
            dimensions = [each for term in terms.values() for each in term.price_dimensions.values()]
            prices[own.instance_type] = max((each.price_per_unit.get("USD", 0) for each in dimensions), default=0)
    return prices, {}


class _AzureItem(msgspec.Struct, rename="camel"):
    arm_sku_name: str
    sku_name: str
    product_name: str
    retail_price: float


class _AzurePage(msgspec.Struct, rename="pascal"):
    items: list[_AzureItem]
    next_page_link: str | None = None


def _from_azure(server: Server, _: Catalog, region: str) -> Found:
    wanted = f"serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '{region}'"
    parameters: Parameters = [("$filter", wanted)]
    on_demand: dict[str, float] = {}
    spot: dict[str, float] = {}
    for _page in _pages(server):
        page = _get(server, "/api/retail/prices", parameters, _AzurePage)
        for item in page.items:
            if not re.search("Windows|Low Priority|Cloud ?Services", f"{item.product_name} {item.sku_name}"):
                (spot if "Spot" in item.sku_name else on_demand)[item.arm_sku_name] = item.retail_price
        if not page.next_page_link:
            break
        if not is_http_url(page.next_page_link):
            raise SourceError(f"{server.name} sent an answer that cannot be read: NextPageLink is not a URL")
        parameters = httpx2.URL(page.next_page_link).params.multi_items()  # Only its query: the server stays the same.
    return on_demand, spot


class _GcpMoney(msgspec.Struct):
    units: int = 0
    nanos: int = 0


class _GcpTier(msgspec.Struct, rename="camel"):
    unit_price: _GcpMoney


class _GcpExpression(msgspec.Struct, rename="camel"):
    tiered_rates: list[_GcpTier] = []


class _GcpPricing(msgspec.Struct, rename="camel"):
    pricing_expression: _GcpExpression


class _GcpSku(msgspec.Struct, rename="camel"):
    description: str
    category: dict[str, str]
    service_regions: list[str] = []
    pricing_info: list[_GcpPricing] = []


class _GcpPage(msgspec.Struct, rename="camel"):
    skus: list[_GcpSku]
    next_page_token: str = ""


def _from_gcp(server: Server, catalog: Catalog, region: str) -> Found:
    """Google prices cores and memory. Types with GPUs, local disks or shared cores differ, and are left out."""
    if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
        raise InputError(f"Google's price API needs an API key; set {KEY_VARIABLE}")
    if not key.isascii():
        raise InputError(f"{KEY_VARIABLE} holds a character that no API key has")
    server, token = replace(server, headers={"X-Goog-Api-Key": key}), ""
    rates: dict[tuple[str, str, str], float] = {}
    for _ in _pages(server):
        page = _get(
            server, f"/v1/services/{_COMPUTE_ENGINE}/skus", [("pageSize", 5000), ("pageToken", token)], _GcpPage
        )
        for sku in page.skus:
            tiers = sku.pricing_info[0].pricing_expression.tiered_rates if sku.pricing_info else []
            if region in sku.service_regions and tiers and (match := _GCP_SKU.fullmatch(sku.description)):
                price = tiers[-1].unit_price
                rates[sku.category.get("usageType", ""), (match[2] or "c2").lower(), match[3]] = (
                    price.units + price.nanos / 1e9
                )
        if not (token := page.next_page_token):
            break
    on_demand, spot = (
        {
            name: kind.vcpu * rates[usage, kind.family, "Core"]
            + kind.memory_mib / 1024 * rates[usage, kind.family, "Ram"]
            for name, kind in catalog.types.items()
            if not (kind.gpus or kind.facts)
            and (usage, kind.family, "Core") in rates
            and (usage, kind.family, "Ram") in rates
        }
        for usage in ("OnDemand", "Preemptible")
    )
    return on_demand, spot
