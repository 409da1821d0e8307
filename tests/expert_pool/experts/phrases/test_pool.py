import random

import numpy as np
import pytest

from expert_pool import Classifier, Document, ModelSettings, Rebuild
from expert_pool.errors import ExpertPoolError
from expert_pool.experts.phrases import PAGES, packing
from expert_pool.experts.phrases.eviction import evict
from expert_pool.experts.phrases.table import ABANDONED, ARENA_END, ERA, NEXT_PAGE

SMALL = ModelSettings(pool_megabytes=1, window_documents=300, remembered_ids=200)


def noise(count, seed=0):
    """Ever new words under labels that cannot be learned, partly grouped, so that every path is busy."""
    chance = random.Random(seed)
    return [
        Document(
            id=f"{seed}-{number}",
            text=" ".join(f"w{int(chance.paretovariate(0.3)) % 50_000}" for _ in range(40)),
            labels=[f"l{number // 100 if number % 1000 < 200 else chance.randrange(40)}"],
        )
        for number in range(count)
    ]


def as_dictionary(pool):
    """The table's twin: each key's level, era and cells."""
    found = {}
    for page in filter(None, map(pool.pack_page, range(PAGES))):
        (_, phrases, cells), _ = packing.from_bytes(page, 1000)
        rows = np.split(cells, phrases["length"].astype(int).cumsum()[:-1])
        found |= {
            key: (level, era, row.tolist())
            for (key, _, level, era), row in zip(phrases.tolist(), rows, strict=True)
        }
    return found


def reloaded(model):
    copy = Classifier()
    copy.restore_state(model.state())
    for page in random.Random(0).sample(range(PAGES), PAGES):
        copy.pool.apply(model.pool.pack_page(page))
    for name, table in model.tables.items():
        copy.tables[name].apply(dict(sorted(table.items())))
    return copy


def test_the_pool_depends_only_on_the_order_of_the_records():
    records = noise(3000)
    records[1500:1500] = [Document(id="0-1499", add_labels=["l3"]), Rebuild(), records[1200]]
    whole = Classifier(SMALL)
    outcomes = whole.learn(records)

    pieces, start, chance, piece_outcomes = Classifier(SMALL), 0, random.Random(1), []
    while start < len(records):
        size = chance.choice([1, 7, 100, 600])
        piece_outcomes += pieces.learn(records[start : start + size])
        start += size
        if size == 600:
            pieces = reloaded(pieces)
            pieces.track_changes()
        elif size == 7:
            pieces.retrain()
    assert whole.pool.counts[ERA] > 0
    assert (pieces.pool.digest(), piece_outcomes) == (whole.pool.digest(), outcomes)
    for name in ("window", "ledger"):
        assert list(pieces.tables[name].entries) == list(whole.tables[name].entries)


def test_the_digest_tells_pools_apart():
    one, other = Classifier(), Classifier()
    one.learn(noise(20))
    other.learn(noise(20)[::-1])
    assert one.pool.digest() != other.pool.digest()


def test_a_follower_of_the_changes_has_the_same_pool_through_evictions():
    leader, follower = Classifier(SMALL), Classifier(SMALL)
    leader.track_changes()
    for seed in range(12):
        leader.learn(noise(250, seed))
        estimate, changes = leader.pool.changed_bytes, leader.pool.take_changes()
        assert len(changes) <= estimate + 16
        follower.pool.apply(changes)
    assert leader.pool.counts[ERA] > 0
    assert follower.pool.digest() == leader.pool.digest()
    assert follower.pool.size_bytes == leader.pool.size_bytes
    assert leader.pool.take_changes() == b""


def test_memory_levels_off_under_the_bound():
    model = Classifier(SMALL)
    for seed in range(8):
        model.learn(noise(1500, seed))
        assert model.pool.size_bytes < 1.05 * 2**20
        counts, lengths = model.pool.table.counts, model.pool.table.slots["length"]
        in_rows = sum(1 << (length - 1).bit_length() for length in lengths[lengths > 0].tolist())
        assert counts[ARENA_END] == 1 + in_rows + counts[ABANDONED] < 1.3 * in_rows + 2**20


def test_a_lower_bound_holds_at_once():
    model = Classifier()
    model.learn(noise(3000))
    model.track_changes()
    assert model.pool.size_bytes > 2**21
    model.configure(SMALL)
    assert 2**19 < model.pool.size_bytes <= 2**20


def test_closing_the_gaps_between_rows_changes_no_phrase():
    model = Classifier(SMALL)
    model.learn(noise(1000))
    before, table = as_dictionary(model.pool), model.pool.table
    table.counts[ABANDONED] = 2**21
    end = table.counts[ARENA_END]
    model.pool.make_room(0, 0)
    assert table.counts[ARENA_END] < end
    assert (table.counts[ABANDONED], as_dictionary(model.pool)) == (0, before)


def test_eviction_drops_the_least_worthy_eighth_of_a_page_and_nothing_else():
    model = Classifier()
    model.learn(noise(1500))
    before, table = as_dictionary(model.pool), model.pool.table
    table.counts[[ERA, NEXT_PAGE]] = 0, PAGES - 20
    for _ in range(20):
        evict(table, model.pool.size_bytes - 1)

    expected = dict(before)
    for page in range(PAGES - 20, PAGES):
        worths = {key: level + 2 * bool(row) for key, (level, _, row) in before.items() if key >> 54 == page}
        cutoff = sorted(worths.values())[(len(worths) - 1) // 8]
        for key in (key for key, worth in worths.items() if worth <= cutoff):
            del expected[key]
    assert len(expected) < len(before)
    assert as_dictionary(model.pool) == expected
    assert model.pool.phrase_count == len(expected)


def test_damaged_phrases_are_refused():
    model = Classifier()
    model.track_changes()
    model.learn(noise(5))
    changes = model.pool.take_changes()
    for damaged in (changes[:-3], changes[:16] + b"\xff" * 4 + changes[20:]):
        with pytest.raises(ExpertPoolError, match="stored phrases"):
            Classifier().pool.apply(damaged)
