"""`portfire crds`."""

import click

from portfire.cli.options import json_option
from portfire.cli.terminal import print_json, write


@click.command()
@json_option
def crds(as_json: bool) -> None:
    """Print the CustomResourceDefinitions, for `kubectl apply -f -`."""
    from portfire.operator.crds import definitions
    from portfire.spec.documents import dump

    if as_json:
        print_json({"apiVersion": "v1", "kind": "List", "items": definitions()})
    else:
        write(1, "---\n".join(map(dump, definitions())).encode())


COMMANDS = (crds,)
