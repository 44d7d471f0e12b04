"""One operator process, seen through its probes."""

import json
import re
import urllib.error
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.kube.space import kubeconfig
from tests.user import eventually


class Replica:
    def __init__(self, operated, *options, home=None, relay=None, env=None):
        """With a `home`, it is another replica than the user's own. With a `relay`, it goes through that."""
        env = dict(env or {})
        if home:
            env["PORTFIRE_HOME"] = str(operated.user.folder / home)
        if relay:
            config = json.dumps(kubeconfig(relay.url, namespace=operated.name))
            env["KUBECONFIG"] = str(operated.user.write("relayed.json", config))
        self.env = env
        skipped = len(operated.log.read_text()) if operated.log.exists() else 0
        self.process = operated.operate("--listen=127.0.0.1:0", *options, env=env)
        self._url = eventually(lambda: re.search(r"are on (\S+)\n", operated.log.read_text()[skipped:]))[1]

    def get(self, path):
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self._url + path)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return next((sample.value for sample in samples if sample.labels == labels), None)

    @property
    def leads(self):
        return self.metric("portfire_operator_leader") == 1

    def ready(self):
        eventually(lambda: self.get("/readyz") == (200, "ok\n"), 30)
        return self

    def unready(self, cause):
        eventually(lambda: (reply := self.get("/readyz"))[0] == 503 and cause in reply[1], 30)
        assert self.get("/healthz")[0] == 200
        return self
