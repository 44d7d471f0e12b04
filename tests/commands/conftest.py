import pytest

from tests.local.tools import shell_spark


@pytest.fixture
def user(user, tmp_path):
    """Here jobs are shell scripts, since what is tested is everything but Spark."""
    user.env["SPARK_HOME"] = str(shell_spark(tmp_path / "spark"))
    return user
