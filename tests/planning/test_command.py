"""`portfire workflow plan`."""

import json

import pytest

from portfire.client.run_file import size_in_bucket
from portfire.errors import InvalidInput
from portfire.spec.installation import Submitter
from tests.builder.test_local_files import s3a
from tests.planning.project import FUNCTIONS

WORKFLOW = """
name: sales
params: {password: null}
scratch: s3a://bucket/scratch
steps:
  parse: {script: a.py, args: ["${file}", "-x${password}", --token, hunter23]}
  read: {function: "f.py:make", after: parse}
  total:
    function: "f.py:login"
    inputs: read
    target: prod
    resources: [{upTo: 1k, executors: 1}, {executors: 8}]
    conf: {spark.hadoop.fs.s3a.secret.key: hunter22}
  load: {script: a.py, forEach: [1, 2, 3, 4, 5, 6, 7], after: total}
"""

DRAWN = """\
sales: 10 steps in 3 Spark applications

Group 1 on local
  parse   script
    read  function <- parse (saved for total)

Group 2 on prod, after 1: executors 8
  cut: total runs on prod, and read on local
  total  function <- read

Group 3 on local, after 2
  cut: load[1] waits for total, which runs in another job, and parse does not
  load[7 items]  script   <- total
"""


def test_a_plan_is_drawn_with_no_server_no_cluster_and_no_secret(user):
    user.write("a.py", "")
    user.write("f.py", FUNCTIONS + "def login(spark, frame, password): ...")
    user.write("in.csv", "x" * 1001)
    user.write("flow.yaml", WORKFLOW)
    user.write("settings.yaml", "targets: {prod: {kind: kubernetes, image: 'spark:4.0.0'}}")
    command = ("workflow", "plan", "flow.yaml", "--config=settings.yaml", "-p", "password=hunter22")
    assert user.run(*command, "--file", "in.csv").stdout == DRAWN

    done = user.run(*command, "--json", "--no-fuse", "--driver-memory", "2g")
    groups = json.loads(done.stdout)["groups"]
    assert [len(group["steps"]) for group in groups] == [1] * 10
    assert groups[2]["size"] == {"spark.executor.instances": "1", "spark.driver.memory": "2g"}
    assert "hunter2" not in done.stdout and "the plan for an empty file" in done.stderr
    assert not (user.home / "server.pid").exists()

    assert "--file 'gone.csv' does not exist" in user.refused(*command, "--file", "gone.csv")
    assert "has no `=`" in user.refused(*command, "-p", "day")


def test_the_size_of_a_file_in_a_bucket_is_looked_up_with_the_workflows_keys(project, s3):
    s3.create_bucket(Bucket="sized")
    s3.put_object(Bucket="sized", Key="in/a b.csv", Body=b"12345")
    blueprint, by = project.read("steps: {a: {script: a.py}}", options=s3a(s3)), Submitter(project.folder, {})
    assert size_in_bucket("s3a://sized/in/a b.csv", blueprint, by) == 5
    with pytest.raises(InvalidInput, match="which does not exist"):
        size_in_bucket("s3a://sized/gone.csv", blueprint, by)
