"""The user's own rates, from a CSV of `instance_type`, `hourly` and optionally `capacity_type`."""

from collections.abc import Iterable

from trimtab.model.errors import InputError
from trimtab.pricing.labels import ON_DEMAND, SPOT
from trimtab.sources.files import read_text
from trimtab.sources.sheets import CsvSheet, number

_LARGEST = 16 * 2**20
_DEAREST_HOUR = 2000


def read_own_prices(path: str, known_types: Iterable[str]) -> dict[tuple[str, bool], float]:
    spellings = {name.lower(): name for name in known_types}
    sheet = CsvSheet(read_text(path, _LARGEST), path, ("instance_type", "hourly"), ("capacity_type",))
    prices: dict[tuple[str, bool], float] = {}
    for index, row in enumerate(sheet.all_rows()):
        sheet.check_width(index, row)
        cells = {name: row[column].strip() for name, column in sheet.columns.items()}
        capacity = cells.get("capacity_type", "").lower().replace("_", "-") or ON_DEMAND
        try:
            price = number(cells["hourly"].strip("$ "))
        except ValueError as error:
            sheet.refuse(index, f"hourly: {error}")
        if not 0 < price < _DEAREST_HOUR or not cells["instance_type"]:
            sheet.refuse(index, f"it needs a type, and a price in US dollars an hour above 0 and below {_DEAREST_HOUR}")
        if capacity not in (ON_DEMAND, SPOT):
            sheet.refuse(index, f"capacity_type must be {ON_DEMAND} or {SPOT}")
        name = spellings.get(cells["instance_type"].lower(), cells["instance_type"])
        if prices.setdefault((name, capacity == SPOT), price) != price:
            sheet.refuse(index, f"{name} already has another price")
    if not prices:
        raise InputError(f"{path}: it has a header but no rows")
    return prices
