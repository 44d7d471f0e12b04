"""Which namespaces are served. Those picked by a label can come and go."""

from collections.abc import Callable

from portfire.kube.client import Client
from portfire.kube.errors import KubeError
from portfire.kube.informer import Informer
from portfire.kube.objects import Object
from portfire.kube.watching import Collection
from portfire.operator.options import Options


class Scope:
    def __init__(self, client: Client, options: Options) -> None:
        self._fixed: set[str | None] = set(options.namespaces)
        self._picked: set[str | None] = set()
        self._listeners: list[Callable[[], None]] = []
        self._informer: Informer[Object] | None = None
        if selector := options.namespace_selector:
            namespaces = Collection(client, "/api/v1/namespaces", Object, {"labelSelector": selector})
            self._informer = Informer(namespaces, self)
        elif not options.namespaces:
            self._fixed.add(None)

    @property
    def roots(self) -> set[str | None]:
        """What to watch: namespaces, or None for the whole cluster."""
        return self._fixed | self._picked

    @property
    def known(self) -> bool:
        return not self._informer or self._informer.lists > 0

    @property
    def trouble(self) -> KubeError | None:
        return self._informer.trouble if self._informer else None

    def covers(self, namespace: str) -> bool:
        return None in self._fixed or namespace in self._fixed or namespace in self._picked

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    async def close(self) -> None:
        if self._informer:
            await self._informer.close()

    def changed(self, item: Object, deleted: bool) -> None:
        (self._picked.discard if deleted else self._picked.add)(item.metadata.name)
        self.shaken()

    def vanished(self, item: Object) -> None:
        self.changed(item, deleted=True)

    def shaken(self) -> None:
        for listener in self._listeners:
            listener()
