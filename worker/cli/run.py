"""`run`: the worker."""

import logging

import click

from worker.cli.options import CONNECTION, DECISION, DETAIL, LEARNING, WORKER, with_settings
from worker.cli.signals import stop_on_signals
from worker.listening.command_line import listener_options
from worker.listening.options import ListenerOptions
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
@click.option("--metrics", "metrics_address", metavar="ADDR", help="Serve /metrics on PORT or HOST:PORT.")
@with_settings(WORKER, DETAIL, DECISION, LEARNING, connection=CONNECTION)
@listener_options
def run(
    roles: set[str],
    until_idle: bool,
    metrics_address: str | None,
    settings: Settings,
    listeners: ListenerOptions,
) -> None:
    """Run the worker: learn, classify and retrain as records arrive.

    Any number of workers may share a model. One learns and one retrains while the others stand by, and
    all of them classify. SIGTERM or Ctrl-C finishes the work in hand and stores it.
    """
    if until_idle and (listeners.spamd or listeners.http):
        raise click.UsageError("a listener is never idle: leave out --until-idle, or --spamd and --http")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("worker").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # Its faults reach us as errors.
    with stop_on_signals() as stopping:
        from worker import metrics
        from worker.connections import Connections
        from worker.worker import Worker

        if metrics_address:
            metrics.serve(metrics_address)
        with Connections(settings) as connections:
            worker = Worker(connections, roles, stopping)
            if until_idle:
                worker.run_until_idle()
            else:
                worker.run(listeners)
