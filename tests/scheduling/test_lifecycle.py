import pytest
from hypothesis import given
from hypothesis import strategies as st

from portfire.errors import InvalidInput
from portfire.scheduling import messages
from portfire.scheduling.reports import Outcome
from tests.scheduling.world import World


def test_a_job_is_queued_then_starts_runs_and_is_forgotten(world):
    assert world.submit() == ["Follow"]
    assert world.job.state == "starting"
    world.start()
    assert world.job.state == "running"
    world.end("succeeded")
    assert (world.job.state, world.scheduler.jobs, world.scheduler.next_due()) == ("succeeded", {}, None)


@pytest.mark.parametrize(
    ("policy", "kind", "pauses"),
    [
        ({}, "failed", []),
        ({}, "refused", []),
        ({}, "infrastructure", [1, 2, 3, 4, 5]),
        ({"retries": 3}, "failed", [5, 10, 15]),
        ({"retries": 3}, "refused", []),
        ({"retries": 3}, "unknown", []),
        ({"restart_always": True}, "unknown", []),
        ({"submission_retries": 3}, "refused", [5, 10, 15]),
        ({"submission_retries": 3}, "failed", []),
        ({"retries": 4, "retry_interval": 120}, "failed", [120, 240, 300, 300]),
        ({"retries": 2, "retry_interval": 900}, "failed", [900, 900]),
    ],
)
def test_retries_and_their_pauses(world, policy, kind, pauses):
    world.submit(**policy)
    assert world.pauses_while(kind) == pauses
    assert (world.job.state, world.job.attempts) == ("failed", len(pauses) + 1)


def test_restart_always_reruns_a_success_until_it_is_killed(world):
    world.submit(restart_always=True)
    assert world.pauses_while("succeeded", at_most=3) == [5, 5, 5]
    world.kill()
    world.end("stopped")
    assert world.job.state == "killed"


def test_an_unknown_outcome_says_so_even_after_a_kill(world):
    world.submit()
    world.kill()
    world.end("unknown", "the pod is gone")
    assert (world.job.state, world.job.reason) == ("failed", "outcome unknown: the pod is gone")


def test_a_timeout_counts_from_the_start_and_is_enforced_only_on_a_fresh_look(world):
    world.submit(timeout=60, retries=1)
    world.wait(500)
    world.start()
    assert world.wait(59) == []
    assert world.wait(1) == ["Look"]
    assert "Stop" not in world.report(reason="from a cache")
    assert world.report(fresh=True) == ["Stop"]
    world.end("stopped")
    assert (world.job.state, world.job.reason) == (
        "queued",
        "attempt 1 failed, next in 5s: timed out after 1m00s",
    )


def test_a_job_that_finished_while_the_machine_slept_is_not_timed_out(world):
    world.submit(timeout=60)
    world.start()
    assert world.wait(86400) == ["Look"]
    world.end("succeeded")
    assert world.job.state == "succeeded"


def test_a_job_that_cannot_start_fails_at_the_deadline_with_its_reason(world):
    world.submit()
    world.report(reason="no such image")
    assert world.job.reason == "no such image"
    assert world.wait(600) == ["Look"]
    assert world.report(fresh=True, reason="no such image") == ["Stop"]
    world.end("stopped")
    assert (world.job.state, world.job.reason) == ("failed", "did not start within 10m00s: no such image")


def test_waiting_for_capacity_does_not_count_against_the_deadline(world):
    world.submit()
    assert world.wait(600) == ["Look"]
    assert world.report(fresh=True, wants_capacity=True) == []
    assert world.wait(86400) == []
    world.report(reason="pulling")
    assert world.wait(599) == []
    assert world.wait(1) == ["Look"]


def test_a_kill_ends_a_job_that_waits_for_its_retry(world):
    world.submit(retries=1)
    world.end("failed")
    assert world.kill() == []
    assert (world.job.state, world.wait(3600)) == ("killed", [])


def test_a_kill_that_comes_too_late_leaves_a_success(world):
    world.submit()
    assert world.kill() == ["Stop"]
    world.end("succeeded")
    assert (world.job.state, world.job.reason) == ("succeeded", "")


def test_a_kill_is_repeated_after_a_crash_and_a_signal_is_not(world):
    world.submit(timeout=60)
    world.start()
    world.kill(signal=2)
    assert world.crash() == ["Follow"]
    assert world.wait(60) == ["Look"]
    world.kill()
    assert world.crash() == ["Follow", "Stop"]


def test_a_retry_by_hand_renews_the_allowance(world):
    world.submit(retries=1)
    world.pauses_while("failed")
    assert world.retry() == ["Follow"]
    assert (world.pauses_while("failed"), world.job.attempts) == ([5], 4)


def test_neither_a_live_nor_a_succeeded_job_can_be_retried(world):
    world.submit()
    with pytest.raises(InvalidInput, match="still starting"):
        world.retry()
    world.end("succeeded")
    with pytest.raises(InvalidInput, match="has succeeded"):
        world.retry()


def test_a_suspended_job_waits_to_be_retried(world):
    assert world.submit(suspend=True) + world.wait(86400) + world.crash() == []
    assert world.retry() == ["Follow"]


def test_what_a_job_left_is_removed_after_its_time_to_live_even_across_a_crash(world):
    world.submit(time_to_live=30)
    world.end("succeeded")
    assert world.wait(29) == []
    assert world.wait(1) == world.crash() == ["Remove"]
    world.send(messages.Removed("j"))
    assert not world.job.active


def test_news_of_an_earlier_attempt_is_ignored(world):
    world.submit(retries=1)
    world.end("failed")
    world.wait(5)
    world.send(messages.Ended("j", 1, Outcome("succeeded")))
    assert world.job.state == "starting"


STEPS = {
    "start": World.start,
    "look": lambda world: world.report(fresh=True),
    "wait": lambda world: world.wait(7),
    "sleep": lambda world: world.wait(9999),
    "go back": lambda world: world.wait(-50),
    "crash": World.crash,
    "kill": World.kill,
}
KINDS = ["succeeded", "failed", "refused", "infrastructure", "stopped", "unknown"]


@given(st.integers(0, 3), st.lists(st.sampled_from([*STEPS, *KINDS]), max_size=40))
def test_code_runs_no_more_often_than_asked_and_never_twice_at_once(retries, steps):
    world = World()
    world.submit(retries=retries, submission_retries=2, timeout=20)
    ends, last = [], False
    for step in steps:
        before = world.job
        if step in KINDS:
            ends += [step] if before.live_attempt else []
            world.end(step)
        else:
            STEPS[step](world)
        last = last or step == "kill" or bool({"succeeded", "unknown"} & set(ends))
        assert world.job.attempts == before.attempts or not last
        assert world.job.attempts - len(ends) == bool(world.job.live_attempt)
        assert world.job == before or not before.finished
    assert sum(kind not in ("refused", "infrastructure") for kind in ends) <= retries + 1
