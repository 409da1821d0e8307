"""The options that several commands share, gathered into one Settings."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from expert_pool.settings import LEARNERS, NO_ENCODER, TABLE, Decision, ModelSettings, PresetName
from producers.topics.kafka_options import COMPRESSIONS, SASL_MECHANISMS, SECURITY_PROTOCOLS, KafkaOptions
from worker.settings import Settings

Options = dict[str, dict[str, Any]]
Command = Callable[..., None]

_DEFAULTS = Settings()


def _option(text: str, **details: Any) -> dict[str, Any]:
    return {"help": text, **details}


LOCATION: Options = {
    "state": _option(
        "The folder for whatever is not in Redis or Kafka.",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
    ),
    "redis": _option("Keep the model in Redis, such as redis://localhost:6379.", metavar="URL"),
    "kafka": _option("Use Kafka's topics, such as localhost:9092.", metavar="HOSTS"),
    "model": _option("The model's name, which every key and topic carries.", metavar="NAME"),
}
KAFKA: Options = {
    "kafka_security_protocol": _option(
        "By default, chosen from the options below.", type=click.Choice(SECURITY_PROTOCOLS)
    ),
    "kafka_sasl_mechanism": _option("How to log in.", type=click.Choice(SASL_MECHANISMS)),
    "kafka_username": _option("The SASL user."),
    "kafka_password": _option("The SASL password. Give it in a variable or file, which `ps` does not show."),
    "kafka_ca_file": _option("The authority that signed the brokers' certificates.", metavar="PEM"),
    "kafka_cert_file": _option("Our own certificate, for brokers that ask for one.", metavar="PEM"),
    "kafka_key_file": _option("Its key.", metavar="PEM"),
    "kafka_key_password": _option("The key's password."),
    "kafka_compression": _option("The codec for what we write.", type=click.Choice(COMPRESSIONS)),
    "kafka_replication": _option("Replicas of a new topic: by default 3, or one a broker.", type=int),
    "kafka_session_seconds": _option("How long a silent classifier keeps its partitions.", type=float),
    "kafka_timeout_seconds": _option("How long a broker may take before it counts as down.", type=float),
}
TOPICS: Options = {
    "labeled_topic": _option("The topic to learn from.", metavar="NAME"),
    "unlabeled_topic": _option("The topic to classify.", metavar="NAME"),
    "predictions_topic": _option("The topic for predictions.", metavar="NAME"),
    "dead_letters_topic": _option("The topic for records that cannot be used.", metavar="NAME"),
    "review_topic": _option("The topic that --review writes to.", metavar="NAME"),
    "identity_topic": _option("The topic that records which model the store should hold.", metavar="NAME"),
    "topic_id_field": _option("Where a topic's records keep their id. A dot steps into an object."),
    "topic_title_field": _option("Where they keep their title."),
    "topic_text_field": _option("Where they keep their text."),
    "topic_labels_field": _option("Where they keep their labels."),
    "partitions": _option("Partitions for new unlabelled and prediction topics: the most classifiers."),
    "retention_days": _option("How long a new topic keeps its records.", type=float),
    "labeled_retention_days": _option("The same for a new labelled topic.", type=float),
    "lease_seconds": _option("How long after a learner or trainer dies another takes over.", type=float),
}
DECISION: Options = {
    "exclusive": _option("Return exactly one label.", is_flag=True),
    "loss_ratio": _option(
        "The cost of a missed label, in false alarms. LABEL=RATIO sets one label's.",
        metavar="[LABEL=]RATIO",
        multiple=True,
    ),
    "target_precision": _option(
        "Choose thresholds for this precision. LABEL=SHARE sets one label's.",
        metavar="[LABEL=]SHARE",
        multiple=True,
    ),
}
DETAIL: Options = {
    "all_scores": _option("Give every label's score, not only the top few.", is_flag=True),
    "explain": _option("Give the phrases, rules and terms behind each verdict.", is_flag=True),
}
# These are stored with the model, so they have no default here: one that is not given stays as it is.
LEARNING: Options = {
    "preset": _option("`paper` learns as Cohen and Singer did.", type=click.Choice(get_args(PresetName))),
    "phrase_words": _option("The most words in a phrase, from 1 to 4.", type=int),
    "beta": _option("What a wrong expert's weight is multiplied by.", type=float),
    "pool_megabytes": _option("The bound on the phrase pool. 0 means none.", type=int),
    "window_documents": _option("The most documents kept for retraining.", type=int),
    "window_megabytes": _option("The most text kept for retraining.", type=int),
    "remembered_ids": _option("How many documents back a duplicate is recognised.", type=int),
    "max_labels": _option("The most labels that the model has at once.", type=int),
    "rocchio_beta": _option("The weight of positive examples in a prototype.", type=float),
    "rocchio_gamma": _option(
        "The weight of negative examples in a prototype. It is 4 with `--preset paper`.", type=float
    ),
    "training_loss_ratio": _option("The cost of a miss when training RIPPER and Rocchio.", type=float),
    "negative_tests": _option("Let rules test that a word is absent.", is_flag=True),
    "seed": _option("Decides the order of `learn` and every random choice in retraining.", type=int),
    "encoder": _option(
        "The source of meaning: wordllama, none, or a sentence encoder from Hugging Face or a folder.",
        metavar="NAME_OR_FOLDER",
    ),
}
WORKER: Options = {
    "review": _option("Also write unsure documents to the review topic.", is_flag=True),
    "recent_documents": _option("How many classified documents back feedback by id can reach."),
    "checkpoint_seconds": _option("The least time between a busy learner's checkpoints.", type=float),
    "retrain_documents": _option("Retrain after this many changes; sooner while the model is young."),
    "retrain_seconds": _option("Retrain after this long if anything changed; likewise.", type=float),
    "accept_gap": _option("Go on with what is left, when labels or the model are lost.", is_flag=True),
    "stall_seconds": _option(
        "How long a role may be silent, or leave records waiting, before /healthz fails.", type=float
    ),
}
CONNECTION = LOCATION | KAFKA | TOPICS
# Every command takes these, but only `run --help` lists them.
BRIEF_CONNECTION = LOCATION | {name: details | {"hidden": True} for name, details in (KAFKA | TOPICS).items()}

learner_option = click.option(
    "--learner",
    type=click.Choice(LEARNERS),
    default="combined",
    show_default=True,
    help="Whose verdict to give.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(*groups: Options, connection: Options = BRIEF_CONNECTION) -> Callable[[Command], Command]:
    """Adds groups of options to a command, which gets them as one argument, `settings`."""
    options = {name: details for group in (connection, *groups) for name, details in group.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            command(settings=_gather({name: given.pop(name) for name in options}), **given)

        for name, details in reversed(options.items()):
            default = _default(name)
            flag = f"--{name.replace('_', '-')}"
            if details.get("is_flag") and name in LEARNING:
                flag += f"/--no-{flag[2:]}"
            click.option(flag, default=default, show_default=bool(default), **details)(gathered)
        return gathered

    return decorate


def _default(name: str) -> Any:
    if name in KAFKA:
        return getattr(KafkaOptions, name.removeprefix("kafka_"))
    return getattr(_DEFAULTS, name, None)


def _gather(values: dict[str, Any]) -> Settings:
    given = {name: value for name, value in values.items() if value is not None}
    overrides = {name: given.pop(name) for name in ModelSettings.__struct_fields__ if name in given}
    if overrides.get("pool_megabytes") == 0:
        overrides["pool_megabytes"] = None
    if overrides.get("encoder", TABLE) not in (TABLE, NO_ENCODER, ""):
        overrides["encoder"] = _usable_encoder(overrides["encoder"])
    loss_ratios = _by_label("--loss-ratio", given.pop("loss_ratio", ()))
    precisions = _by_label("--target-precision", given.pop("target_precision", ()))
    decision = Decision(
        exclusive=given.pop("exclusive", False),
        loss_ratio=loss_ratios.pop("", None),
        target_precision=precisions.pop("", None),
        label_loss_ratios=loss_ratios,
        label_target_precisions=precisions,
    )
    kafka = {name.removeprefix("kafka_"): given.pop(name) for name in KAFKA if name in given}
    return Settings(**given, kafka_options=kafka, decision=decision, model_overrides=overrides)


def _usable_encoder(name: str) -> str:
    """Tried before it is stored with the model, where every worker would stop at it."""
    from expert_pool.experts.meaning.space import load_encoder

    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    load_encoder(name)
    return name


def _by_label(option: str, texts: tuple[str, ...]) -> dict[str, float]:
    """A number with no label goes under the empty name."""
    try:
        return {label: float(number) for label, _, number in (text.rpartition("=") for text in texts)}
    except ValueError as error:
        raise click.BadParameter("give a number, or LABEL=NUMBER", param_hint=option) from error
