"""Reading and replacing the whole status of a custom resource."""

from typing import TypeVar

import msgspec

from portfire.kube.client import Client
from portfire.kube.errors import ApiError
from portfire.operator.resources import Kind, Resource

T = TypeVar("T")


def status_of(resource: Resource, model: type[T]) -> T:
    """One that cannot be read counts as none, and so is overwritten."""
    try:
        return msgspec.json.decode(resource.status, type=model)
    except msgspec.DecodeError:
        return model()


async def replace_status(client: Client, kind: Kind, resource: Resource, status: object) -> None:
    """Does nothing if `resource` is out of date, since the watch then brings the newer one."""
    changes = _merge_patch(msgspec.json.decode(resource.status), msgspec.to_builtins(status))
    patch = {"metadata": {"resourceVersion": resource.metadata.resource_version}, "status": changes}
    try:
        await client.patch(f"{kind.path(*resource.key)}/status", patch)
    except ApiError as error:
        if error.reason not in ("Conflict", "NotFound"):
            raise


def _merge_patch(old: object, new: object) -> object:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: _merge_patch(old.get(key), value) for key, value in new.items()}
