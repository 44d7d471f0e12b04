"""Whose credentials a job runs under, from the command to the API server."""

import json
import shlex
import time

import pytest

from tests.kube.space import kubeconfig
from tests.kubernetes.jobs import K8S

pytestmark = pytest.mark.cluster

# What docs/kubernetes.md says that a submitter needs.
RULES = [
    {
        "apiGroups": [""],
        "resources": ["pods"],
        "verbs": ["create", "get", "list", "watch", "delete", "deletecollection"],
    },
    {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
    {
        "apiGroups": ["", "networking.k8s.io"],
        "resources": ["configmaps", "secrets", "services", "networkpolicies"],
        "verbs": ["create", "get", "patch", "delete"],
    },
]


@pytest.fixture
def sign_in(api_cluster, jobs, user):
    jobs.server = api_cluster.server

    def write(credentials, **changes):
        config = kubeconfig(api_cluster.server, credentials, certificate_authority=str(api_cluster.ca_file))
        user.env["KUBECONFIG"] = str(user.write("kubeconfig", json.dumps(config | changes)))
        return config

    return write


def test_the_documented_rights_suffice_and_events_are_not_among_them(sign_in, jobs, space, user):
    sign_in({"token": space.account("least", RULES)})
    job = jobs.submit()
    space.bind(pod := space.driver())
    jobs.until_owned(pod)
    time.sleep(2.5)  # long enough to be taken for stuck
    assert user.json("status", job)["reason"] == "starting on the node nowhere"
    jobs.finish(job)
    assert not space.supports()


def test_a_missing_right_is_named(sign_in, jobs, space, user):
    sign_in({"token": space.account("less", RULES[1:])})
    assert 'cannot list resource "pods"' in user.refused("submit", *jobs.shell())
    assert not space.supports()


def test_a_plugins_tokens_expire_under_a_running_job(sign_in, jobs, space, user):
    """The plugin needs the caller's folder and variables, and the server was started with neither."""
    user.run("jobs", cwd="/")
    script = """
        test -s "$TOKEN_FILE" || { echo please sign in >&2; exit 1; }
        printf '{"status": {"token": "%s", "expirationTimestamp": "%s"}}' \
            "$(cat "$TOKEN_FILE")" "$(date -u -d '+2 seconds' +%FT%TZ)"
    """
    sign_in(
        {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}}
    )
    user.env["TOKEN_FILE"] = "token"
    assert "please sign in" in user.refused("submit", *jobs.shell())
    user.write("token", space.account("first", RULES))
    job = jobs.submit()
    jobs.until_owned(space.driver())
    user.write("token", space.account("second", RULES))
    space.kubectl("delete", "rolebinding", "first")
    time.sleep(2)
    user.run("kill", job)
    assert user.until(job, state="killed") and not space.get("pods") and not space.supports()
    assert (user.folder / "token").read_text() not in user.run("status", "--json", job).stdout


def test_a_job_stays_in_the_context_it_was_submitted_to(api_cluster, sign_in, jobs, space, relay, user):
    first = sign_in({"token": api_cluster.token})
    jobs.server = None
    job = user.submit(*jobs.manifest())
    pod = space.driver()
    other = kubeconfig(relay.url, name="other")
    both = {key: first[key] + other[key] for key in ("clusters", "users", "contexts")}
    sign_in({}, **both, **{"current-context": "other"})
    user.crash_server()
    space.end(pod, code=1)
    assert user.until(job, state="failed")["place"]["context"] == "test"
    user.run("retry", job)
    user.until(job, attempts=2, reason="waiting to be scheduled")
    jobs.finish(job)
    assert not relay.requests


def test_a_configured_target(api_cluster, sign_in, jobs, space, user):
    sign_in({"token": api_cluster.token}, **{"current-context": ""})
    del user.env["KUBECONFIG"]
    target = {
        "kind": "kubernetes",
        "kubeconfig": "kubeconfig",
        "context": "test",
        "namespace": space.name,
        "image": "i",
    }
    user.env["PORTFIRE_CONFIG"] = str(user.write("portfire.yaml", json.dumps({"targets": {"prod": target}})))
    jobs.finish(user.submit("--target=prod", "local:///a.py"))


def test_sparks_own_settings_need_no_kubeconfig(api_cluster, jobs):
    jobs.server = api_cluster.server
    own = f"{K8S}.authenticate.submission"
    jobs.finish(
        jobs.submit(conf={f"{own}.oauthToken": api_cluster.token, f"{own}.caCertFile": api_cluster.ca_file})
    )


def test_inside_a_pod_its_service_account_is_used(api_cluster, jobs, space, user):
    files = {
        "token": space.account("inside", RULES),
        "ca.crt": api_cluster.ca_file.read_text(),
        "namespace": space.name,
    }
    for name, text in files.items():
        user.write(f"run/secrets/kubernetes.io/serviceaccount/{name}", text)
    # Only these commands, and the server that they start, see the folder in that place.
    mount = f'mount --bind {shlex.quote(str(user.folder / "run"))} /var/run && exec "$@"'
    user.prefix = ["unshare", "--mount", "--propagation=private", "sh", "-c", mount, "sh"]
    user.env |= {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": api_cluster.server.rpartition(":")[2],
    }
    jobs.server = None
    status = jobs.finish(user.submit(*jobs.manifest()))
    assert status["place"] == {"server": api_cluster.server, "credentials": "the pod's service account"}
