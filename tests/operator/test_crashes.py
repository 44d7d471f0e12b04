"""The operator is killed, and its store deleted, at random moments and at chosen ones."""

import itertools
import json
import random
import time
from contextlib import closing

import pytest

from tests.kube.space import kubeconfig
from tests.operator.kubelet import Api, Kubelet
from tests.operator.operated import API_VERSION, application_spec
from tests.user import eventually

pytestmark = pytest.mark.cluster

RETRYING = {"type": "OnFailure", "onFailureRetries": 1, "onFailureRetryInterval": 1}
STATUS_WRITE = r"PATCH \S+/sparkapplications/app/status"


@pytest.fixture
def api(operated):
    with closing(Api(operated)) as api:
        yield api
    with closing(Api(operated)) as fresh:  # kubectl would delete them one at a time
        fresh.call("DELETE", fresh.applications)
        fresh.call("DELETE", fresh.pods)


def operate_through(relay, operated):
    config = operated.user.write("relayed.json", json.dumps(kubeconfig(relay.url, namespace=operated.name)))
    operated.operate(env={"KUBECONFIG": str(config)})


@pytest.mark.parametrize(("crashes", "batch"), [(2, 15), pytest.param(12, 25, marks=pytest.mark.slow)])
def test_each_application_of_a_burst_runs_exactly_as_often_as_it_should(operated, api, crashes, batch):
    chance, runs = random.Random(crashes), {}
    with Kubelet(operated, lambda name, run: int(name.startswith("flaky") and run == 1)) as kubelet:
        for life in range(crashes):
            operated.operate()
            for n in range(batch):
                flaky = n % 5 == 0
                runs[name := f"{'flaky' if flaky else 'sound'}-{life}-{n}"] = 1 + flaky
                app = {"apiVersion": API_VERSION, "kind": "SparkApplication", "metadata": {"name": name}}
                api.call("POST", api.applications, app | {"spec": application_spec(restartPolicy=RETRYING)})
            # Going by a pod of this batch puts the kill among launches, however slow the machine is.
            wanted = f"{api.pods}/sound-{life}-{chance.randrange(1, 5)}-driver"
            while api.call("GET", wanted, allowed=[404])["kind"] != "Pod":
                assert operated.operators[-1].poll() is None
                time.sleep(0.005)
            time.sleep(chance.random() ** 3 / 2)
            operated.crash()
        operated.operate()
        eventually(lambda: set(api.states().values()) <= {"COMPLETED", "FAILED"}, timeout=120)
    assert api.states() == dict.fromkeys(runs, "COMPLETED")
    assert {name: status["executionAttempts"] for name, status in api.statuses().items()} == runs
    assert kubelet.runs == {f"{name}-driver": count for name, count in runs.items()}
    assert operated.supports() == []
    if crashes <= 2:  # the API server's history reaches back only about 75 s
        assert operated.drivers_ever_created() == sum(runs.values())


@pytest.mark.slow
def test_a_kill_on_either_side_of_every_status_write_changes_nothing(operated, api, relay):
    sides = itertools.cycle(["hold request", "hold reply"])

    def reach(state, executions):
        def reached():
            status = api.statuses()["app"]
            now = status.get("applicationState", {}).get("state"), status.get("executionAttempts", 0)
            return now == (state, executions) and (
                state == "SUSPENDED" or status["driverInfo"].get("podName")
            )

        for _ in range(20):
            relay.disarm()
            trap = relay.trap(STATUS_WRITE, next(sides))
            operate_through(relay, operated)
            assert trap.sprung.wait(30), api.statuses()
            operated.crash()
            if reached():
                return operated.read("app-driver", "pod")
        raise AssertionError(f"not {state}, but {api.statuses()}")

    operated.apply(restartPolicy={"type": "Always", "onFailureRetryInterval": 1})
    operated.end(reach("SUBMITTED", 1), code=1)
    operated.end(reach("SUBMITTED", 2))
    operated.start(reach("SUBMITTED", 3))
    reach("RUNNING", 3)
    operated.edit(restartPolicy=RETRYING)
    reach("SUBMITTED", 1)
    operated.edit(suspend=True)
    assert not reach("SUSPENDED", 0)
    operated.edit(suspend=False)
    operated.end(reach("SUBMITTED", 1), code=1)
    operated.end(reach("SUBMITTED", 2))
    operated.edit(suspend=True)  # too late
    reach("COMPLETED", 2)
    assert (operated.drivers_ever_created(), operated.supports()) == (6, [])


def test_a_status_write_whose_reply_is_lost_leaves_nothing_stale(operated, relay):
    operated.apply()
    operate_through(relay, operated)
    operated.until("SUBMITTED")
    relay.trap(STATUS_WRITE, "drop reply", times=float("inf"))
    operated.set_state(pod := operated.pod(), "Pending", {"waiting": {"reason": "ErrImagePull"}})
    operated.until("SUBMITTED", where=lambda status: "errorMessage" in status["applicationState"])
    operated.start(pod)
    assert operated.until("RUNNING")["applicationState"] == {"state": "RUNNING"}


def test_a_kill_that_is_under_way_is_not_undone_by_a_restart_policy(operated):
    operated.apply(restartPolicy=RETRYING)
    operated.operate()
    operated.bind(pod := operated.pod())
    (job,) = operated.user.json("jobs")
    operated.user.run("kill", "--no-wait", job["id"])
    operated.until("SUBMITTED", where=lambda status: "stopping" in str(status["applicationState"]))
    eventually(lambda: "deletionTimestamp" in operated.pod()["metadata"])
    operated.crash()
    operated.end(pod, code=143)
    operated.operate()
    status = operated.until("FAILED", timeout=20)
    assert (status["applicationState"]["errorMessage"], status["executionAttempts"]) == (
        "killed on request",
        1,
    )
