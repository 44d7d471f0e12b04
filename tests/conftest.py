import os
import signal

import pytest
from hypothesis import settings

from tests.kube.relay import Relay
from tests.kube.space import Space
from tests.kubernetes.jobs import Jobs
from tests.testbed import Cluster
from tests.user import User

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background commands with SIGINT ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def user(tmp_path):
    """Someone with an empty folder and no server yet."""
    with User(tmp_path) as someone:
        yield someone


def _cluster(level, tmp_path_factory):
    # Sockets live in this folder, so its path must be short.
    with Cluster(tmp_path_factory.mktemp(level)).running(level) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def api_cluster(tmp_path_factory):
    """An API server alone: pods are accepted and never run."""
    yield from _cluster("api", tmp_path_factory)


@pytest.fixture(scope="session")
def node_cluster(tmp_path_factory):
    """A whole cluster, which commands reach only behind its `prefix`."""
    yield from _cluster("node", tmp_path_factory)


@pytest.fixture(scope="module")
def s3():
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield boto3.client(
        "s3",
        endpoint_url="http://{}:{}".format(*server.get_host_and_port()),
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy-secret",
    )
    server.stop()


@pytest.fixture
def real(node_cluster, user):
    """A user whose pods run."""
    space = Space(node_cluster)
    space.create("ServiceAccount", "spark")
    space.kubectl(
        "create", "rolebinding", "spark", "--clusterrole=edit", f"--serviceaccount={space.name}:spark"
    )
    return Jobs(user.on(node_cluster), space, node_cluster.server)


@pytest.fixture
def space(api_cluster):
    return Space(api_cluster)


@pytest.fixture
def relay(api_cluster):
    with Relay(api_cluster) as relay:
        yield relay


@pytest.fixture(autouse=True, scope="session")
def _no_outside_world():
    for name in list(os.environ):
        if name.startswith(("PORTFIRE_", "KUBE", "AWS_", "HADOOP_", "SPARK_", "PYSPARK_")):
            del os.environ[name]
    os.environ.update(KUBECONFIG=os.devnull, SPARK_LOCAL_IP="127.0.0.1", AWS_EC2_METADATA_DISABLED="true")
