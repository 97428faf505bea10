import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.model.clock import parse_duration, parse_time
from trimtab.model.quantity import parse_quantity, spell, whole_units


@pytest.mark.parametrize(
    ("text", "millis"),
    [
        ("250m", 250),
        ("1.", 1000),
        (".5", 500),
        ("+2", 2000),
        ("0.1m", 1),
        ("100u", 1),
        ("5n", 1),
        ("129e6", 129 * 10**9),
        ("1E3", 10**6),
        ("1E", 10**21),
        ("1e-3", 1),
        ("1.5Gi", 1536 * 2**20 * 1000),
        ("0.1Gi", 107374182400),
        ("1G", 10**12),
        ("9Ei", (2**63 - 1) * 1000),
        (" 1Ki ", 1024000),
    ],
)
def test_quantities_are_exact_and_round_up(text, millis):
    assert parse_quantity(text).millis == millis


@pytest.mark.parametrize(
    "text", ["1K", "1ki", "1MB", "1 Gi", "1e3Mi", "1e1.5", "", "Mi", "-1", "1,5", "1e999", "\u0661"]
)
def test_what_the_api_server_rejects_is_rejected(text):
    with pytest.raises(ValueError, match=r"quantity|negative"):
        parse_quantity(text)


def test_a_near_miss_gets_a_suggestion():
    with pytest.raises(ValueError, match="did you mean 512Mi"):
        parse_quantity("512MB")


def test_a_tenth_of_a_byte_is_one_byte():
    assert whole_units("memory", parse_quantity("100m").millis) == 1


@given(
    st.sampled_from(["cpu", "memory", "example.com/gpu"]),
    st.integers(0, 2**20),
    st.sampled_from([1, 1000, 2**20, 10**9]),
)
def test_a_spelled_amount_reads_back_exactly(resource, count, unit):
    assert whole_units(resource, parse_quantity(spell(resource, count * unit)).millis) == count * unit


@pytest.mark.parametrize(("text", "seconds"), [("14d", 1209600), ("1h30m", 5400), ("2w", 1209600), ("0.5d", 43200)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["2026-03-02T09:00:00Z", "2026-03-02 09:00", "2026-03-02T16:00:00+07:00", "1772442000", "1772442000000"]
)
def test_times(text):
    assert parse_time(text) == 1772442000


@pytest.mark.parametrize("text", ["01/02/2026", "yesterday", "46083.375", ""])
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(ValueError, match="not a time"):
        parse_time(text)
