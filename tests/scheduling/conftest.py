import pytest

from tests.scheduling.world import World


@pytest.fixture
def world():
    return World()
