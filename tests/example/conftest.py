import pytest

from tests.example.figures import assert_right
from tests.example.ingestion import generate, install, outputs, step_by_step
from tests.user import User


@pytest.fixture
def orders(user):
    """The default file, in a copy of the example."""
    return generate(install(user), "data/orders.csv")


@pytest.fixture(scope="session")
def submitted(tmp_path_factory):
    """What spark-submit makes of that file, step by step. This takes minutes."""
    with User(tmp_path_factory.mktemp("submitted")) as user:
        file = generate(install(user), "data/orders.csv")
        step_by_step(user, [file], user.folder / "warehouse")
        place = user.folder / "warehouse" / file.name
        assert_right(place, file, file.with_name("reference"))
        return outputs(user, place)[0]
