"""What is created and deleted, on a real API server where the tests play the kubelet."""

import time

import pytest

from tests.kubernetes.jobs import K8S
from tests.user import eventually

pytestmark = pytest.mark.cluster

POD_POST = r"POST .*/pods$"
FIXED_NAME = {f"{K8S}.driver.pod.name": "fixed"}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def volume(name, claim):
    key = f"{K8S}.driver.volumes.persistentVolumeClaim.{name}"
    options = {"claimName": claim, "storageClass": "disk", "sizeLimit": "1Gi"}
    return {f"{key}.mount.path": f"/{name}", **{f"{key}.options.{k}": v for k, v in options.items()}}


def kinds(objects):
    return sorted(each["kind"] for each in objects)


def test_supports_come_first_belong_to_the_pod_and_go_at_the_end(jobs, space, relay, user):
    job = jobs.submit()
    pod = space.driver()
    assert {"ConfigMap", "Service"} <= set(kinds(jobs.until_owned(pod)))
    assert relay.seen("POST")[-1].endswith("/pods")
    space.start(pod)
    details = user.until(job, state="running")["details"]
    assert (details["pod"], details["namespace"]) == (pod["metadata"]["name"], space.name)
    assert details["applicationId"] == pod["metadata"]["labels"]["spark-app-selector"]
    assert not relay.seen("/log|/events")
    assert jobs.finish(job)["exit_code"] == 0
    assert not space.supports() and space.get("pods")
    assert len(relay.seen("/log")) == 1


def test_the_time_to_live_removes_the_pod_and_its_claim(jobs, space):
    job = jobs.submit(conf={"spark.portfire.timeToLive": "2s", **volume("data", "OnDemand")})
    jobs.finish(job)
    assert kinds(space.supports()) == ["PersistentVolumeClaim"] and space.get("pods")
    eventually(lambda: not space.get("pods") and space.supports()[0]["metadata"].get("deletionTimestamp"))


def test_a_claim_that_was_there_before_is_used_and_never_touched(jobs, space, user):
    before = space.create("PersistentVolumeClaim", "precious", spec=CLAIM)
    job = jobs.submit(conf=volume("old", "precious") | volume("new", "OnDemand"))
    assert "PersistentVolumeClaim" in kinds(jobs.until_owned(space.driver()))
    user.run("kill", job)
    assert user.until(job, state="killed") and not space.get("pods")
    assert all(each["metadata"].get("deletionTimestamp") for each in space.supports())
    (after,) = space.get("persistentvolumeclaims", "!portfire.io/job")
    assert after["metadata"] == before["metadata"]


@pytest.mark.parametrize("keep", [False, True])
def test_executors_that_outlive_their_driver_are_deleted_unless_they_are_to_be_kept(jobs, space, user, keep):
    job = jobs.submit(conf={f"{K8S}.executor.deleteOnTermination": str(not keep).lower()})
    pod = space.driver()
    space.start(pod)
    own = {key: pod["metadata"]["labels"][key] for key in ("portfire.io/job", "spark-app-selector")}
    for name, labels in {"own": own, "other": own | {"spark-app-selector": "other"}}.items():
        spec = {"containers": [{"name": "c", "image": "i"}], "schedulingGates": [{"name": "gate"}]}
        space.create("Pod", name, {"labels": labels | {"spark-role": "executor"}}, spec=spec)
    assert jobs.saying(job, "1 executor cannot start")["details"]["executors"] == "0 running, 1 pending"
    jobs.finish(job)
    left = {each["metadata"]["name"] for each in space.get("pods", "spark-role=executor")}
    assert left == ({"own", "other"} if keep else {"other"})


def test_a_refusal_is_quoted_at_once_and_leaves_nothing(jobs, space, user):
    assert "no PriorityClass with name absent" in user.refused(
        "submit", *jobs.shell(pod={"priorityClassName": "absent"})
    )
    assert not space.supports()
    assert 'namespaces "absent" not found' in user.refused(
        "submit", *jobs.shell(conf={f"{K8S}.namespace": "absent"})
    )
    assert "the cluster has no kind PodGroup" in user.refused(
        "submit", *jobs.manifest(batchScheduler="volcano")
    )
    assert not space.supports() and not space.get("pods")
    assert {job["attempts"] for job in user.json("jobs")} == {1}


def test_a_cluster_out_of_reach_is_named_at_once(jobs, relay, user):
    relay.__exit__()
    job = jobs.submit()
    assert jobs.saying(job, f"{relay.url} cannot be reached: Connection refused")
    user.run("kill", job)
    assert user.until(job, state="killed")["history"][0]["outcome"] == "infrastructure"


@pytest.mark.parametrize("status", [429, 500])
def test_a_busy_api_server_is_tried_again(jobs, space, relay, status):
    relay.trap("POST .*/services", status)
    relay.trap(POD_POST, status, message="not now")
    job = jobs.submit()
    assert jobs.finish(job)["attempts"] == 1 and space.drivers_ever_created() == 1


def test_a_failing_webhook_runs_into_the_start_deadline(jobs, space, relay, user):
    relay.trap(POD_POST, 500, times=1000, message="failed calling webhook")
    job = jobs.submit(conf={"spark.portfire.startTimeout": "1s"})
    assert "failed calling webhook" in user.until(job, state="failed")["reason"]
    assert not space.supports()


def test_quota_is_waited_for_past_the_start_deadline(jobs, space, user):
    def allow(pods):
        status = f'{{"status": {{"hard": {{"pods": "1"}}, "used": {{"pods": "{1 - pods}"}}}}}}'
        space.kubectl("patch", "resourcequota", "small", "--subresource=status", "--type=merge", "-p", status)

    space.create("ResourceQuota", "small", spec={"hard": {"pods": "1"}})
    allow(pods=0)
    job = jobs.submit(conf={"spark.portfire.startTimeout": "2s"})
    jobs.saying(job, "waiting for quota: exceeded quota: small")
    unwanted = jobs.submit()
    jobs.saying(unwanted, "waiting for quota")
    user.run("kill", unwanted)
    user.until(unwanted, state="killed")
    time.sleep(2.5)
    allow(pods=1)
    assert jobs.finish(job)["attempts"] == 1
    assert not space.supports() and space.drivers_ever_created() == 1


def test_a_fixed_name_is_taken_over_only_from_an_ended_pod_of_portfires(jobs, space, user):
    foreign = space.create("Pod", "fixed", spec={"containers": [{"name": "c", "image": "i"}]})
    space.set_status(foreign, phase="Succeeded")
    assert "is not Portfire's" in user.refused("submit", *jobs.shell(conf=FIXED_NAME))
    space.delete(foreign)
    first = jobs.submit(conf=FIXED_NAME)
    before = jobs.until_owned(space.driver(first))
    assert f"the pod fixed of job {first} has not ended" in user.refused(
        "submit", *jobs.shell(conf=FIXED_NAME)
    )
    assert space.supports() == before
    jobs.finish(first)
    jobs.finish(jobs.submit(conf=FIXED_NAME))


def test_a_manifest_given_twice_leaves_the_running_one_alone(jobs, space, user):
    first = user.submit(*jobs.manifest())
    before = jobs.until_owned(space.driver(first))
    assert "app-ui-svc" in [each["metadata"]["name"] for each in before]
    assert f"app-driver of job {first} has not ended" in user.refused("submit", *jobs.manifest())
    assert space.supports() == before


def test_a_support_left_by_an_earlier_run_is_replaced_and_a_strangers_is_not(jobs, space, relay, user):
    space.create("Service", "app-ui-svc", spec={"ports": [{"port": 80}]})
    assert "Service app-ui-svc already exists, and is not Portfire's" in user.refused(
        "submit", *jobs.manifest()
    )
    space.kubectl("delete", "service", "app-ui-svc")
    relay.trap("DELETE .*/app-ui-svc", 403)
    jobs.finish(user.submit(*jobs.manifest()))
    assert kinds(space.supports()) == ["Service"]
    jobs.until_owned(space.driver(user.submit(*jobs.manifest())))


def test_a_spark_config_map_is_read_at_launch(jobs, space, user):
    assert "has no ConfigMap team" in user.refused("submit", *jobs.manifest(sparkConfigMap="team"))
    space.create(
        "ConfigMap", "team", data={"spark-defaults.conf": "spark.sql.x 7", "log4j2.properties": "a=b"}
    )
    space.driver(user.submit(*jobs.manifest(sparkConfigMap="team")))
    (data,) = [each["data"] for each in space.get("configmaps") if "spark.properties" in each["data"]]
    assert "spark.sql.x=7" in data["spark.properties"] and data["log4j2.properties"] == "a=b"


def test_kill_waits_until_the_driver_has_stopped(jobs, space, user):
    job = jobs.submit()
    space.bind(pod := space.driver())
    space.start(pod)
    user.until(job, state="running")
    user.run("kill", "--no-wait", job)
    eventually(lambda: space.driver()["metadata"].get("deletionTimestamp"))
    assert user.json("status", job)["state"] == "running" and space.supports()
    space.end(pod)
    assert user.until(job, state="killed") and not space.supports()


def test_a_pod_deleted_by_force_is_never_run_again(jobs, space, user):
    job = jobs.submit("true", "--retries=2")
    space.bind(pod := space.driver())
    space.start(pod)
    space.delete(pod, force=True)
    status = user.until(job, state="failed")
    assert status["attempts"] == 1 and "outcome unknown" in status["reason"]


def test_a_pod_that_its_node_turns_away_is_replaced_unasked(jobs, space, user):
    job = jobs.submit(conf=FIXED_NAME)
    first = space.driver()
    space.set_status(first, phase="Failed", reason="OutOfcpu", message="Pod was rejected: no room")
    eventually(lambda: space.driver()["metadata"]["uid"] != first["metadata"]["uid"])
    assert [each["outcome"] for each in jobs.finish(job)["history"]] == ["infrastructure", "succeeded"]


def test_a_claim_that_goes_with_a_replaced_pod_is_made_anew(jobs, space):
    conf = FIXED_NAME | volume("data", "scratch")
    first = jobs.submit(conf=conf)
    jobs.until_owned(space.driver())
    jobs.finish(first)
    second = jobs.submit(conf=conf)
    jobs.saying(second, "waiting for the earlier PersistentVolumeClaim scratch")
    assert not space.get("pods")
    # What the controllers would do, now that its owner has gone.
    space.kubectl("patch", "pvc", "scratch", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    space.kubectl("delete", "pvc", "scratch", "--wait=false")
    assert "PersistentVolumeClaim" in kinds(jobs.until_owned(space.driver(second)))
