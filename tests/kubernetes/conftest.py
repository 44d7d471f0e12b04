import pytest

from tests.kubernetes.jobs import Jobs


@pytest.fixture
def jobs(relay, space, user):
    """A user whose way to an API server with no nodes leads through `relay`."""
    yield Jobs(user, space, relay.url)
    relay.disarm()
    # With no kubelet, a pod that has a node would never finish being deleted.
    space.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")
