"""Sends the files that are too large to attach to `spark.kubernetes.file.upload.path`."""

import os
import re
import shutil
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

from portfire.errors import PortfireError
from portfire.spec.conf import Conf
from portfire.spec.files import delivered_name, path_of, scheme
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_message
from portfire.targets.kubernetes import keys
from portfire.targets.kubernetes.names import as_uuid

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_SCHEMES = ("file", "s3", "s3a", "gs", "abfs", "abfss")


def destinations(spec: JobSpec, files: Mapping[str, Path], by: Submitter) -> dict[str, str]:
    root = spec.conf[keys.UPLOAD_PATH].rstrip("/")
    if scheme(root) not in _SCHEMES:
        raise spec.settings.invalid(
            keys.UPLOAD_PATH,
            f"is on {scheme(root)}, and Portfire uploads only to {', '.join(_SCHEMES)};"
            " copy the files there yourself, and name them by their URIs",
        )
    if scheme(root) == "file" and not root.startswith("file:"):
        root = (by.folder / root).as_uri()
    return {
        uri: f"{root}/spark-upload-{as_uuid(os.urandom(16).hex())}/{quote(delivered_name(uri))}"
        for uri in files
    }


def send(spec: JobSpec, files: Mapping[str, Path], by: Submitter) -> None:
    for uri, path in files.items():
        destination = spec.uploads[uri]
        try:
            if scheme(destination) == "file":
                copy = Path(path_of(destination))
                copy.parent.mkdir(parents=True)
                shutil.copyfile(path, copy)
            else:
                key = unquote(urlsplit(destination).path).lstrip("/")
                _store(destination, spec.settings, by.environment).put(key, path)
        except Exception as error:  # each store, and each source of credentials, has errors of its own
            cause = str(error).partition("\n\nDebug source")[0]
            raise PortfireError(
                mask_message(f"cannot upload {path} to {destination}: {cause}", spec)
            ) from None


def _store(uri: str, conf: Conf, environment: Mapping[str, str]) -> "ObjectStore":
    from obstore import store

    url = urlsplit(uri)
    options: dict[str, Any] = {"retry_config": {"max_retries": 3, "retry_timeout": timedelta(seconds=60)}}
    # The default allows 30 seconds for a part, which a slow uplink overruns.
    options["client_options"] = {"timeout": timedelta(minutes=10)}
    if url.scheme == "gs":
        key_file = conf.text(
            "spark.hadoop.fs.gs.auth.service.account.json.keyfile",
            "spark.hadoop.google.cloud.auth.service.account.json.keyfile",
        )
        if key_file and os.path.isfile(key_file):  # it may be a path in the image
            options["service_account"] = key_file
        return store.GCSStore(url.netloc, **options)
    if url.scheme.startswith("abfs"):
        if key := conf.text(f"spark.hadoop.fs.azure.account.key.{url.hostname}"):
            options["account_key"] = key
        return store.AzureStore.from_url(f"{url.scheme}://{url.netloc}", **options)
    s3 = _s3_options(url.netloc, conf, environment)
    options["client_options"]["allow_http"] = s3.get("endpoint", "").startswith("http:")
    return store.S3Store(url.netloc, **options, **s3)


def _s3_options(bucket: str, conf: Conf, environment: Mapping[str, str]) -> dict[str, Any]:
    """The job's own S3A settings, else whatever the AWS CLI would use."""

    def setting(name: str) -> str | None:
        return conf.text(f"spark.hadoop.fs.s3a.bucket.{bucket}.{name}", f"spark.hadoop.fs.s3a.{name}")

    endpoint = (
        setting("endpoint") or environment.get("AWS_ENDPOINT_URL_S3") or environment.get("AWS_ENDPOINT_URL")
    )
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if setting('connection.ssl.enabled') == 'false' else 'https'}://{endpoint}"
    region = setting("endpoint.region")
    if named := re.search(r"\bs3[.-]([a-z]{2}(?:-[a-z]+)+-[0-9])\.", endpoint or ""):
        region = region or named[1]
    options: dict[str, Any] = {"endpoint": endpoint, "region": region}
    if access_key := setting("access.key"):
        options["credential_provider"] = _fixed(access_key, setting("secret.key"), setting("session.token"))
    elif "AWS_ACCESS_KEY_ID" not in environment:
        options |= _profile(region)
    return {name: value for name, value in options.items() if value}


def _fixed(access_key: str, secret_key: str | None, token: str | None) -> Callable[[], dict[str, Any]]:
    """Keys given as plain options would be mixed with a session token from the environment."""
    if not secret_key:
        raise PortfireError("fs.s3a.access.key is set, and fs.s3a.secret.key is not")
    return lambda: {
        "access_key_id": access_key,
        "secret_access_key": secret_key,
        "token": token,
        "expires_at": None,
    }


def _profile(region: str | None) -> dict[str, Any]:
    """Profiles and single sign-on, which only boto3 reads."""
    try:
        import boto3
    except ImportError:
        return {}
    session = boto3.Session()
    found = session.get_credentials()
    if not found:
        raise PortfireError("no AWS credentials were found; set fs.s3a.access.key, or log in to AWS")
    frozen = found.get_frozen_credentials()
    provider = _fixed(frozen.access_key, frozen.secret_key, frozen.token)
    return {"credential_provider": provider, "region": region or session.region_name}
