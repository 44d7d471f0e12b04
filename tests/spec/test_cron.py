import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portfire.errors import InvalidInput
from portfire.spec.cron import parse


def ticks(schedule, since, count, zone="", local=UTC):
    """In UTC, without the year."""
    parsed, _ = parse(schedule, zone, local)
    moment = origin = int(datetime.fromisoformat(f"2027-{since}Z").timestamp())
    moments = [moment := parsed.after(moment, origin) for _ in range(count)]
    return [datetime.fromtimestamp(each, UTC).strftime("%m-%d %H:%M") for each in moments]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [  # from Friday 1 January, at midnight
        ("*/20 * * * *", ["01-01 00:20", "01-01 00:40", "01-01 01:00"]),
        ("50/5 1 * * *", ["01-01 01:50", "01-01 01:55", "01-02 01:50"]),
        ("0 9 ? feb Mon-TUE", ["02-01 09:00", "02-02 09:00", "02-08 09:00"]),
        ("0 9 5 * ?", ["01-05 09:00", "02-05 09:00"]),
        ("0 0 5 * 1", ["01-04 00:00", "01-05 00:00", "01-11 00:00"]),
        ("0 0 */2 * 1", ["01-03 00:00", "01-04 00:00", "01-05 00:00"]),
        ("0 0 4 * */3", ["01-02 00:00", "01-03 00:00", "01-04 00:00", "01-06 00:00"]),
        ("0 0 */1 * 1", ["01-04 00:00", "01-11 00:00"]),
        ("0 0 2,* * 1", ["01-04 00:00", "01-11 00:00"]),
        ("0 0 * * 1/2", ["01-04 00:00", "01-06 00:00"]),
        ("0 0 31 * *", ["01-31 00:00", "03-31 00:00"]),
        ("@hourly", ["01-01 01:00"]),
        ("@daily", ["01-02 00:00"]),
        ("@midnight", ["01-02 00:00"]),
        ("@weekly", ["01-03 00:00"]),
        ("@monthly", ["02-01 00:00"]),
        ("@yearly", ["01-01 00:00"]),
        ("@every 1h30m", ["01-01 01:30", "01-01 03:00"]),
        ("CRON_TZ=Asia/Kolkata @daily", ["01-01 18:30"]),
        ("  TZ=Asia/Tokyo  0 10 * * * ", ["01-01 01:00"]),
    ],
)
def test_robfigs_syntax(schedule, expected):
    assert ticks(schedule, "01-01 00:00", len(expected)) == expected


def test_a_prefix_beats_the_field_which_beats_the_local_zone():
    tokyo = ZoneInfo("Asia/Tokyo")
    for zone, expected in (("", "15:00"), ("Local", "15:00"), ("Europe/Berlin", "23:00")):
        assert ticks("@daily", "01-01 00:00", 1, zone, tokyo) == [f"01-01 {expected}"]
    assert ticks("TZ=UTC @daily", "01-01 00:00", 1, "Europe/Berlin") == ["01-02 00:00"]
    assert "spec.timeZone has no effect" in parse("TZ=UTC @daily", "Europe/Berlin", UTC)[1][0]


@pytest.mark.parametrize(
    ("schedule", "since", "expected"),
    [
        ("30 2 * * *", "03-13 12:00", ["03-14 07:00", "03-15 06:30"]),
        ("30 1 * * *", "11-06 12:00", ["11-07 05:30", "11-08 06:30"]),
        ("30 1 * * *", "11-07 06:10", ["11-08 06:30"]),
        ("30 * * * *", "11-07 05:00", ["11-07 05:30", "11-07 06:30", "11-07 07:30"]),
    ],
)
def test_when_the_clocks_change(schedule, since, expected):
    assert ticks(schedule, since, len(expected), "America/New_York") == expected


def test_an_interval_is_at_least_a_second():
    assert parse("@every 10ms", "", UTC)[0].after(100, origin=0) == 101


@pytest.mark.parametrize(
    ("schedule", "zone", "said"),
    [
        ("", "", "spec.schedule is '', but needs five fields"),
        ("0 0 0 * * *", "", "five fields"),
        ("@reboot", "", "five fields"),
        ("61 * * * *", "", "a valid minute"),
        ("*/0 * * * *", "", "a valid minute"),
        ("0 0 30 2 *", "", "a valid day-of-month"),
        ("@every soon", "", "a duration"),
        ("@every 999999999h", "", "at most 100 years"),
        ("TZ=UTC", "", "five fields"),
        ("TZ=Mars/Olympus @daily", "", "spec.schedule names 'Mars/Olympus'"),
        ("@daily", "../zoneinfo/UTC", "spec.timeZone names"),
        ("@daily", "Europe", "spec.timeZone names"),
    ],
)
def test_refusals_name_the_field(schedule, zone, said):
    with pytest.raises(InvalidInput, match=re.escape(said)):
        parse(schedule, zone, UTC)


_TERMS = st.sampled_from(
    ["*", "?", "*/7", "1", "2", "31", "1-5", "1/2", "L", "1#5", "1L/2", "1,*", "1,L/2", "x"]
)


@given(st.lists(_TERMS, min_size=5, max_size=5), st.integers(1_700_000_000, 2_000_000_000))
def test_a_schedule_is_refused_or_always_has_a_later_tick(fields, moment):
    try:
        parsed, _ = parse(" ".join(fields), "America/Santiago", UTC)
    except InvalidInput:
        return
    assert parsed.after(moment, moment) > moment
