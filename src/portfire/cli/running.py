"""`workflow run`, `runs` and `clean`."""

from typing import Any

import click

from portfire.cli.following import states_in, states_option, when
from portfire.cli.options import caller, json_option
from portfire.cli.planning import chosen, workflow_options
from portfire.cli.run_following import runs
from portfire.cli.run_watching import conclude_run, run_time, watch_run
from portfire.cli.signals import Signals
from portfire.cli.terminal import print_json, print_line, print_table, say
from portfire.spec import units
from portfire.targets import target_of
from portfire.workflows.messages import Clean, RunSearch, Watch


@click.command()
@workflow_options
@click.option("--no-wait", is_flag=True, help="Print the run's id once it is stored, and return.")
@json_option
def run(no_wait: bool, as_json: bool, **options: Any) -> int:
    """Run a workflow, and wait for it. With --json, its status is printed in place of its steps' output."""
    server = runs()
    blueprint, facts = chosen(options, offline=False)
    signals = Signals(lambda run_id, _: server.kill(run_id), "portfire workflow runs")
    started = server.start(blueprint, facts, caller())
    run_id = started.run.id
    for note in started.notes:
        say(f"note: {note}")
    if no_wait:
        print_json(started.run) if as_json else print_line(run_id)
        return 0
    say(f"{run_id} of {blueprint.name} submitted")
    local = all(target_of(base.target_kind).follows_caller for base in blueprint.bases)
    signals.pass_on(to=[run_id] if local else [])
    ended = watch_run(server.watch(run_id, Watch(follow=True, output=not as_json)))
    if as_json:
        print_json(server.status(run_id))
    return conclude_run(ended)


@click.command("runs")
@click.argument("workflow", required=False)
@click.option("-n", "--limit", type=click.IntRange(1, 100_000), default=50, help="How many (default 50).")
@states_option
@json_option
def list_runs(workflow: str | None, limit: int, lists: tuple[str, ...], as_json: bool) -> None:
    """List the runs of one workflow or of all, newest first."""
    found = runs().search(RunSearch(limit, workflow, states_in(lists)))
    if as_json:
        print_json(found)
        return
    rows = [
        (
            each.id,
            each.name,
            each.state,
            f"{each.counts.get('succeeded', 0)}/{sum(each.counts.values())}",
            when(each.submitted_at),
            run_time(each),
            each.file or (each.time if each.trigger else ""),
            each.reason,
        )
        for each in found
    ]
    print_table([("ID", "WORKFLOW", "STATE", "STEPS", "SUBMITTED", "TIME", "FOR", "REASON"), *rows])


@click.command()
@click.argument("name", metavar="[RUN|WORKFLOW]", required=False)
@click.option("--older-than", metavar="DURATION", help="Only runs that ended this long ago, such as 7d.")
@click.option("--dry-run", is_flag=True, help="List what would be removed, and remove nothing.")
@json_option
def clean(name: str | None, older_than: str | None, dry_run: bool, as_json: bool) -> None:
    """Free the disk space that failed and killed runs hold. They can then no longer be retried."""
    if name is None and older_than is None and not dry_run:
        raise click.UsageError("name a run or a workflow, or give --older-than; --dry-run lists them all")
    try:
        age = units.seconds("0" if older_than is None else older_than)
    except ValueError as expected:
        raise click.BadParameter(f"it must be {expected}", param_hint="--older-than") from None
    cleaned = runs().clean(Clean(name, age, dry_run))
    if as_json:
        print_json(cleaned)
    elif cleaned:
        print_table([("ID", "WORKFLOW", "SIZE"), *((run.id, run.name, _size(run.bytes)) for run in cleaned)])
    total = _size(sum(run.bytes for run in cleaned))
    say(f"{len(cleaned):,} failed or killed run(s) {'would be ' * dry_run}cleaned, of {total}")


def _size(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"
