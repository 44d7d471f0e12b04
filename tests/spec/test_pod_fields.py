import json
from importlib.resources import files

import pytest

from tests.pod_fields import pod_fields


@pytest.mark.cluster
def test_the_known_fields_are_the_api_servers(api_cluster):
    openapi = json.loads(api_cluster.kubectl("get", "--raw", "/openapi/v3/api/v1").stdout)
    assert json.loads(files("portfire.spec").joinpath("pod_fields.json").read_text()) == pod_fields(openapi)
