"""Finds clusters and credentials where kubectl does: in kubeconfig files, or in the pod's service account.

Only the entries that are asked for are checked, since a file often holds stale ones beside those in use.
"""

import os
from binascii import a2b_base64, b2a_base64
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from portfire.errors import InvalidInput, did_you_mean
from portfire.kube.access import Access, ExecPlugin, Identity, server_url
from portfire.spec.files import read_bytes, read_text

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
# These differ from one command to the next, and equal credentials should compare equal.
_SHELL_STATE = ("_", "OLDPWD", "PWD", "SHLVL")


def usual_files(folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """Those of the user's kubeconfig files that exist."""
    if listed := environment.get("KUBECONFIG"):
        files = [folder / name for name in listed.split(os.pathsep) if name]
    else:
        files = [Path(environment.get("HOME") or os.path.expanduser("~"), ".kube", "config")]
    return [file for file in files if os.path.exists(file)]


def service_account(environment: Mapping[str, str]) -> tuple[Access, str] | None:
    """Inside a pod, its access to its own cluster, and its namespace."""
    host, port = environment.get("KUBERNETES_SERVICE_HOST"), environment.get("KUBERNETES_SERVICE_PORT", "443")
    if not host or not os.path.exists(SERVICE_ACCOUNT / "token"):
        return None
    try:
        server = server_url(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    except ValueError as expected:
        raise InvalidInput(f"KUBERNETES_SERVICE_HOST and _PORT must make {expected}") from None
    identity = Identity(token_file=str(SERVICE_ACCOUNT / "token"))
    access = Access(server, read_bytes(SERVICE_ACCOUNT / "ca.crt"), identity=identity)
    return access, read_text(SERVICE_ACCOUNT / "namespace").strip()


class Kubeconfig:
    """Several files as one. The first to define a name wins."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.source = os.pathsep.join(map(str, files))
        self.current: str | None = None
        self._entries: dict[str, dict[str, _Section]] = {"context": {}, "cluster": {}, "user": {}}
        for file in files:
            root = _Section(_parse(read_text(file), str(file)), file, "")
            self.current = self.current or root.text("current-context")
            for kind, entries in self._entries.items():
                for name, section in root.named(f"{kind}s", kind).items():
                    entries.setdefault(name, section)

    def context_for(self, server: str) -> str | None:
        """A context of that server's, the current one if it will do."""
        for name in sorted(self._entries["context"], key=lambda name: name != self.current):
            try:
                if self.server(name) == server:
                    return name
            except InvalidInput:
                continue
        return None

    def namespace(self, context: str) -> str | None:
        return self._entry("context", context).text("namespace")

    def server(self, context: str) -> str:
        cluster = self._cluster(context)
        try:
            return server_url(cluster.required("server"))
        except ValueError as expected:
            raise cluster.invalid("server", f"must be {expected}") from None

    def access(self, context: str) -> Access:
        """How to reach the context's cluster, as nobody."""
        cluster = self._cluster(context)
        return Access(
            self.server(context),
            authority=cluster.content("certificate-authority"),
            insecure=cluster.flag("insecure-skip-tls-verify"),
            server_name=cluster.text("tls-server-name"),
            proxy=cluster.text("proxy-url"),
        )

    def identity(self, context: str, folder: Path, environment: Mapping[str, str]) -> Identity:
        name = self._entry("context", context).text("user")
        if not name:
            return Identity()
        user = self._entry("user", name)
        if user.has("auth-provider"):
            raise user.invalid(
                "auth-provider",
                f"({user.child('auth-provider').text('name')}) is not supported; use an exec plugin,"
                " such as kubelogin or gke-gcloud-auth-plugin",
            )
        certificate, key = user.content("client-certificate"), user.content("client-key")
        if bool(certificate) != bool(key):
            raise user.invalid("client-key" if certificate else "client-certificate", "is missing")
        authorization, token_file = _authorization(user), user.path("tokenFile")
        plugin = None
        if user.has("exec") and not (authorization or token_file or certificate):
            plugin = _plugin(user.child("exec"), self._cluster(context), folder, environment)
        if token_file:
            read_bytes(token_file)  # a missing file is better reported now
        return Identity(
            authorization,
            str(token_file) if token_file else None,
            certificate,
            key,
            plugin,
            _impersonation(user),
        )

    def _cluster(self, context: str) -> "_Section":
        return self._entry("cluster", self._entry("context", context).required("cluster"))

    def _entry(self, kind: str, name: str) -> "_Section":
        entries = self._entries[kind]
        if name not in entries:
            where = self.source or "there is no kubeconfig, so it"
            raise InvalidInput(f"{where} has no {kind} {name!r}{did_you_mean(name, entries)}")
        return entries[name]


def _authorization(user: "_Section") -> str | None:
    if token := user.text("token"):
        return f"Bearer {token.strip()}"
    if name := user.text("username"):
        pair = f"{name}:{user.text('password') or ''}"
        return f"Basic {b2a_base64(pair.encode(), newline=False).decode()}"
    return None


def _impersonation(user: "_Section") -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.text("as")), ("Impersonate-Uid", user.text("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.texts("as-groups")]
    extra = user.child("as-user-extra")
    for key in extra.fields:
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in extra.texts(key)]
    return [(name, value) for name, value in headers if value]


def _plugin(
    section: "_Section", cluster: "_Section", folder: Path, environment: Mapping[str, str]
) -> ExecPlugin:
    if (version := section.required("apiVersion")) not in _EXEC_VERSIONS:
        raise section.invalid("apiVersion", f"must be {' or '.join(_EXEC_VERSIONS)}")
    if section.text("interactiveMode") == "Always":
        raise section.invalid("interactiveMode", "is Always, but the plugin must run with no terminal")
    program = section.required("command")
    variables = {name: value for name, value in environment.items() if name not in _SHELL_STATE}
    variables |= {item.required("name"): item.text("value") or "" for item in section.children("env")}
    extension = cluster.named("extensions", "extension").get("client.authentication.k8s.io/exec")
    return ExecPlugin(
        [str(section.path("command")) if os.sep in program else program, *section.texts("args")],
        version,
        variables,
        str(folder),
        install_hint=section.text("installHint") or "",
        wants_cluster=section.flag("provideClusterInfo"),
        cluster_config=extension and extension.typed(),
    )


@lru_cache(maxsize=8)
def _parse(text: str, source: str) -> Any:
    if not text.strip():
        return {}
    from portfire.spec.documents import load_document

    return load_document(text, source)


class _Section:
    """A mapping in a kubeconfig file, whose faults are reported with their place."""

    def __init__(self, fields: Any, file: Path, path: str) -> None:
        if fields is not None and not isinstance(fields, dict):
            raise InvalidInput(f"{file}: {path.rstrip('.') or 'a kubeconfig'} must be a mapping")
        self.fields: dict[str, Any] = fields or {}
        self._file = file
        self._path = path

    def invalid(self, key: str, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._file}: {self._path}{key} {problem}")

    def has(self, key: str) -> bool:
        return bool(self.fields.get(key))

    def text(self, key: str) -> str | None:
        return self._text(key, self.fields[key]) if self.has(key) else None

    def required(self, key: str) -> str:
        if not (value := self.text(key)):
            raise self.invalid(key, "is missing")
        return value

    def texts(self, key: str) -> list[str]:
        return [self._text(key, item) for item in self._list(key)]

    def flag(self, key: str) -> bool:
        from portfire.spec.documents import Plain

        value = Plain(self.text(key) or "false").resolved()
        if not isinstance(value, bool):
            raise self.invalid(key, "must be true or false")
        return value

    def path(self, key: str) -> Path | None:
        name = self.text(key)
        return self._file.parent / name if name else None

    def content(self, key: str) -> bytes | None:
        """What is given inline under `<key>-data`, or else in the file that `key` names."""
        if inline := self.text(f"{key}-data"):
            try:
                return a2b_base64("".join(inline.split()), strict_mode=True)
            except ValueError:
                raise self.invalid(f"{key}-data", "is not base64") from None
        path = self.path(key)
        try:
            return read_bytes(path) if path else None
        except InvalidInput as error:
            raise self.invalid(key, f"cannot be read: {error}") from None

    def child(self, key: str) -> "_Section":
        return _Section(self.fields.get(key), self._file, f"{self._path}{key}.")

    def children(self, key: str) -> list["_Section"]:
        return [
            _Section(item, self._file, f"{self._path}{key}[{i}].") for i, item in enumerate(self._list(key))
        ]

    def named(self, key: str, inner: str) -> dict[str, "_Section"]:
        return {item.text("name") or "": item.child(inner) for item in self.children(key)}

    def typed(self) -> Any:
        from portfire.spec.shapes import conform

        return conform(self.fields, "any", str(self._file))[0]

    def _list(self, key: str) -> list[Any]:
        items = self.fields.get(key) or []
        if not isinstance(items, list):
            raise self.invalid(key, "must be a list")
        return items

    def _text(self, key: str, value: Any) -> str:
        if not isinstance(value, str):
            raise self.invalid(key, "must be text")
        return str(value)
