"""Where an API server is and who we are to it, as plain data that can be handed to another process."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct


class ExecPlugin(Struct, frozen=True, omit_defaults=True):
    """A program that prints credentials, with the surroundings in which its owner would run it."""

    command: list[str]
    api_version: str
    environment: dict[str, str]
    folder: str
    install_hint: str = ""
    wants_cluster: bool = False
    cluster_config: object = None


class Identity(Struct, frozen=True, omit_defaults=True):
    authorization: str | None = None
    """The whole value of the header."""
    token_file: str | None = None
    certificate: bytes | None = None
    key: bytes | None = None
    plugin: ExecPlugin | None = None
    impersonation: list[tuple[str, str]] = []
    """As headers."""


class Access(Struct, frozen=True, omit_defaults=True):
    server: str
    authority: bytes | None = None
    """The certificates to trust. None stands for the system's."""
    insecure: bool = False
    server_name: str | None = None
    proxy: str | None = None
    identity: Identity = Identity()
    connect_timeout: float = 10
    request_timeout: float = 30


def server_url(text: str) -> str:
    """One spelling for each server, so that two can be compared. Raises ValueError for anything else."""
    expected = ValueError("an address such as https://host:6443")
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        port = url.port or (80 if url.scheme == "http" else 443)
    except ValueError:
        raise expected from None
    host = url.hostname or ""
    if url.scheme not in ("http", "https") or not host or url.username or url.query or text.split() != [text]:
        raise expected
    return f"{url.scheme}://{f'[{host}]' if ':' in host else host}:{port}{url.path.rstrip('/')}"


def proxy_for(server: str, environment: Mapping[str, str]) -> str | None:
    """The proxy that kubectl would take from the environment."""
    url = urlsplit(server)
    proxy = environment.get(f"{url.scheme.upper()}_PROXY") or environment.get(f"{url.scheme}_proxy")
    if not proxy:
        return None
    exempt = environment.get("NO_PROXY") or environment.get("no_proxy", "")
    for entry in ("localhost", "127.0.0.0/8", "::1", *exempt.lower().replace(",", " ").split()):
        if _covers(entry.removesuffix(f":{url.port}"), url.hostname or ""):
            return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str) -> bool:
    from ipaddress import ip_address, ip_network

    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")
