"""Hides secrets wherever a job is shown, by a wider pattern than Spark's own."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from portfire.spec.files import FILE_LISTS
from portfire.spec.job import JobSpec

MASK = "********"

_WORD = (
    r"secret|passw(?:or)?d|passphrase|pwd(?![a-z])|token(?!iz)|credential|authorization|signature"
    r"|connection[._-]?string|jaas\.config|user[._-]info|(?<![a-z])(?:pass|sas|sig)(?![a-z])"
    r"|(?:access|account|api|app|auth|client|encryption|license|master|private|shared|signing|sse)[._-]?key"
)
_SECRET_NAME = re.compile(_WORD, re.IGNORECASE)
# These name a secret, or say where one is, without holding it.
_REFERENCE = re.compile(
    r"\.(secrets|secretKeyRef|volumes|tokenSecret|resource)\.|^(?!.*account\.key).*(pullSecrets|file|file_location|path"
    r"|provider|enabled|class|endpoint|_application_credentials|secret_?name)$",
    re.IGNORECASE,
)
_NAME = rf"[\w.-]{{0,100}}?(?:{_WORD})[\w.-]{{0,100}}"
_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<name>)(?P<lead>://[^/\s:@]{0,200}:)(?P<value>[^/\s]{1,500})(?=@)",
        r"(?P<name>)(?P<lead>\b(?:Bearer|Basic) )(?P<value>[\w.~+/=-]{16,})",
        rf"(?P<lead><name>(?P<name>{_NAME})</name>\s*<value>)(?P<value>[^<]*)",
        rf"(?P<lead>(?<![\w.-])(?P<name>{_NAME})(?: ?= ?|[\"']: ?))(?P<value>\"[^\"]*\"|'[^']*'|[^\s&;\"']+)",
    )
]
# In a file, though not in a message, a word before a colon or a space is a key.
_ENTRY = re.compile(
    rf"^(?P<lead>[ \t]*(?P<name>{_NAME})(?::[ \t]*|[ \t]+(?![ \t=])))(?P<value>\S.*)", re.I | re.M
)
_KEY_FILES = (".keytab", ".pem", ".key", ".jks", ".p12", ".pfx", ".jceks", ".keystore")
_CODE = (".py", ".r", ".sql", ".sh")
_SHORTEST_KNOWN = 6


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _REFERENCE.search(name)


def mask_text(text: str) -> str:
    """Masks `password=...`, credentials in URLs and secret Hadoop properties within any text."""
    for pattern in _IN_TEXT:
        text = pattern.sub(_masked, text)
    return text


def mask_value(name: str, value: str) -> str:
    return MASK if value and is_secret(name) and value not in ("true", "false") else mask_text(value)


def mask_known(text: str, secrets: Collection[str]) -> str:
    """A short secret is masked only if it is the whole text, as it may well occur by chance."""
    if text and text in secrets:
        return MASK
    found = (secret for secret in secrets if len(secret) >= _SHORTEST_KNOWN and secret in text)
    for secret in sorted(found, key=len, reverse=True):  # one may hold another
        text = text.replace(secret, MASK)
    return text


def mask_arguments(arguments: list[str], secrets: Collection[str] = ()) -> list[str]:
    """Also masks the word after an option such as `--password`."""
    return [
        mask_value(before if before.startswith("-") and "=" not in before else "", mask_known(word, secrets))
        for before, word in zip(["", *arguments], arguments, strict=False)
    ]


def mask_job(spec: JobSpec) -> JobSpec:
    """The job with every secret that can be told by its name replaced. Attached code is left as it is."""
    credentials = {
        value for key, value in spec.conf.items() if key.endswith("keytab") or ".authenticate." in key
    }
    own = spec.files.keys() | spec.uploads.keys()

    def uri(text: str) -> str:
        """The names of the job's own files stay, since their content is found by them."""
        return text if text in own or text.partition("#")[0] in own else mask_text(text)

    def setting(key: str, value: str) -> str:
        if key in FILE_LISTS:
            return ",".join(map(uri, value.split(",")))
        return value if value in spec.files else mask_value(key, mask_known(value, spec.secrets))

    extras = spec.extras and replace(
        spec.extras,
        driver_env=_mask_tree(spec.extras.driver_env),
        driver_sidecars=_mask_tree(spec.extras.driver_sidecars),
        objects=_mask_tree(spec.extras.objects),
        manifest={},
    )
    return replace(
        spec,
        application=uri(spec.application),
        arguments=mask_arguments(spec.arguments, spec.secrets),
        conf={key: setting(key, value) for key, value in spec.conf.items()},
        templates=_mask_tree(spec.templates),
        files={
            name: MASK.encode() if name in credentials else _mask_attached(name, data)
            for name, data in spec.files.items()
        },
        uploads=_mask_tree(spec.uploads),
        conf_files=_mask_files(spec.conf_files),
        hadoop_files=spec.hadoop_files and _mask_files(spec.hadoop_files),
        extras=extras,
        secrets=[],
    )


def mask_message(message: str, spec: JobSpec, environment: Mapping[str, str] | None = None) -> str:
    """Masks a message that may quote the job: an exception, or the API server's refusal."""
    return mask_text(mask_known(message, set(secrets_of(spec, environment or {}))))


def secrets_of(spec: JobSpec, environment: Mapping[str, str]) -> Iterator[str]:
    yield from spec.secrets
    variables = spec.extras.driver_env if spec.extras else []
    for name, value in (
        *spec.conf.items(),
        # To a shell, PWD is a folder.
        *(variable for variable in environment.items() if variable[0] not in ("PWD", "OLDPWD")),
        *zip(["", *spec.arguments], spec.arguments, strict=False),
        *((each.get("name", ""), each.get("value", "")) for each in variables),
    ):
        if is_secret(name):
            yield value
        for pattern in _IN_TEXT:
            yield from (each["value"].strip("\"'") for each in pattern.finditer(value) if _holds_secret(each))


def _holds_secret(match: re.Match[str]) -> bool:
    return not match["name"] or is_secret(match["name"])


def _masked(match: re.Match[str]) -> str:
    return match["lead"] + MASK if _holds_secret(match) else match[0]


def _mask_file(name: str, text: str) -> str:
    if name.lower().endswith(_KEY_FILES) or "PRIVATE KEY-----" in text:
        return MASK
    return _ENTRY.sub(_masked, mask_text(text))


def _mask_files(files: dict[str, str]) -> dict[str, str]:
    return {name: _mask_file(name, text) for name, text in files.items()}


def _mask_attached(name: str, content: bytes) -> bytes:
    if name.lower().endswith(_CODE) or (b"\0" in content and not name.lower().endswith(_KEY_FILES)):
        return content
    return _mask_file(name, content.decode("latin-1")).encode("latin-1")


def _mask_tree(node: Any, key: str = "") -> Any:
    if isinstance(node, str):
        return mask_text(node)
    if isinstance(node, list):
        return mask_arguments(node) if key in ("args", "command") else [_mask_tree(item) for item in node]
    if not isinstance(node, dict):
        return node
    masked = {name: _mask_tree(value, name) for name, value in node.items()}
    if isinstance(node.get("name"), str) and isinstance(node.get("value"), str):
        masked["value"] = mask_value(node["name"], node["value"])
    return masked
