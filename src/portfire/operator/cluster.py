"""What the controllers share."""

from typing import Any, Protocol

from msgspec import Struct

from portfire.kube.access import Access
from portfire.kube.client import Client
from portfire.operator.events import Events
from portfire.operator.options import Options
from portfire.operator.resources import Resource
from portfire.operator.scope import Scope
from portfire.operator.watched import Watched
from portfire.operator.workqueue import WorkQueue


class Cluster(Struct):
    access: Access
    client: Client
    options: Options
    scope: Scope
    applications: Watched[Resource]
    events: Events


class Controller(Protocol):
    """Is made from a `Cluster` once this process leads. The operator runs its queue and closes its caches."""

    queue: WorkQueue
    caches: list[Watched[Any]]
