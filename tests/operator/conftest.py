import pytest

from tests.operator.operated import Operated


def _operated(cluster, user):
    with Operated(cluster, user.on(cluster)) as operated:
        yield operated


@pytest.fixture
def operated(api_cluster, user):
    """A new namespace on an API server alone, where tests play the kubelet. No operator runs yet."""
    yield from _operated(api_cluster, user)


@pytest.fixture
def operated_for_real(node_cluster, user):
    """The same on a whole cluster."""
    yield from _operated(node_cluster, user)
