"""`send` and `tail`: documents onto the topics, and predictions off them."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import closing

import click

from expert_pool.records import Record
from worker.cli.batching import batches, reads_pipe
from worker.cli.inputs import POLL_SECONDS, Inputs, input_options
from worker.cli.options import with_settings
from worker.cli.output import note, print_lines
from worker.cli.signals import stop_on_signals
from worker.settings import Settings
from worker.terminal import printable

_TAIL_BATCH = 1000
_TAIL_POLL_SECONDS = 0.25


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--follow", is_flag=True, help="Keep polling feeds, and send each new item once.")
@click.option(
    "--poll-seconds",
    type=click.FloatRange(0, min_open=True),
    default=POLL_SECONDS,
    show_default=True,
    help="How often --follow asks each feed.",
)
@click.option("--dry-run", is_flag=True, help="Print the records as JSON Lines instead.")
@input_options
@with_settings()
def send(
    paths: tuple[str, ...],
    follow: bool,
    poll_seconds: float,
    dry_run: bool,
    inputs: Inputs,
    settings: Settings,
) -> None:
    """Put documents on the topics, in order.

    Those with labels go to the learner, and the others to the classifiers. It succeeds only once every
    record has been acknowledged.
    """
    from producers.wire import encode
    from worker.connections import Connections
    from worker.feedback.sending import Sender

    with Connections(settings) as connections:
        sender = Sender(connections)

        def deliver(records: Sequence[Record]) -> None:
            if dry_run:
                print_lines(map(encode, records))
            else:
                sender.send(records)

        if follow:
            scope = f"{settings.kafka or ''} {connections.names.labeled} {connections.names.unlabeled}"
            sent_file = None if dry_run else settings.state.expanduser() / "feeds.sqlite"
            with stop_on_signals() as stopping:
                inputs.follow(
                    paths, deliver, sent_file=sent_file, scope=scope, seconds=poll_seconds, stop=stopping
                )
        else:
            shows_records = dry_run and sys.stdout.isatty()
            for batch in batches(inputs.records(paths, progress=not shows_records), reads_pipe(paths)):
                deliver(batch)
    for topic, count in sender.counts.items():
        note(f"{count:,} sent to {topic}")
    if not follow:
        inputs.finish()


@click.command()
@click.option("--dead-letters", is_flag=True, help="Follow the records that could not be used.")
@click.option(
    "--review-queue", is_flag=True, help="Follow the unsure documents that `run --review` sets aside."
)
@click.option("--only-new", is_flag=True, help="Leave out what is on the topic already.")
@click.option("--until-idle", is_flag=True, help="Exit at the end of the topic.")
@with_settings()
def tail(
    dead_letters: bool, review_queue: bool, only_new: bool, until_idle: bool, settings: Settings
) -> None:
    """Follow the predictions, from the oldest that is kept."""
    from producers.topics.seam import PositionLostError
    from worker.connections import Connections
    from worker.positions import distance, no_further_than

    if dead_letters and review_queue:
        raise click.UsageError("give --dead-letters or --review-queue, not both")
    names = settings.topics
    topic = names.dead_letters if dead_letters else names.review if review_queue else names.predictions
    with Connections(settings) as connections, stop_on_signals() as stopping:
        connections.ensure(topic)
        topics = connections.topics
        ends = topics.ends(topic)
        start = ends if only_new else topics.starts(topic)
        while not stopping.is_set():
            try:
                with closing(topics.read(topic, start)) as reader:
                    while not stopping.is_set():
                        if until_idle and not distance(start | reader.positions(), ends):
                            return
                        if messages := reader.poll(_TAIL_BATCH, _TAIL_POLL_SECONDS):
                            _show(message.value or b"" for message in messages)
                        elif until_idle:
                            ends = no_further_than(ends, topics.ends(topic))
            except PositionLostError as error:
                note(f"Note: {error}. Going on from the oldest record")
                start, ends = topics.starts(topic), topics.ends(topic)


def _show(values: Iterable[bytes]) -> None:
    if sys.stdout.isatty():
        values = (printable(value.decode(errors="replace")).encode() for value in values)
    print_lines(values)
