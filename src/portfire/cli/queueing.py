"""`queues` and `why`."""

from collections.abc import Iterator

import click

from portfire.cli.following import client, is_run, when
from portfire.cli.options import config_option, job_argument, json_option, named_config
from portfire.cli.terminal import print_json, print_line, print_table, say
from portfire.client.preparing import settings_file
from portfire.home import Home
from portfire.scheduling.queues.answers import PoolUse, QueueUse, Why
from portfire.spec.queues.tree import Quota


@click.command()
@config_option
@json_option
def queues(as_json: bool) -> None:
    """Draw the tree of queues, with what each uses."""
    report = client().queues(settings_file(named_config(), Home.of_user()))
    for note in report.notes:
        say(f"note: {note}")
    if as_json:
        print_json(report)
        return
    if report.root:
        print_table([("QUEUE", "RUNNING", "WAITING", "USED", "MIN", "MAX", "RULES"), *_rows(report.root)])
    else:
        print_line("No queues are configured. Jobs wait only for room on a cluster's nodes.")
    if pools := [pool for pool in report.pools if pool.nodes]:
        print_line("")
        print_table([("NODES", "RUNNING", "WAITING", "ADMITTED", "CAPACITY"), *map(_pool_row, pools)])


@click.command()
@job_argument
@json_option
def why(job_id: str, as_json: bool) -> None:
    """Say why a job or run waits, and when it should start."""
    if is_run(job_id):
        from portfire.cli.run_following import current_job

        job_id = current_job(job_id)
    answer = client().why(job_id)
    if as_json:
        print_json(answer)
    else:
        print_table([(label and f"{label}:", value) for label, value in _facts(answer) if value])


def _rows(queue: QueueUse, branch: str = "", indent: str = "") -> Iterator[tuple[str, ...]]:
    limited = {"cpu", "memory", *queue.min, *queue.max} - {"jobs"}
    used = {name: amount for name, amount in queue.used.items() if amount and name in (*limited, "gpus")}
    rules = [
        f"weight {queue.weight:g}" if queue.weight != 1 else "",
        "fair" if queue.order == "fair" else "",
        *(f"{'/'.join(limit.users)} each: {_amounts(limit.max)}" for limit in queue.user_limits),
    ]
    waiting = f"{queue.waiting}" + (f" + {queue.gated} executors" if queue.gated else "")
    quotas = map(_amounts, (used, queue.min, queue.max))
    yield branch + queue.name, str(queue.running), waiting, *quotas, "; ".join(filter(None, rules))
    for child in queue.children:
        last = child is queue.children[-1]
        yield from _rows(child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))


def _pool_row(pool: PoolUse) -> tuple[str, ...]:
    shown = [name for name, amount in pool.capacity.items() if amount and name != "pods"]
    used, capacity = (
        _amounts({name: each.get(name, 0) for name in shown}) for each in (pool.used, pool.capacity)
    )
    nodes = f"{pool.nodes}, {'elastic' if pool.elastic else 'fixed'}"
    return nodes, str(pool.running), str(pool.waiting), used, capacity


def _amounts(quota: Quota) -> str:
    from portfire.spec.queues.amounts import show_amount

    return ", ".join(f"{name} {show_amount(name, amount)}" for name, amount in quota.items()) or "-"


def _facts(answer: Why) -> Iterator[tuple[str, str]]:
    yield "job", f"{answer.job_id}, {answer.state}"
    yield "why", answer.summary
    yield "queue", answer.queue or ""
    yield "place", f"{answer.place} of {answer.waiting}" if answer.place else ""
    if short := answer.shortage:
        for number, holder in enumerate(short.holders):
            amount = _amounts({short.resource: holder.amount})
            end = f"until about {when(holder.expected_end)}" if holder.expected_end else ""
            facts = f"{holder.job_id} ({holder.name})", amount, holder.queue and f"in {holder.queue}", end
            yield "" if number else "held by", ", ".join(filter(None, facts))
        if (more := short.holder_count - len(short.holders)) > 0:
            yield "", f"and {more} more"
    yield "behind", answer.behind or ""
    yield "taking from", ", ".join(answer.preempting)
    yield "cannot take", ", ".join(answer.cannot_take)
    if answer.expected_start or answer.place:
        unknown = "not known: the jobs ahead are new, or have outlasted their earlier runs"
        yield "expected", when(answer.expected_start) if answer.expected_start else unknown


COMMANDS = (queues, why)
