import random

import pytest

from expert_pool import Document
from tests.stories import stories
from worker.monitoring.tagging import MOVE_LIMIT, Count, TaggingRecord


def moves(shares, seconds_a_batch):
    """The move after each batch of 20 documents, which are tagged by chance."""
    record, chance = TaggingRecord(), random.Random(0)
    for number, share in enumerate(shares):
        tagged = sum(chance.random() < share for _ in range(20))
        record = record.then(Count(20, tagged), number * seconds_a_batch)
        yield summary.move if (summary := record.summary()) else 1


@pytest.mark.parametrize("seconds_a_batch", [0.01, 3600])
@pytest.mark.parametrize("share", [0, 0.01, 0.4, 0.99])
def test_chance_alone_is_no_move(share, seconds_a_batch):
    assert max(moves([share] * 1000, seconds_a_batch)) < MOVE_LIMIT / 2


@pytest.mark.parametrize("seconds_a_batch", [0.01, 3600])
@pytest.mark.parametrize(("before", "after"), [(0.4, 0.01), (0.5, 1), (0.99, 0.1)])
def test_a_sharp_move_shows_within_a_thousand_documents(before, after, seconds_a_batch):
    assert max(moves([before] * 500 + [after] * 50, seconds_a_batch)) > MOVE_LIMIT


def test_a_new_share_becomes_usual_with_days_and_not_with_documents_alone():
    shares = [0.4] * 2000 + [0.01] * 1000
    assert list(moves(shares, 0.01))[-1] > MOVE_LIMIT > list(moves(shares, 3600))[-1]


def test_status_says_when_a_stream_stops_being_tagged(cli):
    def classified(documents):
        cli("send", records=documents)
        cli("run", "--until-idle", "--role", "classifier")
        return cli("status").stdout

    others = [Document(text=f"minutes of the meeting {number}", labels=[]) for number in range(1030)]
    cli("learn", records=stories(90) + others[:30])
    shown = classified(stories(2000, 100, labeled=False))
    assert "100% of documents lately, and usually 100%" in shown
    assert "Attention" not in shown
    shown = classified([Document(text=document.text) for document in others[30:]])
    assert "and usually 67%" in shown
    assert "The share of documents tagged has fallen sharply" in shown
