"""Drivers that are small scripts, in real containers on a real node."""

import json
import random
import time

import pytest

from tests.kubernetes.jobs import K8S
from tests.testbed.images import SPARK_IMAGE
from tests.user import eventually

pytestmark = pytest.mark.cluster

DEADLINE = "spark.portfire.startTimeout"
POLITE = "trap 'echo goodbye; exit 0' TERM; echo hello; sleep 600 & wait"


def running(real, script=POLITE, *options, **more):
    job = real.submit(script, *options, **more)
    eventually(lambda: "hello" in real.log(job))
    return job


def test_output_and_exit_code_are_the_drivers_and_the_log_outlives_the_pod(real, user):
    # containerd drops what it has yet to read when a container exits, hence the pause after the flood.
    script = r"echo one; seq 20000; printf '%040000d\n' 7; sleep 2; printf 'no line feed'; exit 7"
    expected = "".join(f"{line}\n" for line in ["one", *range(1, 20001), f"{7:040000}"]) + "no line feed"
    done = user.run("submit", *real.shell(script), check=False)
    assert (done.returncode, done.stdout) == (7, expected)
    (job,) = user.json("jobs")
    assert not real.space.supports()
    real.space.kubectl("delete", "pod", job["details"]["pod"])
    assert real.log(job["id"]) == expected


def test_a_log_has_each_line_once_through_fetches_streams_and_crashes(real, user):
    script = "echo hello; for i in $(seq 400); do echo out $i; echo err $i >&2; sleep 0.02; done"
    job = running(real, script)
    for _ in range(2):
        with user.start("logs", "-f", job) as follower:
            follower.stdout.readline()
            time.sleep(0.7)
            follower.kill()
        user.crash_server()
        assert "out 1\n" in real.log(job)
    assert user.json("status", job)["state"] == "running"
    user.until(job, state="succeeded")
    assert real.log(job) == real.space.kubectl("logs", real.space.driver()["metadata"]["name"])


def test_kill_keeps_the_last_words(real, user):
    job = running(real)
    user.run("kill", job)
    assert user.json("status", job)["state"] == "killed"
    assert user.run("logs", job).stdout == "hello\ngoodbye\n" and not user.run("logs", job).stderr
    eventually(lambda: not real.space.get("pods") and not real.space.supports())


def test_timeout(real, user):
    done = user.run("submit", *real.shell(POLITE, "--timeout=2s"), check=False)
    assert done.returncode != 0 and "timed out after" in done.stderr
    assert done.stdout == "hello\ngoodbye\n"


def test_retries_run_one_after_another_under_a_fixed_name(real, user):
    conf = {"spark.portfire.retryInterval": "1s", f"{K8S}.driver.pod.name": "fixed"}
    done = user.run(
        "submit", *real.shell("echo $SPARK_APPLICATION_ID; exit 4", "--retries=1", conf=conf), check=False
    )
    assert done.returncode == 4 and len(set(done.stdout.split())) == 2
    assert real.space.drivers_ever_created() == 2


@pytest.mark.parametrize("blow", ["deleted", "evicted"])
def test_a_driver_taken_away_mid_run_fails_though_it_exits_with_0(real, user, blow):
    job = real.submit(POLITE)
    user.until(job, state="running")
    name = real.space.driver()["metadata"]["name"]
    if blow == "deleted":
        real.space.kubectl("delete", "pod", name)
    else:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{real.space.name}/pods/{name}/eviction"
        real.space.kubectl("create", "--raw", path, "-f-", input=json.dumps(eviction))
    assert f"was {blow}" in user.until(job, state="failed")["reason"]
    assert user.run("wait", job, check=False).returncode != 0
    assert real.log(job) == "hello\ngoodbye\n"


def test_a_driver_deleted_while_there_is_no_server(real, user):
    job = running(real)
    user.crash_server()
    real.space.kubectl("delete", "pod", real.space.driver()["metadata"]["name"])
    assert "was deleted" in user.until(job, state="failed")["reason"]
    log = user.run("logs", job)
    assert log.stdout == "hello\n" and "may not be whole" in log.stderr


def test_a_sidecar_does_not_keep_a_job_alive(real, user):
    sidecar = {"name": "sidecar", "image": SPARK_IMAGE, "command": ["sh", "-c", POLITE]}
    assert user.run("submit", *real.shell("echo done", pod={"containers": [sidecar]})).stdout == "done\n"
    eventually(lambda: not real.space.get("pods"))


def test_a_failed_init_container_is_named_and_its_log_kept(real, user):
    init = {"name": "fetch", "image": SPARK_IMAGE, "command": ["sh", "-c", "echo no data; exit 2"]}
    done = user.run("submit", *real.shell(pod={"initContainers": [init]}), check=False)
    assert "the init container fetch exited with code 2" in done.stderr and done.stdout == "no data\n"


def test_a_job_that_cannot_start_says_why_and_fails_at_its_deadline_unless_it_lacks_only_room(real, user):
    faults = {
        # Nothing listens there, in the node's own network.
        "localhost/absent:1 cannot be pulled": {f"{K8S}.container.image": "localhost/absent:1"},
        'secret "in-env" not found': {f"{K8S}.driver.secretKeyRef.A": "in-env:key"},
        'secret "mounted" not found': {f"{K8S}.driver.secrets.mounted": "/secret"},
        "didn't match Pod's node affinity/selector": {f"{K8S}.node.selector.disk": "none"},
    }
    too_big = real.submit(conf={f"{K8S}.driver.request.cores": "5000", DEADLINE: "3s"})
    ids = {words: real.submit(conf=conf | {DEADLINE: "10s"}) for words, conf in faults.items()}
    for words, job in ids.items():
        assert real.saying(job, words)["state"] == "starting"
    for words, job in ids.items():
        reason = user.until(job, state="failed")["reason"]
        assert "did not start within" in reason and words in reason
    assert real.saying(too_big, "Insufficient cpu")["state"] == "starting"
    user.run("kill", too_big)
    eventually(lambda: not real.space.get("pods") and not real.space.supports())


def test_a_job_starts_when_the_secret_that_it_lacked_appears(real, user):
    job = real.submit("cat /secret/key", conf={f"{K8S}.driver.secrets.late": "/secret"})
    real.saying(job, "FailedMount")
    real.space.create("Secret", "late", stringData={"key": "value"})
    user.until(job, state="succeeded")
    assert real.log(job) == "value"


@pytest.mark.slow
def test_a_stream_carries_on_through_a_restart_of_the_api_server(real, user):
    script = "for i in $(seq 200); do echo $i; sleep 0.1; done"
    with user.start("submit", *real.shell(script)) as waiting:
        first = waiting.stdout.readline()
        real.space.cluster.restart_api_server(pause=2)
        assert (first + waiting.stdout.read()).split() == [str(n) for n in range(1, 201)]
    assert waiting.returncode == 0


@pytest.mark.slow
def test_a_silence_that_outlasts_watches_and_log_streams_is_no_trouble(real, user):
    done = user.run("submit", *real.shell("echo before; sleep 75; echo after"))
    assert done.stdout == "before\nafter\n" and "out of touch" not in done.stderr


@pytest.mark.slow
def test_servers_that_die_at_random_lose_and_double_nothing(real, user):
    chance, ids = random.Random(0), []
    for number in range(30):
        ids.append(real.submit(f"echo start {number}; sleep 1; echo end"))
        time.sleep(chance.choice([0, 0.01, 0.03, 0.5]))
        user.crash_server()
    for number, job in enumerate(ids):
        assert user.until(job, state="succeeded")["attempts"] == 1
        assert real.log(job) == f"start {number}\nend\n"
    assert real.space.drivers_ever_created() == len(ids) and not real.space.supports()
