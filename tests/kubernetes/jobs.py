"""Jobs for the tests to submit, and ways to wait for them."""

import json

from tests.kube.space import DRIVER
from tests.testbed.images import SPARK_IMAGE
from tests.user import eventually

K8S = "spark.kubernetes"
QUICK_JVM = "-XX:TieredStopAtLevel=1"


class Jobs:
    def __init__(self, user, space, server):
        self.user = user
        self.space = space
        self.server = server

    def options(self, conf=None):
        conf = {
            f"{K8S}.namespace": self.space.name,
            f"{K8S}.container.image": SPARK_IMAGE,
            f"{K8S}.authenticate.driver.serviceAccountName": "spark",
            f"{K8S}.driver.request.cores": "200m",
            f"{K8S}.executor.request.cores": "200m",
            "spark.driver.memory": "512m",
            "spark.executor.memory": "512m",
            # These jobs are over before the optimising compiler would pay for itself.
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.ui.enabled": "false",
            **(conf or {}),
        }
        master = [f"--master=k8s://{self.server}"] if self.server else []
        return [*master, "--deploy-mode=cluster", *(f"--conf={key}={value}" for key, value in conf.items())]

    def shell(self, script="true", *options, conf=None, pod=None):
        """The arguments for a driver that is a shell script, which starts far sooner than Spark."""
        driver = {"name": DRIVER, "command": ["sh", "-c", script]}
        spec = {**(pod or {}), "containers": [driver, *(pod or {}).get("containers", [])]}
        template = self.user.write("pod.json", json.dumps({"apiVersion": "v1", "kind": "Pod", "spec": spec}))
        conf = {f"{K8S}.driver.podTemplateFile": template, **(conf or {})}
        return [*self.options(conf), *options, "local:///unused.py"]

    def submit(self, *args, **options):
        return self.user.submit(*self.shell(*args, **options))

    def manifest(self, name="app", **fields):
        role = {"coreRequest": "200m", "memory": "512m"}
        spec = {
            "type": "Python",
            "sparkVersion": "4.3.0",
            "image": SPARK_IMAGE,
            "mainApplicationFile": "local:///unused.py",
            "sparkConf": {f"spark.{role}.extraJavaOptions": QUICK_JVM for role in ("driver", "executor")},
            "driver": role | {"serviceAccount": "spark"},
            "executor": role | {"instances": 1},
            **fields,
        }
        application = {
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "metadata": {"name": name, "namespace": self.space.name},
            "spec": spec,
        }
        master = [f"--master=k8s://{self.server}"] if self.server else []
        return [*master, "-f", self.user.write(f"{name}.yaml", json.dumps(application))]

    def saying(self, job_id, words):
        """The job's status, once its reason has these words."""

        def reached():
            job = self.user.json("status", job_id)
            assert words in job["reason"] or job["state"] in ("queued", "starting", "running"), job
            return words in job["reason"] and job

        return eventually(reached)

    def log(self, job_id):
        return self.user.run("logs", job_id).stdout

    def finish(self, job_id):
        """Plays the kubelet, so that the job succeeds."""
        self.space.end(self.space.driver(job_id))
        return self.user.until(job_id, state="succeeded")

    def until_owned(self, pod):
        """Waits until the pod owns all the supports there are, and returns them."""
        meta = pod["metadata"]
        owner = {
            "apiVersion": "v1",
            "kind": "Pod",
            "name": meta["name"],
            "uid": meta["uid"],
            "controller": True,
        }

        def owned():
            supports = self.space.supports()
            return all(each["metadata"].get("ownerReferences") == [owner] for each in supports) and supports

        return eventually(owned)
