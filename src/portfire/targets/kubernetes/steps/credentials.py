"""The driver's credentials for Kubernetes and Kerberos, and the Secrets that the job names."""

from posixpath import basename

from portfire.spec.conf import K8S, Conf
from portfire.spec.files import path_of, scheme
from portfire.spec.job import Json, Role
from portfire.spec.templates import append
from portfire.targets.kubernetes import keys
from portfire.targets.kubernetes.steps.draft import Draft

_CREDENTIALS_FOLDER = "/mnt/secrets/spark-kubernetes-credentials"
_KEYTAB_FOLDER = "/mnt/secrets/kerberos-keytab"
_TOKEN_FOLDER = "/mnt/secrets/hadoop-credentials"


def driver_kubernetes_credentials(draft: Draft) -> None:
    conf = draft.conf
    given = {
        (setting, item): draft.attached(f"{keys.DRIVER_AUTH}.{setting}")
        for setting, item in keys.CREDENTIAL_FILES.items()
        if f"{keys.DRIVER_AUTH}.{setting}" in conf
    }
    if token := conf.text(f"{keys.DRIVER_AUTH}.oauthToken"):
        given["oauthTokenFile", "oauth-token"] = token.encode()
    for key in draft.properties:
        if key.endswith("oauthToken"):
            draft.properties[key] = "<present_but_redacted>"
    if given:
        name = f"{draft.names.prefix}-kubernetes-credentials"
        draft.secret(name, {item: content for (_, item), content in given.items()})
        draft.mount("kubernetes-credentials", {"secret": {"secretName": name}}, _CREDENTIALS_FOLDER)
        for setting, item in given:
            draft.properties.setdefault(
                f"{keys.DRIVER_AUTH}.mounted.{setting}", f"{_CREDENTIALS_FOLDER}/{item}"
            )
    elif account := conf.text(keys.SERVICE_ACCOUNT):
        draft.pod_spec |= {"serviceAccount": account, "serviceAccountName": account}


def mount_secrets(draft: Draft) -> None:
    for name, path in draft.conf.under(f"{K8S}.driver.secrets").items():
        draft.mount(f"{name}-volume", {"secret": {"secretName": name}}, path)


def env_secrets(draft: Draft) -> None:
    append(draft.container, "env", *secret_variables(draft.conf, "driver"))


def secret_variables(conf: Conf, role: Role) -> list[Json]:
    variables = []
    for variable, reference in conf.under(f"{K8S}.{role}.secretKeyRef").items():
        name, _, key = reference.partition(":")
        if not name or not key or ":" in key:
            raise conf.invalid(f"{K8S}.{role}.secretKeyRef.{variable}", "must have the form SECRET:KEY")
        variables.append({"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}})
    return variables


def kerberos_conf_driver(draft: Draft) -> None:
    conf = draft.conf
    _krb5(draft)
    if (keytab := conf.text(keys.KEYTAB)) and scheme(keytab) != "local":
        name, file = f"{draft.names.prefix}-kerberos-keytab", basename(path_of(keytab))
        draft.secret(name, {file: draft.attached(keys.KEYTAB)})
        draft.mount("kerberos-keytab", {"secret": {"secretName": name}}, _KEYTAB_FOLDER)
        draft.properties[keys.KEYTAB] = f"{_KEYTAB_FOLDER}/{file}"
    elif tokens := conf.text(keys.TOKEN_SECRET):
        draft.mount("hadoop-secret", {"secret": {"secretName": tokens}}, _TOKEN_FOLDER)
        draft.env({"HADOOP_TOKEN_FILE_LOCATION": f"{_TOKEN_FOLDER}/{conf.text(keys.TOKEN_ITEM)}"})


def _krb5(draft: Draft) -> None:
    source: Json
    if name := draft.conf.text(keys.KRB5_CONFIG_MAP):
        source = {"name": name}
    elif keys.KRB5_FILE in draft.conf:
        name = f"{draft.names.prefix}-krb5-file"
        draft.config_map(name, {"krb5.conf": draft.attached(keys.KRB5_FILE).decode(errors="replace")})
        source = {"name": name, "items": [{"key": "krb5.conf", "path": "krb5.conf"}]}
    else:
        return
    draft.mount("krb5-file", {"configMap": source}, "/etc/krb5.conf", subPath="krb5.conf")
