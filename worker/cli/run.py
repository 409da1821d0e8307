"""`run`: the worker."""

from contextlib import ExitStack

import click

from worker.allocator import limit_retained_memory
from worker.cli.options import CONNECTION, DECISION, DETAIL, LEARNING, WORKER, with_settings
from worker.cli.signals import stop_on_signals
from worker.listeners.command_line import listener_options
from worker.listeners.options import ListenerOptions
from worker.monitoring.logs import FORMATS, LEVELS, logging_to_stderr
from worker.settings import Settings

ROLES = ("learner", "classifier", "trainer")


def _parse_roles(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> set[str]:
    roles = set(" ".join(texts).replace(",", " ").split()) if texts else set(ROLES)
    if not roles or roles - set(ROLES):
        raise click.BadParameter(f"choose from {', '.join(ROLES)}")
    return roles


@click.command()
@click.option(
    "--role",
    "roles",
    multiple=True,
    callback=_parse_roles,
    metavar="ROLES",
    help=f"Any of {', '.join(ROLES)}, separated by commas.  [default: all]",
)
@click.option("--until-idle", is_flag=True, help="Learn, retrain and classify what is waiting, then exit.")
@click.option(
    "--metrics",
    "metrics_address",
    metavar="ADDR",
    help="Serve /metrics, /healthz and /readyz on PORT, HOST:PORT or a Unix socket's path.",
)
@click.option(
    "--log-format",
    type=click.Choice(FORMATS),
    default="auto",
    show_default=True,
    help="`auto` is text on a terminal, and JSON elsewhere.",
)
@click.option(
    "--log-level",
    type=click.Choice(LEVELS),
    default="info",
    show_default=True,
    help="The least that is logged.",
)
@with_settings(WORKER, DETAIL, DECISION, LEARNING, connection=CONNECTION)
@listener_options
def run(
    roles: set[str],
    until_idle: bool,
    metrics_address: str | None,
    log_format: str,
    log_level: str,
    settings: Settings,
    listeners: ListenerOptions,
) -> None:
    """Run the worker: learn, classify and retrain as records arrive.

    Any number of workers may share a model. One learns and one retrains while the others stand by, and
    all of them classify. SIGTERM or Ctrl-C finishes the work in hand and stores it.
    """
    if until_idle and (listeners.spamd or listeners.http):
        raise click.UsageError("a listener is never idle: leave out --until-idle, or --spamd and --http")
    limit_retained_memory()
    with logging_to_stderr(log_format, log_level, settings.model), stop_on_signals() as stopping:
        from worker.connections import Connections
        from worker.monitoring.collector import Collector
        from worker.monitoring.server import serving_metrics
        from worker.worker import Worker

        with Connections(settings) as connections, ExitStack() as stack:
            worker = Worker(connections, roles, stopping)
            if metrics_address:
                collector = Collector(connections, lambda: worker.service)
                stack.enter_context(serving_metrics(metrics_address, collector, settings.stall_seconds))
            if until_idle:
                worker.run_until_idle()
            else:
                worker.run(listeners)
