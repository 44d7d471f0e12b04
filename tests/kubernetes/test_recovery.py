"""Servers die and replies are lost, and still each attempt has exactly one pod."""

import time

import pytest

from tests.user import eventually

pytestmark = pytest.mark.cluster

POD_POST = r"POST .*/pods$"
REPLAY = r"fieldSelector=metadata.name.*watch=true"
WATCH = r"labelSelector.*watch=true"

LAUNCH_STEPS = [
    (r"GET .*/pods\?fieldSelector", "hold request"),
    (r"POST .*/configmaps", "hold request"),
    (r"POST .*/services", "hold reply"),
    (POD_POST, "hold request"),
    (POD_POST, "hold reply"),
    (r"PATCH .*/services", "hold request"),
    (WATCH, "hold request"),
]


def crash_at(jobs, relay, pattern, action):
    """The id of a job whose server has died at that request."""
    trap = relay.trap(pattern, action)
    job = jobs.submit()
    trap.wait()
    jobs.user.crash_server()
    return job


@pytest.mark.parametrize(("pattern", "action"), LAUNCH_STEPS)
def test_the_server_dies_during_a_launch(jobs, space, relay, user, pattern, action):
    job = crash_at(jobs, relay, pattern, action)
    user.run("status", job)
    assert len(jobs.until_owned(space.driver())) >= 2
    assert jobs.finish(job)["attempts"] == 1
    assert space.drivers_ever_created() == 1 and not space.supports()


@pytest.mark.parametrize(("pattern", "action"), [LAUNCH_STEPS[0], LAUNCH_STEPS[3], LAUNCH_STEPS[4]])
def test_a_job_killed_during_a_launch_that_its_server_does_not_survive(
    jobs, space, relay, user, pattern, action
):
    trap = relay.trap(pattern, action)
    job = jobs.submit()
    trap.wait()
    eventually(space.supports)
    user.run("kill", "--no-wait", job)
    user.crash_server()
    user.until(job, state="killed")
    assert not space.supports() and not space.get("pods")
    assert space.drivers_ever_created() == (action == "hold reply")


@pytest.mark.parametrize("pattern", ["GET .*/log", "DELETE .*/services"])
def test_the_server_dies_while_it_cleans_up(jobs, space, relay, user, pattern):
    trap = relay.trap(pattern, "hold request")
    job = jobs.submit()
    space.end(pod := space.driver(), code=3)
    trap.wait()
    user.crash_server()
    space.delete(pod)
    relay.trap(REPLAY, 410)
    assert user.until(job, state="failed")["exit_code"] == 3
    assert not space.supports()


@pytest.mark.parametrize("action", ["drop request", "drop reply"])
def test_a_reply_is_lost(jobs, space, relay, action):
    for pattern in ("POST .*/configmaps", POD_POST, "PATCH"):
        relay.trap(pattern, action)
    job = jobs.submit()
    jobs.until_owned(space.driver())
    assert jobs.finish(job)["attempts"] == 1 and space.drivers_ever_created() == 1


@pytest.mark.parametrize(("code", "state"), [(0, "succeeded"), (5, "failed")])
def test_a_pod_that_came_and_went_with_no_server_is_found_in_history(jobs, space, relay, user, code, state):
    job = crash_at(jobs, relay, POD_POST, "hold reply")
    space.end(pod := space.driver(), code)
    space.delete(pod)
    assert user.until(job, state=state)["exit_code"] == code
    assert space.drivers_ever_created() == 1 and not space.supports()


def test_a_pod_that_came_and_went_before_the_first_list_is_not_waited_for(jobs, space, relay, user):
    trap = relay.trap(r"labelSelector.*limit", 503, times=1000)
    job = jobs.submit()
    space.end(pod := space.driver())
    space.delete(pod)
    trap.times = 0
    user.until(job, state="succeeded")


def test_with_no_pod_and_no_history_the_outcome_is_unknown(api_cluster, jobs, space, relay, user):
    job = crash_at(jobs, relay, POD_POST, "hold reply")
    space.delete(space.driver())
    api_cluster.restart_api_server()
    status = user.until(job, state="failed")
    assert "outcome unknown" in status["reason"] and status["attempts"] == 1
    assert len(relay.seen(POD_POST)) == 1 and not space.supports()


def test_a_long_wait_for_quota_does_not_make_the_outcome_unknown(jobs, space, relay, user):
    quota = relay.trap(POD_POST, 403, times=1000, message="exceeded quota: small")
    job = jobs.submit()
    eventually(lambda: len(relay.seen(POD_POST)) >= 5)
    time.sleep(0.2)  # into the pause between two tries
    user.crash_server()
    relay.trap(REPLAY, 410)
    quota.times = 0
    user.run("status", job)
    jobs.finish(job)


def test_a_job_outlives_a_restart_of_the_api_server(api_cluster, jobs, space, user):
    jobs.server = api_cluster.server
    user.on(api_cluster)
    job = jobs.submit()
    space.start(space.driver())
    user.until(job, state="running")
    api_cluster.restart_api_server(pause=1)
    assert jobs.finish(job)["attempts"] == 1 and not space.supports()


def test_a_deadline_is_not_enforced_on_what_a_dead_watch_last_said(jobs, space, relay, user):
    silent = relay.trap(WATCH, "go silent")
    job = jobs.submit(conf={"spark.portfire.startTimeout": "2s"})
    silent.wait()
    space.start(space.driver())
    user.until(job, state="running", timeout=15)
    assert not relay.seen("DELETE")
    user.crash_server()
    jobs.finish(job)
