"""`workflow deploy`, `list`, `pause`, `resume`, `remove` and `backfill`."""

from typing import Any

import click

from portfire.cli.following import client, when
from portfire.cli.options import caller, json_option
from portfire.cli.planning import chosen, workflow_options
from portfire.cli.terminal import one_line, print_json, print_line, print_table, say
from portfire.client.deployments import Deployments
from portfire.workflows.triggering.messages import Backfill, Changed, DeploymentStatus, TriggerStatus

_NEEDS_A_SERVER = (
    "triggers need the server; after `portfire stop` or a reboot, they resume with the next command"
)

name_argument = click.argument("name", metavar="WORKFLOW")


@click.command()
@workflow_options
@click.option(
    "--max-runs",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="How many runs at once (default 4, or half the cores for steps on this machine).",
)
@click.option("--replace", is_flag=True, help="Take the place of another file's workflow of the same name.")
@json_option
def deploy(max_runs: int | None, replace: bool, as_json: bool, **options: Any) -> None:
    """Have a workflow's triggers start its runs from now on."""
    server = Deployments(client())
    blueprint, facts = chosen(options, offline=False)
    if facts.file is not None:
        raise click.UsageError("--file has no effect here, as each run gets its file from the trigger")
    changed = server.deploy(blueprint, caller(), max_runs, replace)
    _report(changed, as_json, f"is deployed, for {changed.deployment.max_runs} run(s) at once")
    say(_NEEDS_A_SERVER)
    if not as_json:
        _show([changed.deployment])


@click.command("list")
@json_option
def list_deployments(as_json: bool) -> None:
    """List the deployed workflows, and how their triggers stand."""
    statuses = Deployments(client()).statuses()
    print_json(statuses) if as_json else _show(statuses)


@click.command()
@name_argument
@json_option
def pause(name: str, as_json: bool) -> None:
    """Start no more runs for now. Files will wait, and times are skipped."""
    _report(Deployments(client()).change(name, "pause"), as_json, "is paused", under_way=True)


@click.command()
@name_argument
@json_option
def resume(name: str, as_json: bool) -> None:
    """Start runs again, also for the files that have come in the meantime."""
    _report(Deployments(client()).change(name, "resume"), as_json, "is active")
    say(_NEEDS_A_SERVER)


@click.command()
@name_argument
@json_option
def remove(name: str, as_json: bool) -> None:
    """Forget a deployment, its credentials and the files that it has seen."""
    changed = Deployments(client()).change(name, "remove")
    if dropped := sum(each.waiting + each.incomplete for each in changed.deployment.triggers):
        changed.notes.append(f"{dropped} file(s) or time(s) that waited get no run")
    _report(changed, as_json, "is removed", under_way=True)


@click.command()
@name_argument
@click.option("--trigger", metavar="NAME", help="Which trigger, if there are several.")
@click.option("--from", "start", metavar="TIME", help="The first date or time, such as 2026-03-01T14:30.")
@click.option("--to", "end", metavar="TIME", help="The last date or time (default now).")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=100, help="Refuse to start more (default 100)."
)
@click.option("--dry-run", is_flag=True, help="List what would run, and start nothing.")
@json_option
def backfill(as_json: bool, **options: Any) -> None:
    """Run the past times of a schedule, or the files that were there before a trigger, each once."""
    wanted = Backfill(**options)
    done = Deployments(client()).backfill(wanted)
    if as_json:
        print_json(done)
    elif done.runs:
        print_line("\n".join(map(one_line, done.runs)))
    outcome = (
        "would start" if wanted.dry_run else "will start once it is resumed" if done.paused else "will start"
    )
    say(f"{len(done.runs)} run(s) {outcome}; {done.skipped} skipped, which have run or are about to")


def _report(changed: Changed, as_json: bool, outcome: str, under_way: bool = False) -> None:
    running = sum(each.running for each in changed.deployment.triggers) if under_way else 0
    say(
        f"{changed.deployment.name} {outcome}" + (f"; {running} run(s) under way carry on" if running else "")
    )
    for note in changed.notes:
        say(f"note: {note}")
    if as_json:
        print_json(changed.deployment)


def _show(statuses: list[DeploymentStatus]) -> None:
    triggers = [(status.name, trigger) for status in statuses for trigger in status.triggers]
    heads = ("WORKFLOW", "TRIGGER", "STATE", "NEXT", "RUNNING", "WAITING", "LAST RUN", "ON")
    print_table([heads, *(_row(*each) for each in triggers)])
    for name, trigger in triggers:
        more = trigger.waiting + trigger.incomplete - len(trigger.next_up[:3])
        waiting = f"waiting: {', '.join(trigger.next_up[:3])}" + (f" and {more:,} more" if more else "")
        for line in [waiting] * bool(trigger.next_up) + trigger.problems:
            print_line(one_line(f"{name}, {trigger.name}: {line}"))


def _row(workflow: str, trigger: TriggerStatus) -> tuple[str, ...]:
    last = trigger.last_run
    return (
        workflow,
        trigger.name,
        trigger.state,
        when(trigger.next_time),
        str(trigger.running),
        str(trigger.waiting) + (f" + {trigger.incomplete} incomplete" if trigger.incomplete else ""),
        f"{last.id} {last.state}" if last else "",
        " ".join(filter(None, (trigger.cron, trigger.time_zone, trigger.files, trigger.pattern))),
    )


COMMANDS = (deploy, list_deployments, pause, resume, remove, backfill)
