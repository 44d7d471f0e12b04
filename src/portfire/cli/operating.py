"""The options of `serve --operator`."""

from typing import TYPE_CHECKING, Any

import click

from portfire.cli.options import Function, caller
from portfire.errors import InvalidInput
from portfire.spec import units

if TYPE_CHECKING:
    from portfire.kube.access import Access
    from portfire.operator.options import Options


def operator_options(function: Function) -> Function:
    """Each is None unless it is given."""
    options = [
        click.option("--context", metavar="NAME", help="The kubeconfig context, if not the current one."),
        click.option("--namespaces", metavar="LIST", help="Serve these namespaces, rather than all."),
        click.option(
            "--namespace-selector", metavar="LABELS", help="Serve the namespaces with these labels."
        ),
        click.option("--spark-version", metavar="VERSION", help="For applications that state none."),
        click.option("--keep-pods", metavar="DURATION", help="How long ended drivers stay (default 1h)."),
        click.option("--ui-service/--no-ui-service", default=None, help="Give each Spark UI a Service."),
        click.option("--ingress-url-format", metavar="URL", help="Give each Spark UI an Ingress there."),
        click.option("--ingress-class", metavar="NAME", help="The class of Ingresses."),
        click.option("--service-links/--no-service-links", default=None, help="Pods' enableServiceLinks."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def operator_setup(given: dict[str, Any]) -> "tuple[Access, Options]":
    from portfire.operator.options import Options

    fields = {name: value for name, value in given.items() if value is not None}
    access, namespace = _cluster(fields.pop("context", None))
    if "namespaces" in fields:
        fields["namespaces"] = tuple(filter(None, map(str.strip, fields["namespaces"].split(","))))
        if not fields["namespaces"]:
            raise click.BadParameter("names no namespace", param_hint="--namespaces")
    if "keep_pods" in fields:
        try:
            fields["keep_pods"] = units.seconds(fields["keep_pods"])
        except ValueError as expected:
            raise click.BadParameter(f"must be {expected}", param_hint="--keep-pods") from None
    return access, Options(**{"lease_namespace": namespace or "default", **fields})


def _cluster(context: str | None) -> "tuple[Access, str | None]":
    """The access to it, and the namespace that is usual there."""
    from msgspec.structs import replace

    from portfire.kube.access import proxy_for
    from portfire.kube.kubeconfig import Kubeconfig, service_account, usual_files

    by = caller()
    config = Kubeconfig(usual_files(by.folder, by.environment))
    if context := context or config.current:
        access = replace(config.access(context), identity=config.identity(context, by.folder, by.environment))
        namespace = config.namespace(context)
    elif pod := service_account(by.environment):
        access, namespace = pod
    else:
        raise InvalidInput("no cluster is chosen: set KUBECONFIG, or run the operator in a pod")
    return replace(access, proxy=access.proxy or proxy_for(access.server, by.environment)), namespace
