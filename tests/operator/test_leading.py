"""Leader election among real processes."""

import signal

import pytest

from tests.kube.relay import Relay
from tests.kube.space import Space
from tests.operator.replica import Replica
from tests.user import eventually

pytestmark = pytest.mark.cluster

WRITES = "^(POST|PATCH|DELETE)"


def leases(operated):
    return operated.get("leases", "portfire.io/operator")


def test_a_standby_touches_nothing_and_leads_as_soon_as_the_leader_is_terminated(operated):
    leader = Replica(operated, "--lease-duration=10m", home="leader").ready()
    with Relay(operated.cluster) as relay:
        standby = Replica(operated, relay=relay).ready()
        operated.apply("first")
        first = operated.pod("first")
        assert (leader.leads, standby.leads) == (True, False)
        assert "this operator is a standby" in operated.user.refused("jobs")
        assert not relay.seen(WRITES)

        leader.process.terminate()
        assert leader.process.wait() == 0
        operated.apply("second")
        operated.pod("second")
        assert standby.leads
        assert operated.pod("first")["metadata"]["uid"] == first["metadata"]["uid"]


def test_a_killed_operator_takes_its_own_lease_back_at_once(operated):
    Replica(operated, "--lease-duration=10m").ready()
    operated.crash()
    assert Replica(operated).ready().leads
    (lease,) = leases(operated)
    assert lease["spec"]["leaseTransitions"] == 1
    assert lease["metadata"]["annotations"]["portfire.io/namespaces"] == operated.name


def test_a_frozen_leader_is_replaced_and_writes_nothing_when_it_wakes(operated):
    with Relay(operated.cluster) as relay:
        frozen = Replica(operated, "--lease-duration=3s", home="frozen", relay=relay).ready()
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            operated.apply()  # its watch holds this for it
            standby = Replica(operated).ready()
            assert not standby.leads
            operated.pod()
            written = relay.seen(WRITES)
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        assert frozen.process.wait(20) == 1
        assert relay.seen(WRITES) == written
    assert "was not renewed in time" in operated.log.read_text()


@pytest.mark.slow
def test_a_leader_outlasts_a_lost_reply_and_a_deleted_lease_but_not_a_taken_one(operated):
    with Relay(operated.cluster) as relay:
        lost = relay.trap("PATCH .*/leases/", "drop reply")
        leader = Replica(operated, "--lease=chosen", "--lease-duration=5s", relay=relay)
        lost.wait()
        eventually(lambda: leader.metric("portfire_api_requests_total", method="PATCH", code="200"))
        operated.kubectl("delete", "lease", "chosen", "--wait=false")
        eventually(lambda: leases(operated), 10)
        assert leader.leads
        operated.kubectl("patch", "lease", "chosen", "-p", '{"spec": {"holderIdentity": "other"}}')
        assert leader.process.wait(20) == 1
    assert "is now held by other" in operated.log.read_text()
    assert leases(operated)[0]["spec"]["holderIdentity"] == "other"


@pytest.mark.slow
def test_a_leader_that_is_cut_off_exits_and_says_why(operated):
    with Relay(operated.cluster) as relay:
        relay.trap("PATCH .*/leases/", "hold request", times=float("inf"))
        assert Replica(operated, "--lease-duration=2s", relay=relay).process.wait(20) == 1
    assert "cannot be renewed: the cluster does not answer" in operated.log.read_text()


@pytest.mark.slow
def test_operators_run_side_by_side_unless_their_namespaces_overlap(operated):
    other = Space(operated.cluster)
    other.cluster.kubectl("label", "namespace", other.name, f"team={other.name}")
    first = Replica(operated).ready()
    second = Replica(operated, f"--namespace-selector=team={other.name}", home="second").ready()
    assert (first.leads, second.leads) == (True, True)

    third = Replica(operated, f"--namespaces={other.name}", home="third").unready(f"serves {other.name}")
    assert not third.leads
    second.process.terminate()
    assert third.ready().leads


@pytest.mark.slow
def test_an_overlap_that_arises_later_is_warned_of(operated):
    Replica(operated, "--lease-duration=3s").ready()
    Replica(operated, f"--namespace-selector=team={operated.name}", "--lease-duration=3s", home="b").ready()
    operated.cluster.kubectl("label", "namespace", operated.name, f"team={operated.name}")
    eventually(lambda: f"serves {operated.name}; stop one" in operated.log.read_text(), 20)
