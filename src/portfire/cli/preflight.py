"""`portfire preflight`."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from portfire.cli.operating import operator_setup, serving_options
from portfire.cli.options import json_option
from portfire.cli.terminal import one_line, print_json, write

if TYPE_CHECKING:
    from portfire.operator.preflight.findings import Finding

_SUBJECTS_SHOWN = 5


@click.command()
@serving_options
@json_option
def preflight(as_json: bool, **operating: Any) -> int:
    """Say what would change if Portfire took over from Kubeflow's operator.

    Give it the options that `serve --operator` would have. It only reads, and exits with 1 if something
    blocks the take-over.
    """
    import asyncio

    from portfire.operator.preflight.survey import survey

    findings = asyncio.run(survey(*operator_setup(operating)))
    blocked = any(finding.level == "blocks" for finding in findings)
    if as_json:
        print_json({"blocked": blocked, "findings": findings})
    else:
        write(1, _report(findings).encode())
    return int(blocked)


def _report(findings: "list[Finding]") -> str:
    """What is said of many objects is said once."""
    groups: dict[tuple[str, str], list[str]] = {}
    for finding in findings:
        groups.setdefault((finding.level, finding.message), []).append(finding.subject)
    lines = []
    for (level, message), subjects in groups.items():
        more = len(subjects) - _SUBJECTS_SHOWN
        named = ", ".join(subjects[:_SUBJECTS_SHOWN]) + (f" and {more} more" if more > 0 else "")
        lines += [f"{level}: {one_line(named)}", f"    {one_line(message)}"]
    count = Counter(finding.level for finding in findings)
    verdict = f"{count['blocks']} finding(s) block" if count["blocks"] else "Nothing that was checked blocks"
    unchecked = f"; {count['unchecked']} thing(s) could not be checked" if count["unchecked"] else ""
    return "\n".join([*lines, f"{verdict} the take-over{unchecked}.\n"])


COMMANDS = (preflight,)
