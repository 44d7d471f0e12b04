"""What an API server holds of a submission, in a form in which two submissions can be compared."""

import json
import re
import ssl
import urllib.request

import javaproperties
import yaml

COLLECTIONS = {
    "Pod": "api/v1/namespaces/{}/pods",
    "Service": "api/v1/namespaces/{}/services",
    "ConfigMap": "api/v1/namespaces/{}/configmaps",
    "Secret": "api/v1/namespaces/{}/secrets",
    "PersistentVolumeClaim": "api/v1/namespaces/{}/persistentvolumeclaims",
    "NetworkPolicy": "apis/networking.k8s.io/v1/namespaces/{}/networkpolicies",
}
GENERATED = {
    r"spark-[0-9a-f]{32}": "APP-ID",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "UUID",
    r"(?<=-)[0-9a-f]{16}(?=-)": "UNIQUE",
    r'(?<="spark.app.submitTime": ")\d{13}': "TIME",
}


def call(cluster, path, body=None):
    request = urllib.request.Request(
        f"{cluster.server}/{path}",
        data=body and json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {cluster.token}", "Content-Type": "application/json"},
    )
    context = ssl.create_default_context(cafile=cluster.ca_file)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    with opener.open(request) as response:
        return json.load(response)


def stored(cluster, namespace):
    return [
        item | {"kind": kind}
        for kind, path in COLLECTIONS.items()
        for item in call(cluster, path.format(namespace))["items"]
    ]


def comparable(objects, namespace):
    """The objects by kind and name, less what is drawn at random or set by the API server."""
    text = json.dumps([_plain(each) for each in objects]).replace(namespace, "NAMESPACE")
    for pattern, name in GENERATED.items():
        text = re.sub(pattern, name, text)
    return {f"{each['kind']} {each['metadata']['name']}": each for each in json.loads(text)}


def _plain(item):
    item.pop("status", None)
    metadata = item["metadata"]
    item["metadata"] = {key: metadata.get(key, {}) for key in ("name", "namespace", "labels", "annotations")}
    data = item.get("data", {})
    for key, parse in (("spark.properties", javaproperties.loads), ("podspec-configmap-key", yaml.safe_load)):
        if key in data:
            data[key] = parse(data[key])
    if item["kind"] == "Pod":
        _order(item["spec"])
    return item


def _order(pod):
    """Sorts what Spark takes from a hash table, lists from a folder or shuffles."""
    pod["volumes"].sort(key=lambda volume: volume["name"])
    for volume in pod["volumes"]:
        if volume["name"] == "hadoop-properties":
            volume["configMap"].get("items", []).sort(key=lambda item: item["key"])
    driver = pod["containers"][-1]
    for variable in driver["env"]:
        if variable["name"] == "SPARK_LOCAL_DIRS":
            variable["value"] = sorted(variable["value"].split(","))
    for mount in driver["volumeMounts"]:
        mount["name"] = re.sub(r"(?<=^spark-local-dir-)\d+", "N", mount["name"])
    driver["volumeMounts"].sort(key=lambda mount: mount["mountPath"])
    names = [variable["name"] for variable in driver["env"]]
    own = slice(names.index("SPARK_APPLICATION_ID") + 1, names.index("SPARK_DRIVER_BIND_ADDRESS"))
    driver["env"][own] = sorted(driver["env"][own], key=lambda variable: variable["name"])
