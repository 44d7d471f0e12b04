import pytest

from tests.kube.space import Space
from tests.kubernetes.jobs import Jobs


@pytest.fixture
def jobs(relay, space, user):
    """A user whose way to an API server with no nodes leads through `relay`."""
    yield Jobs(user, space, relay.url)
    relay.disarm()
    # With no kubelet, a pod that has a node would never finish being deleted.
    space.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")


@pytest.fixture
def real(node_cluster, user):
    """A user whose pods run."""
    space = Space(node_cluster)
    space.create("ServiceAccount", "spark")
    space.kubectl(
        "create", "rolebinding", "spark", "--clusterrole=edit", f"--serviceaccount={space.name}:spark"
    )
    return Jobs(user.on(node_cluster), space, node_cluster.server)
