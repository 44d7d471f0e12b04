from datetime import UTC, datetime

import pytest

from portfire.operator.claims import AnnotatedMeta, Claim, LeaseSpec, Sightings, lease_key, overlap
from portfire.operator.lease import identity
from portfire.operator.options import Options
from portfire.operator.resources import Key

KEY = Key("ops", "portfire")


def claim(holder, year):
    renewed = datetime(year, 1, 1, tzinfo=UTC)
    return Claim(AnnotatedMeta(), LeaseSpec(holder, lease_duration_seconds=30, renew_time=renewed))


@pytest.mark.parametrize("year", [1980, 2999])
def test_expiry_pays_no_heed_to_the_holders_clock(year):
    seen = Sightings()
    assert [seen.holder(KEY, claim("a", year), now) for now in (100, 129, 130)] == ["a", "a", None]
    assert seen.holder(KEY, claim("a", year + 1), 131) == "a"
    assert seen.holder(KEY, claim(None, year + 1), 132) is None


def test_a_deleted_lease_is_waited_out():
    seen = Sightings()
    assert seen.holder(KEY, None, 0) is None
    seen.holder(KEY, claim("a", 2020), 100)
    assert [seen.holder(KEY, None, now) for now in (129, 130)] == ["a", None]


def test_the_default_lease_depends_on_the_namespaces_and_not_on_their_order():
    scopes = [(), ("a",), ("a", "b"), ("b", "a")]
    everything, one, two, reordered = (lease_key(Options(namespaces=each)).name for each in scopes)
    assert everything == "portfire"
    assert len({everything, one, two, lease_key(Options(namespace_selector="a")).name}) == 4
    assert two == reordered


def test_all_namespaces_overlap_any():
    assert overlap({"*"}, {"a"}) == overlap({"a"}, {"*"}) == overlap({"a", "b"}, {"a", "c"}) == {"a"}
    assert not overlap({"*"}, set())


def test_one_path_on_another_volume_is_another_identity(tmp_path):
    home = tmp_path / "volume" / "home"
    home.parent.mkdir()
    before = identity(home)
    home.mkdir()
    assert identity(home) == before
    home.parent.rename(tmp_path / "other")
    home.mkdir(parents=True)
    assert identity(home) != before


@pytest.mark.parametrize(
    "option", ["--lease=A_b", "--lease-duration=1s", "--namespaces=*", "--namespace-selector="]
)
def test_a_bad_option_is_named(user, option):
    assert f"{option.partition('=')[0]}: must be" in user.refused("serve", "--operator", option)
