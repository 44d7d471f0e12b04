import json
import subprocess
import sys
from base64 import b64encode

import msgspec
import pytest

from portfire.errors import InvalidInput
from portfire.kube import kubeconfig as kubeconfigs
from portfire.kube.access import Access, Identity, proxy_for
from portfire.spec.installation import Submitter
from portfire.spec.job import Extras, JobSpec
from portfire.spec.settings import TargetSettings
from portfire.targets.kubernetes import placement
from tests.kube.space import kubeconfig

SUBMISSION = "spark.kubernetes.authenticate.submission"
CONTEXT = "spark.kubernetes.context"
NAMESPACE = "spark.kubernetes.namespace"
DEV = kubeconfig("https://dev.test", {"token": "dev-token"}, "dev-ns", "dev")
PROD = kubeconfig(
    "https://prod.test:6443/",
    {"token": "prod-token"},
    "prod-ns",
    "prod",
    certificate_authority_data=b64encode(b"prod-ca").decode(),
)


class Desk:
    """A caller with kubeconfig files. Nothing here opens a connection."""

    def __init__(self, folder):
        self.folder = folder
        self.by = Submitter(folder, {"HOME": str(folder)})

    def having(self, *configs):
        (self.folder / "kube").mkdir(exist_ok=True)
        for number, config in enumerate(configs):
            text = config if isinstance(config, str) else json.dumps(config)
            (self.folder / f"kube/{number}").write_text(text)
        self.by.environment["KUBECONFIG"] = ":".join(["absent", *(f"kube/{n}" for n in range(len(configs)))])
        return self

    def pin(self, conf=None, master=None, manifest=False, offline=False, **target):
        spec = JobSpec(application="a.py", extras=Extras("a") if manifest else None)
        spec = spec.overlaid(conf or {}, "spec.sparkConf" if manifest else "--conf")
        if master:
            spec = spec.overlaid({"spark.master": master}, "spec.sparkConf" if manifest else "--master")
        return placement.pin(spec, TargetSettings("kubernetes", **target), self.by, offline)

    def access(self, spec=None, **options):
        return msgspec.json.decode(placement.access(spec or self.pin(**options), self.by), type=Access)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfigs, "SERVICE_ACCOUNT", tmp_path / "account")
    return Desk(tmp_path)


@pytest.mark.parametrize(
    ("options", "context", "namespace"),
    [
        ({"manifest": True}, "dev", "dev-ns"),
        ({"master": "k8s://dev.test:443"}, "dev", "default"),
        ({"master": "k8s://https://PROD.test:6443"}, "prod", "default"),
        ({"context": "prod"}, "prod", "prod-ns"),
        ({"context": "prod", "master": "k8s://prod.test:6443"}, "prod", "prod-ns"),
        ({"context": "prod", "namespace": "etl"}, "prod", "etl"),
        ({"context": "dev", "namespace": "etl", "conf": {CONTEXT: "prod", NAMESPACE: "own"}}, "prod", "own"),
        ({"kubeconfig": "kube/1"}, "prod", "prod-ns"),
    ],
)
def test_the_choice_of_context_and_namespace(desk, options, context, namespace):
    spec = desk.having(DEV, PROD).pin(**options)
    assert (spec.place["context"], spec.conf[NAMESPACE]) == (context, namespace)
    assert context in spec.master.lower() and spec.master.startswith("k8s://")
    assert desk.access(spec).identity == Identity(f"Bearer {context}-token")
    assert "token" not in str(spec.place)


def test_the_first_file_to_define_a_name_wins(desk):
    again = kubeconfig("https://other.test", {"token": "other"}, name="dev")
    assert desk.having(DEV, again).access().server == "https://dev.test:443"


def test_a_retry_keeps_its_context_and_gets_fresh_credentials(desk):
    spec = desk.having(DEV, PROD).pin()
    desk.having(
        kubeconfig("https://dev.test", {"token": "new"}, name="dev") | {"current-context": "prod"}, PROD
    )
    desk.by.environment["KUBECONFIG"] = "kube/1"
    assert desk.access(spec).identity == Identity("Bearer new")
    desk.having(kubeconfig("https://rebuilt.test", {"token": "new"}, name="dev"), PROD)
    with pytest.raises(InvalidInput, match=r"now points at https://rebuilt\.test"):
        desk.access(spec)


def test_paths_are_relative_to_the_file_that_names_them(desk):
    desk.having(
        "current-context: a\n"
        "contexts: [{name: a, context: {cluster: a, user: 007}}, {name: stale, context: {cluster: gone}}]\n"
        "clusters: [{name: a, cluster: {server: a.test, certificate-authority: ca,\n"
        "  insecure-skip-tls-verify: no}}]\n"
        "users: [{name: 007, user: {tokenFile: token}}]\n"
    )
    (desk.folder / "kube/ca").write_text("the ca"), (desk.folder / "kube/token").write_text("t")
    identity = Identity(token_file=str(desk.folder / "kube/token"))
    assert desk.access(master="k8s://a.test") == Access("https://a.test:443", b"the ca", identity=identity)


def test_the_file_in_the_home_folder_is_the_default(desk):
    (desk.folder / ".kube").mkdir()
    (desk.folder / ".kube/config").write_text(json.dumps(PROD))
    assert desk.pin().place["context"] == "prod"


def test_a_plugin_gets_the_callers_surroundings(desk):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": ["eks", 1]}
    desk.having(kubeconfig("https://a.test", {"exec": plugin | {"env": [{"name": "B", "value": "file"}]}}))
    desk.by.environment.update(A="caller", B="caller", OLDPWD="/x")
    plugin = desk.access().identity.plugin
    assert (plugin.command, plugin.folder) == (["aws", "eks", "1"], str(desk.folder))
    assert [plugin.environment.get(name) for name in ("A", "B", "OLDPWD")] == ["caller", "file", None]


@pytest.mark.parametrize(
    ("config", "options", "allowed"),
    [
        (DEV, {}, False),
        (DEV, {"conf": {CONTEXT: "dev"}}, True),
        (DEV, {"conf": {CONTEXT: "dev"}, "manifest": True}, False),
        (PROD, {}, True),  # only its own authority is trusted, so it is the same cluster or none
        (PROD, {"conf": {"spark.kubernetes.trust.certificates": "true"}}, False),
        (PROD, {"conf": {f"{SUBMISSION}.caCertFile": "kube/0"}}, False),
    ],
)
def test_a_contexts_credentials_go_to_another_server_only_when_that_is_safe_or_asked_for(
    desk, config, options, allowed
):
    spec = desk.having(config).pin(master="k8s://other.test", **options)
    if allowed:
        access = desk.access(spec)
        assert access.server == "https://other.test:443" and access.identity.authorization
    else:
        with pytest.raises(InvalidInput, match=r"credentials of the context \w+ are for https://"):
            desk.access(spec)


def test_no_credentials_go_over_http(desk):
    assert desk.having(PROD).access(master="k8s://http://127.0.0.1:8001").identity == Identity()
    with pytest.raises(InvalidInput, match="without TLS"):
        desk.access(master="k8s://http://127.0.0.1:8001", conf={f"{SUBMISSION}.oauthToken": "t"})


def test_sparks_own_settings_replace_the_contexts_credentials(desk):
    for name in ("ca", "crt", "key"):
        (desk.folder / name).write_text(f"the {name}")
    files = {"caCertFile": "ca", "clientCertFile": f"file://{desk.folder}/crt", "clientKeyFile": "key"}
    conf = {f"{SUBMISSION}.{key}": value for key, value in (files | {"oauthToken": "own"}).items()}
    conf["spark.kubernetes.submission.requestTimeout"] = "1500"
    assert desk.having(DEV).access(master="k8s://other.test", conf=conf) == Access(
        "https://other.test:443",
        b"the ca",
        identity=Identity("Bearer own", None, b"the crt", b"the key"),
        request_timeout=1.5,
    )


def test_inside_a_pod_its_service_account_is_used_when_there_is_no_context(desk):
    (desk.folder / "account").mkdir()
    for name, text in {"token": "t", "ca.crt": "the ca", "namespace": "team\n"}.items():
        (desk.folder / "account" / name).write_text(text)
    desk.by.environment.update(KUBERNETES_SERVICE_HOST="fd00::1", KUBERNETES_SERVICE_PORT="443")
    spec = desk.pin(manifest=True)
    assert (spec.master, spec.conf[NAMESPACE]) == ("k8s://https://[fd00::1]:443", "team")
    identity = Identity(token_file=str(desk.folder / "account/token"))
    assert desk.access(master="k8s://kubernetes.default.svc").identity == identity
    assert desk.having(DEV).pin().place["context"] == "dev"


def test_offline_no_cluster_need_be_known(desk):
    spec = desk.pin(offline=True, context="prod")
    assert (spec.master, spec.conf[NAMESPACE]) == ("k8s://https://kubernetes.default.svc:443", "default")
    with pytest.raises(InvalidInput, match="no cluster is chosen: there is no kubeconfig"):
        desk.pin()


def with_user(user):
    return kubeconfig("https://a.test", user)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (PROD, {"context": "prud"}, "kube/0 has no context 'prud'; did you mean prod"),
        (PROD | {"current-context": ""}, {}, "kube/0 has no current-context"),
        (PROD | {"users": []}, {}, "has no user 'prod'"),
        (PROD | {"clusters": "x"}, {}, "kube/0: clusters must be a list"),
        ("[a]", {}, "kube/0: a kubeconfig must be a mapping"),
        ("a: [", {}, "kube/0:2: is not valid YAML"),
        (PROD, {"kubeconfig": "nowhere"}, "nowhere: No such file"),
        (PROD, {"master": "k8s://"}, r"spark.master \(from --master\) .* must be an address"),
        (PROD, {"master": "k8s://ftp://a.test"}, "must be an address"),
        (PROD, {"master": "k8s://a.test:port"}, "must be an address"),
        (PROD, {"master": "local[2]"}, "the job's target is Kubernetes"),
        (PROD, {"conf": {f"{SUBMISSION}.caCertFile": "none"}}, "caCertFile .* cannot be read"),
        (PROD, {"conf": {f"{SUBMISSION}.clientKeyFile": "kube/0"}}, "must be given together"),
        (PROD, {"conf": {f"{SUBMISSION}.oauthToken": "a", f"{SUBMISSION}.oauthTokenFile": "b"}}, "together"),
        (kubeconfig("https://me:pw@a.test"), {}, r"clusters\[0\].cluster.server must be an address"),
        (kubeconfig("https://a.test", certificate_authority_data="%%"), {}, "authority-data is not base64"),
        (kubeconfig("https://a.test", proxy_url="socks5://a.test"), {}, "of the kind socks5"),
        (with_user({"auth-provider": {"name": "oidc"}}), {}, r"auth-provider \(oidc\) is not supported"),
        (with_user({"client-key-data": "YQ=="}), {}, "user.client-certificate is missing"),
        (with_user({"tokenFile": "none"}), {}, "kube/none: No such file"),
        (with_user({"token": ["a"]}), {}, "user.token must be text"),
        (with_user({"exec": {"command": "a"}}), {}, "exec.apiVersion is missing"),
        (
            with_user(
                {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Always"}}
            ),
            {},
            "must run with no terminal",
        ),
    ],
)
def test_a_fault_is_named(desk, config, options, message):
    with pytest.raises(InvalidInput, match=message):
        desk.having(config).access(**options)


@pytest.mark.parametrize(
    ("host", "exempt", "proxied"),
    [
        ("api.corp.test", "", True),
        ("api.corp.test", "other.test, .corp.test", False),
        ("api.corp.test", "corp.test:443", False),
        ("api.notcorp.test", "corp.test", True),
        ("192.0.2.9", "192.0.2.0/24", False),
        ("api.corp.test", "*", False),
        ("127.0.0.1", "", False),
    ],
)
def test_the_environments_proxy(host, exempt, proxied):
    proxy = proxy_for(f"https://{host}:443", {"https_proxy": "proxy.test:3128", "NO_PROXY": exempt})
    assert proxy == ("http://proxy.test:3128" if proxied else None)


def test_the_command_pays_for_no_networking_library():
    program = f"import sys, {placement.__name__}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"aiohttp", "asyncio", "ssl"} & set(loaded.stdout.split())
