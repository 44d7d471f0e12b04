from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from portfire.kube.log_file import LogFile

START = datetime(2030, 1, 1, tzinfo=UTC)


def stamped(*lines):
    """Each line is its time in milliseconds, and its text."""
    return [(START + timedelta(milliseconds=at), text) for at, text in lines]


def read(file, log, lines_at_once=1000):
    """One reading, as the kubelet would serve it."""
    since = file.begin().get("sinceTime")
    served = [
        at.strftime("%Y-%m-%dT%H:%M:%S.%f000Z ").encode() + text
        for at, text in log
        if not since or at >= datetime.fromisoformat(since)
    ]
    for start in range(0, len(served), lines_at_once):
        file.take(b"".join(served[start : start + lines_at_once]))


@given(
    steps=st.lists(st.sampled_from([0, 0, 1, 700, 5000]), max_size=30),
    lags=st.lists(st.sampled_from([0, 0, 0, 1]), min_size=30, max_size=30),
    readings=st.lists(st.tuples(st.integers(0, 30), st.integers(1, 4), st.booleans()), max_size=8),
)
def test_any_series_of_readings_and_crashes_gives_each_line_once(tmp_path_factory, steps, lags, readings):
    path = tmp_path_factory.mktemp("log") / "stdout"
    note = path.with_name("stdout.place")
    # Some stamps are equal, and some step back.
    times = [sum(steps[: n + 1]) - lags[n] * (200 + n / 100) for n in range(len(steps))]
    log = stamped(*((at, b"line %d\n" % n) for n, at in enumerate(times)))
    for visible, at_once, dies_before_noting in readings:
        before = note.read_bytes() if note.exists() else b""
        read(LogFile(path), log[:visible], at_once)
        if dies_before_noting:
            note.write_bytes(before)
    read(LogFile(path), log)
    assert (path.read_bytes() if log else b"") == b"".join(text for _, text in log)


def test_only_the_last_seconds_are_asked_for_again(tmp_path):
    file = LogFile(tmp_path / "stdout")
    read(file, stamped((0, b"a\n"), (60_500, b"b\n")))
    assert file.begin()["sinceTime"] == "2030-01-01T00:00:58Z"


def test_lines_after_a_rotation_are_kept_though_the_last_known_line_is_gone(tmp_path):
    file = LogFile(tmp_path / "stdout")
    read(file, stamped((0, b"a\n"), (1, b"b\n")))
    read(file, stamped((2, b"c\n"), (3, b"d\n")))
    assert (tmp_path / "stdout").read_text() == "a\nb\nc\nd\n"


def test_an_unfinished_line_waits_for_its_rest_or_for_the_end(tmp_path):
    file = LogFile(tmp_path / "stdout")
    read(file, stamped((0, b"a\n"), (1, b"hal")))
    assert (tmp_path / "stdout").read_text() == "a\n"
    read(file, stamped((0, b"a\n"), (1, b"half\r\xff\n"), (2, b"\n"), (3, b"last")))
    file.end()
    assert (tmp_path / "stdout").read_bytes() == b"a\nhalf\r\xff\n\nlast"


def test_stamps_with_an_offset_are_understood_and_the_kubelets_remarks_left_out(tmp_path):
    file = LogFile(tmp_path / "stdout")
    file.begin()
    file.take(b"2030-01-01T09:00:10.000000001+09:00 a\nunable to retrieve container logs for x")
    file.end()
    assert file.begin()["sinceTime"] == "2030-01-01T00:00:08Z"
    assert (tmp_path / "stdout").read_text() == "a\n"
