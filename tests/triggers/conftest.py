import json

import pytest

from tests.local.tools import shell_spark
from tests.user import eventually

# Records its arguments, and stays for as long as the file `hold` exists.
STEP = """printf '%s\\n' "$*" >>ran; while [ -e hold ]; do sleep 0.02; done"""


class Desk:
    """Someone who deploys the workflow `flow`, whose one step is a shell script that passes for a jar."""

    def __init__(self, user):
        self.user = user
        self.inbox = user.folder / "in"
        self.hold = user.folder / "hold"
        self.inbox.mkdir()

    def write(self, triggers, args=("${fileName}",), step=STEP, file="flow.yaml", **fields):
        self.user.write("step.jar", step)
        steps = {"only": {"jar": "step.jar", "class": "Step", "args": args, **fields}}
        self.user.write(file, json.dumps({"name": "flow", "steps": steps, "triggers": triggers}))

    def deploy(self, trigger, *options, **details):
        self.write({"t": trigger}, **details)
        return self("deploy", "flow.yaml", *options)

    def __call__(self, *args):
        return self.user.run("workflow", *args)

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def drop(self, *names, text="data"):
        for name in names:
            self.user.write(f"in/{name}", text)
            self.user.write(f"in/{name}.done", "")

    def ran(self, count=0):
        """What the runs were given, once there have been that many."""
        record = self.user.folder / "ran"
        record.touch()
        eventually(lambda: len(record.read_text().splitlines()) >= count)
        return record.read_text().splitlines()

    def until(self, **fields):
        """The trigger's status, once it has these values."""

        def reached():
            status = self.json("list")[0]["triggers"][0]
            return all(status[name] == value for name, value in fields.items()) and status

        return eventually(reached)

    def settled(self, count):
        self.ran(count)
        self.until(waiting=0, running=0)
        return self.ran()


@pytest.fixture
def desk(user, tmp_path):
    user.env["SPARK_HOME"] = str(shell_spark(tmp_path / "spark"))
    desk = Desk(user)
    yield desk
    desk.hold.unlink(missing_ok=True)
    user.run("workflow", "remove", "flow", check=False)
