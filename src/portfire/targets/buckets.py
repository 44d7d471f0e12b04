"""Reaches a bucket as a job's caller would."""

import os
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import Struct

from portfire.errors import PortfireError
from portfire.spec.conf import Conf

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_GOOGLE = {
    "GOOGLE_APPLICATION_CREDENTIALS": "application_credentials",
    "GOOGLE_SERVICE_ACCOUNT": "service_account",
    "GOOGLE_SERVICE_ACCOUNT_KEY": "service_account_key",
}
_AZURE = {
    "AZURE_STORAGE_ACCOUNT_KEY": "account_key",
    "AZURE_STORAGE_SAS_TOKEN": "sas_key",
    "AZURE_CLIENT_ID": "client_id",
    "AZURE_CLIENT_SECRET": "client_secret",
    "AZURE_TENANT_ID": "tenant_id",
    "AZURE_FEDERATED_TOKEN_FILE": "federated_token_file",
}

_Keys = tuple[str, str, str | None]
"""An access key, its secret, and perhaps a session's token."""


class BucketAccess(Struct):
    """Plain data, so that a server, which has none of the caller's environment, can use it."""

    scheme: str
    host: str
    options: dict[str, str]
    keys: _Keys | None = None


def access(uri: str, conf: Conf, environment: Mapping[str, str]) -> BucketAccess:
    """The job's own Hadoop settings, else whatever the cloud's command line would use."""
    url = urlsplit(uri)
    if url.scheme.startswith("s3"):
        return _s3(url.netloc, conf, environment)
    variables = _GOOGLE if url.scheme == "gs" else _AZURE
    options = {option: value for name, option in variables.items() if (value := environment.get(name))}
    if url.scheme == "gs":
        key_file = conf.text(
            "spark.hadoop.fs.gs.auth.service.account.json.keyfile",
            "spark.hadoop.google.cloud.auth.service.account.json.keyfile",
        )
        if key_file and os.path.isfile(key_file):  # it may be a path in the image
            options = {"service_account": os.path.abspath(key_file)}
    elif key := conf.text(f"spark.hadoop.fs.azure.account.key.{url.hostname}"):
        options = {"account_key": key}
    return BucketAccess(url.scheme, url.netloc, options)


def connect(bucket: BucketAccess, seconds: float = 600) -> "ObjectStore":
    """`seconds` is for one request. The default of 30 is too little for a part on a slow uplink."""
    from obstore import store

    options: dict[str, Any] = {
        "retry_config": {"max_retries": 3, "retry_timeout": timedelta(seconds=min(seconds, 60))},
        "client_options": {"timeout": timedelta(seconds=seconds)},
        **bucket.options,
    }
    if bucket.scheme == "gs":
        return store.GCSStore(bucket.host, **options)
    if bucket.scheme.startswith("abfs"):
        return store.AzureStore.from_url(f"{bucket.scheme}://{bucket.host}", **options)
    options["client_options"]["allow_http"] = options.get("endpoint", "").startswith("http:")
    if bucket.keys:  # as plain options, they would be mixed with a session token from the environment
        keys = dict(zip(("access_key_id", "secret_access_key", "token"), bucket.keys, strict=True))
        options["credential_provider"] = lambda: keys | {"expires_at": None}
    return store.S3Store(bucket.host, **options)


def cause(error: Exception) -> str:
    return str(error).partition("\n\nDebug source")[0]


def _s3(bucket: str, conf: Conf, environment: Mapping[str, str]) -> BucketAccess:
    def setting(name: str) -> str | None:
        return conf.text(f"spark.hadoop.fs.s3a.bucket.{bucket}.{name}", f"spark.hadoop.fs.s3a.{name}")

    endpoint = (
        setting("endpoint") or environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL")
    )
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if setting('connection.ssl.enabled') == 'false' else 'https'}://{endpoint}"
    named = re.search(r"\bs3[.-]([a-z]{2}(?:-[a-z]+)+-[0-9])\.", endpoint or "")
    region = setting("endpoint.region") or (named[1] if named else None)
    region = region or environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION")
    keys: _Keys | None
    if key := setting("access.key"):
        if not (secret := setting("secret.key")):
            raise PortfireError("fs.s3a.access.key is set, and fs.s3a.secret.key is not")
        keys = key, secret, setting("session.token")
    elif key := environment.get("AWS_ACCESS_KEY_ID"):
        keys = key, environment.get("AWS_SECRET_ACCESS_KEY", ""), environment.get("AWS_SESSION_TOKEN") or None
    else:
        keys, usual_region = _profile()
        region = region or usual_region
    options = {name: value for name, value in (("endpoint", endpoint), ("region", region)) if value}
    return BucketAccess("s3", bucket, options, keys)


def _profile() -> tuple[_Keys | None, str | None]:
    """The keys and region of a profile or single sign-on, which only boto3 reads."""
    try:
        import boto3
    except ImportError:
        return None, None
    session = boto3.Session()
    if not (found := session.get_credentials()):
        raise PortfireError("no AWS credentials were found; set fs.s3a.access.key, or log in to AWS")
    if found.method == "iam-role":  # obstore finds the machine's role too, and renews its keys
        return None, session.region_name
    frozen = found.get_frozen_credentials()
    return (frozen.access_key, frozen.secret_key, frozen.token), session.region_name
