"""The operator's own condition: what keeps it from working, and how far behind it is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from portfire.kube.traffic import Traffic
from portfire.operator.resources import APPLICATION, CONNECT, SCHEDULED
from portfire.operator.watched import Watched

NO_CRD = "the cluster has no SparkApplication CRD; run `portfire crds | kubectl apply -f -`"


def cache_fault(caches: Iterable[Watched[Any]]) -> str | None:
    for cache in caches:
        if not (trouble := cache.trouble):
            continue
        if trouble.status == 404 and cache.kind == APPLICATION:
            return NO_CRD
        if trouble.status != 404 or cache.kind not in (SCHEDULED, CONNECT):
            return f"{cache.kind.name}s cannot be watched: {trouble}"
    return None


def unread(caches: Iterable[Watched[Any]]) -> str | None:
    waiting = (cache.kind.name for cache in caches if not cache.synced and not cache.trouble)
    return next((f"{kind}s are still being read" for kind in waiting), None)


def metrics(leading: bool, backlogs: Mapping[str, Sized], work: Traffic, lease: Traffic) -> Iterator[Metric]:
    yield GaugeMetricFamily("portfire_operator_leader", "1 while this process holds the lease.", int(leading))
    backlog = GaugeMetricFamily("portfire_operator_backlog", "Work that is not done yet.", labels=["queue"])
    for name, queue in backlogs.items():
        backlog.add_metric([name], len(queue))
    yield backlog

    replies: Counter[tuple[str, int]] = work.replies + lease.replies
    sent = CounterMetricFamily("portfire_api_requests", "Requests to the cluster.", labels=["method", "code"])
    for (method, code), count in sorted(replies.items()):
        sent.add_metric([method, str(code or "none")], count)
    yield sent
    throttled = sum(count for (_, code), count in replies.items() if code == 429)
    yield CounterMetricFamily("portfire_api_throttled", "Requests that were answered with 429.", throttled)
    yield GaugeMetricFamily("portfire_api_request_limit", "How many may be in flight now.", int(work.limit))
    yield GaugeMetricFamily("portfire_api_requests_in_flight", "Slots that are taken.", work.in_flight)
    yield GaugeMetricFamily("portfire_api_requests_waiting", "Requests that wait for a slot.", work.waiting)
