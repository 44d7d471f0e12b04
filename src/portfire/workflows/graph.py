"""Orders and cycles in graphs, without recursion: a chain may be thousands of steps long."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(needs: Mapping[Node, Iterable[Node]]) -> list[list[Node]]:
    """The sets of nodes that all need each other, each after all that it needs, and otherwise as given.

    This is the path-based search for strongly connected components.
    """
    found: list[list[Node]] = []
    done: set[Node] = set()
    place: dict[Node, int] = {}
    open_nodes: list[Node] = []
    roots: list[int] = []
    path: list[tuple[int, Iterator[Node]]] = [(-1, iter(needs))]
    while path:
        at, rest = path[-1]
        for node in rest:
            if node not in place:
                place[node] = len(open_nodes)
                open_nodes.append(node)
                roots.append(place[node])
                path.append((place[node], iter(needs[node])))
                break
            while node not in done and roots[-1] > place[node]:
                roots.pop()
        else:
            path.pop()
            if roots and roots[-1] == at:
                found.append(open_nodes[roots.pop() :])
                done.update(found[-1])
                del open_nodes[at:]
    return found


def cycle_in(component: list[Node], needs: Mapping[Node, Iterable[Node]]) -> list[Node]:
    """Nodes that each need the next, and end as they began. Empty for a node that does not need itself."""
    members, seen = set(component), dict[Node, int]()
    node: Node | None = component[0]
    while node is not None and node not in seen:
        seen[node] = len(seen)
        node = next((needed for needed in needs[node] if needed in members), None)
    return [] if node is None else [*list(seen)[seen[node] :], node]
