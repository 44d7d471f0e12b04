"""Plays the kubelet for every driver in a namespace, far faster than kubectl could."""

import http.client
import json
import ssl
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from tests.kube.space import DRIVER, now


class Api:
    """One connection to a cluster on loopback, for one thread."""

    def __init__(self, space):
        tls = ssl.create_default_context(cafile=space.cluster.ca_file)
        self._connection = http.client.HTTPSConnection(urlsplit(space.cluster.server).netloc, context=tls)
        self._token = space.cluster.token
        self.pods = f"/api/v1/namespaces/{space.name}/pods"
        self.applications = f"/apis/sparkoperator.k8s.io/v1beta2/namespaces/{space.name}/sparkapplications"

    def call(self, method, path, body=None, allowed=()):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        self._connection.request(method, path, body and json.dumps(body), headers)
        reply = self._connection.getresponse()
        content = json.load(reply)
        assert reply.status < 300 or reply.status in allowed, content
        return content

    def statuses(self):
        listed = self.call("GET", self.applications)["items"]
        return {app["metadata"]["name"]: app.get("status", {}) for app in listed}

    def states(self):
        return {name: s.get("applicationState", {}).get("state") for name, s in self.statuses().items()}

    def close(self):
        self._connection.close()


class Kubelet:
    """Starts each driver, and soon ends it with `exit_code(pod's name, how many of that name have run)`."""

    def __init__(self, space, exit_code=lambda name, runs: 0):
        self.runs = Counter()
        self._api = Api(space)
        self._exit_code = exit_code
        self._stopped = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self):
        self._working = self._thread.submit(self._work)
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.shutdown()
        self._api.close()
        self._working.result()

    def _work(self):
        live = "labelSelector=spark-role=driver&fieldSelector=status.phase!=Succeeded,status.phase!=Failed"
        while not self._stopped.wait(0.2):
            for pod in self._api.call("GET", f"{self._api.pods}?{live}")["items"]:
                self._advance(pod["metadata"], pod["status"]["phase"])

    def _advance(self, meta, phase):
        name = meta["name"]
        if phase == "Pending":
            self.runs[name] += 1
            phase, state = "Running", {"running": {"startedAt": now()}}
        else:
            code = self._exit_code(name, self.runs[name])
            phase = "Failed" if code else "Succeeded"
            state = {"terminated": {"exitCode": code, "startedAt": now(), "finishedAt": now()}}
        container = {"name": DRIVER, "image": "i", "imageID": "", "ready": False, "restartCount": 0}
        status = {"phase": phase, "containerStatuses": [container | {"state": state}]}
        self._api.call("PATCH", f"{self._api.pods}/{name}/status", {"status": status})
