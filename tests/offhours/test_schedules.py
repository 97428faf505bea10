"""The outcomes in the table are py-kube-downscaler's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import NOW
from trimtab.model.clock import parse_time
from trimtab.offhours.schedule import FAILS, NO, YES, Defaults, flaws, matches
from trimtab.offhours.timetable import Fortnight, Timetable

BERLIN = "Mon-Sun 07:00-19:00 Europe/Berlin"
SPAN = "2026-01-02T03:04:05+00:00-2026-01-02T05:00:00+01:00"
OUTCOMES = [
    (BERLIN, "2026-03-28T05:30:00Z", NO),
    (BERLIN, "2026-03-29T05:30:00Z", YES),
    (BERLIN, "2026-10-24T17:30:00Z", NO),
    (BERLIN, "2026-10-25T17:30:00Z", YES),
    ("Mon-Fri 07:00-19:00 Pacific/Auckland", "2026-03-01T18:00:00Z", YES),
    ("fri-MON 00:00-24:00 utc", "2026-03-01T23:59:59Z", YES),
    ("Mon-Fri 07:00-19:00 UTC", "2026-03-02T19:00:00Z", NO),
    ("Mon-Fri 19:00-07:00 UTC", "2026-03-02T23:00:00Z", NO),
    ("Mon-Fri 07:00-19:00 UTC, nonsense", "2026-03-02T09:00:00Z", YES),
    ("Mon-Fri 07:00-19:00 UTC, nonsense", "2026-03-02T20:00:00Z", FAILS),
    ("Mon-Fri 07:00-19:00 America/Port-au-Prince", "2026-03-02T15:00:00Z", FAILS),
    ("Mon 07:00-19:00 UTC", "2026-03-02T09:00:00Z", FAILS),
    ("ALWAYS", "2026-03-02T09:00:00Z", YES),
    ("always,never", "2026-03-02T09:00:00Z", FAILS),
    (SPAN, "2026-01-02T04:00:00Z", YES),
    (SPAN, "2026-01-02T04:00:01Z", NO),
]


@pytest.mark.parametrize(("spec", "at", "outcome"), OUTCOMES)
def test_specs_match_as_the_downscalers_do(spec, at, outcome):
    assert matches(spec, np.array([parse_time(at)]), Defaults()).tolist() == [outcome]


@pytest.mark.parametrize(
    ("table", "hours"),
    [
        (Timetable("07:00-19:00", defaults=Defaults("UTC", "Mon-Fri")), 60),
        (Timetable(BERLIN, "Sat-Sun 00:00-24:00 Europe/Berlin"), 60),
        (Timetable("never", upscale_period="Mon-Fri 07:00-08:00 UTC", downscale_period="Mon-Fri 19:00-20:00 UTC"), 60),
        (Timetable(BERLIN, force_uptime="always", force_downtime="always"), 168),
    ],
)
def test_hours_a_week(table, hours):
    assert Fortnight(NOW).share_up(table) * 168 == pytest.approx(hours)


def test_transitions_keep_to_the_wall_clock_across_daylight_saving():
    transitions = Fortnight(parse_time("2026-03-28T00:00:00Z")).transitions(Timetable(BERLIN))
    assert [(each.at[11:16], each.local) for each in transitions if each.wakes] == [
        ("06:00", "Sat 07:00 CET"),
        ("05:00", "Sun 07:00 CEST"),
    ]


@given(st.text("MonFri-07:19 UTC,+/_", max_size=40))
def test_a_spec_that_can_fail_always_has_a_flaw(spec):
    if FAILS in matches(spec, np.array([NOW]), Defaults()):
        assert next(flaws(spec, Defaults()))
