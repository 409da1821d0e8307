"""RIPPER on the whole vocabulary beside Weka's JRip on the 2,000 commonest words, on Reuters ModApte."""

import re
import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np

from benchmarks import corpora
from benchmarks.rule_learning import counts_of, index_of, words_of
from expert_pool.evaluation.metrics import Counts, Mask, label_matrix
from expert_pool.experts.ripper.learner import learn_rules
from expert_pool.features.terms import TermMatrix
from worker.cli.output import print_table

LABELS = ("acq", "crude", "grain")
JRIP_WORDS = 2000
SEEDS = 10


class Result(NamedTuple):
    seconds: float
    f1: float


def run_ripper(matrix: TermMatrix, truth: Mask, train: int, negative_tests: bool) -> Result:
    """The mean over several seeds. Each run pays for its own index, which a retrain builds only once."""
    test, results = index_of(matrix, train, matrix.document_count), []
    for seed in range(SEEDS + 1):
        start = time.process_time()
        rules = learn_rules(
            index_of(matrix, 0, train), truth[:train], negative_tests=negative_tests, seed=seed
        )
        results.append(Result(time.process_time() - start, counts_of(rules, test, truth[train:]).f1))
    return with_mean(results[1:])[-1]  # The first run may have compiled.


def run_jrip(weka: Path, words: Mask, truth: Mask, train: int) -> Result:
    """With its defaults, on dense two-valued attributes, which it need neither search for nor sort."""
    header = ["@relation reuters", *(f"@attribute a{n} {{0,1}}" for n in range(words.shape[1] + 1)), "@data"]
    lines = np.full((len(words), words.shape[1] + 1, 2), ord(","), np.uint8)  # A digit and a comma each.
    lines[:, :, 0], lines[:, -1, 1] = np.column_stack([words, truth]) + ord("0"), ord("\n")
    with TemporaryDirectory() as scratch:
        for name, rows in (("train", lines[:train]), ("test", lines[train:])):
            Path(scratch, f"{name}.arff").write_bytes("\n".join([*header, ""]).encode() + rows.tobytes())
        command = ["java", "-Xmx3g", "-XX:+UseSerialGC", "-cp", str(weka), "weka.classifiers.rules.JRip"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        output = subprocess.check_output(
            [*command, "-t", "train.arff", "-T", "test.arff"], cwd=scratch, text=True
        )
        cpu_seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    # Its own clock counts waiting on a busy machine, and CPU time counts reading the files: take the lesser.
    own_seconds = float(re.findall(r"Time taken to build model: ([\d.]+)", output)[0])
    (_, alarms), (misses, hits) = re.findall(r"(\d+) +(\d+) \| +[ab] = ", output)[-2:]
    return Result(min(own_seconds, cpu_seconds), Counts(int(hits), int(alarms), int(misses)).f1)


def commonest_words(matrix: TermMatrix, train: int) -> Mask:
    frequencies = matrix.frequencies(np.arange(matrix.document_count) < train)
    keep = np.zeros(matrix.term_count, np.bool_)
    keep[np.argsort(-frequencies, kind="stable")[:JRIP_WORDS]] = True
    common = matrix.with_terms(keep)
    words = np.zeros((common.document_count, common.term_count), np.bool_)
    words[np.arange(common.document_count).repeat(np.diff(common.indptr)), common.terms] = True
    return words


@click.command(help=__doc__)
@click.option("--weka", type=click.Path(exists=True, resolve_path=True), default="/usr/share/java/weka.jar")
@click.option("--jobs", default=2, show_default=True, help="How many copies of JRip to run at once.")
def main(weka: Path, jobs: int) -> None:
    corpus = corpora.load("reuters-modapte")
    matrix, train = words_of(corpus), len(corpus.train)
    truths = label_matrix(corpus.train + corpus.test, LABELS).T.copy()
    results = {
        "RIPPER": [run_ripper(matrix, truth, train, False) for truth in truths],
        "RIPPER, negative tests": [run_ripper(matrix, truth, train, True) for truth in truths],
    }
    words = commonest_words(matrix, train)
    with ProcessPoolExecutor(jobs) as pool:
        runs = [pool.submit(run_jrip, weka, words, truth, train) for truth in truths]
        jrip = results["JRip"] = [run.result() for run in runs]

    rows = []
    for name, by_label in results.items():
        labelled = zip((*LABELS, "mean"), with_mean(by_label), with_mean(jrip), strict=True)
        rows += [[name, label, *ours, round(peer.seconds / ours.seconds)] for label, ours, peer in labelled]
    print(
        f"RIPPER chose from {index_of(matrix, 0, train).terms_in_use:,} words, and JRip from {JRIP_WORDS:,}."
    )
    print_table(["Learner", "Label", "CPU seconds", "Test F1", "Times JRip's speed"], rows)


def with_mean(results: list[Result]) -> list[Result]:
    return [*results, Result(*map(mean, zip(*results, strict=True)))]


if __name__ == "__main__":
    main()
