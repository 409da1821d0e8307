import itertools
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool import Document, ModelSettings
from expert_pool.features import characters as c
from expert_pool.features.featurizer import Featurizer
from expert_pool.features.limits import MAX_FIELD_CHARACTERS, MAX_TEXT_CHARACTERS, clipped_fields
from expert_pool.features.phrases import EXPERT, TERM

SCRIPTS = "aB 9.-éÉßΣς中国のカ한กีาहि\u0301\u00ad\u200b\ufe0f£😀ﬁＡ\0"


def phrases_of(settings=None, roles=EXPERT | TERM, **document):
    batch = Featurizer(settings or ModelSettings()).batch([Document(**document)])
    return {
        batch.spelled(place): phrase for place, phrase in enumerate(batch.phrases) if phrase["roles"] & roles
    }


def keys_of(text):
    return sorted(phrase["key"] for phrase in phrases_of(text=text).values())


def words_of(text):
    return [words for _, words in phrases_of(ModelSettings(phrase_words=1), text=text)]


def plain_words(text):
    """The tokeniser's twin."""
    runs, previous = [], c.SEPARATOR
    for character in unicodedata.normalize("NFKC", text).casefold():
        kind = c._kind(character, digits=True)
        if kind == c.INVISIBLE or (kind == c.MARK and previous == c.SEPARATOR):
            continue
        if kind == c.MARK or kind == previous == c.LETTER:
            runs[-1][1] += character
        elif kind != c.SEPARATOR:
            runs.append([kind == previous == c.SYLLABLE, character])
        previous = previous if kind == c.MARK else kind
    return [runs[place - 1][1] + run if overlaps else run for place, (overlaps, run) in enumerate(runs)]


@given(st.text(SCRIPTS, max_size=40))
def test_words_are_those_of_the_plain_tokeniser(text):
    batch = Featurizer(ModelSettings(phrase_words=1)).batch([Document(text=text)])
    visible = [
        "".join(ch for ch in batch.spelled(place)[1] if c._kind(ch, True) != c.INVISIBLE)
        for place in range(len(batch.phrases))
    ]
    assert list(zip(visible, batch.phrases["count"].tolist(), strict=True)) == list(
        Counter(plain_words(text)).items()
    )


@given(st.lists(st.sampled_from(["ab", "c", "de", "f"]), max_size=9), st.integers(1, 4))
def test_phrases_are_every_ordered_choice_of_words_within_the_span(words, span):
    expected = {
        " ".join(words[place] if place in chosen else "?" for place in range(chosen[0], chosen[-1] + 1))
        for size in range(1, span + 1)
        for chosen in itertools.combinations(range(len(words)), size)
        if chosen[-1] - chosen[0] < span
    }
    batch = Featurizer(ModelSettings(phrase_words=span)).batch(
        [Document(text="other"), Document(text=" ".join(words))]
    )
    assert sorted(batch.spelled(place)[1] for place in range(1, len(batch.phrases))) == sorted(expected)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Café NOIR", "cafe\u0301 noir"),
        ("Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδος"),
        ("İstanbul", "istanbul"),
        ("vi\u00ada\u200bgra", "viagra"),
        ("ﬁnal ＡＢＣ", "final abc"),
        ("wheat, corn", "“wheat”\u00a0corn"),
    ],
)
def test_spellings_of_one_text_have_the_same_phrases(one, other):
    assert keys_of(one) == keys_of(other)


def test_marks_are_kept():
    assert words_of("हिन्दी भाषा") == ["हिन्दी", "भाषा"]
    assert keys_of("résumé") != keys_of("resume")


def test_scripts_without_spaces_are_split():
    assert {"中", "中国", "国经", "经济"} <= {words for _, words in phrases_of(text="中国经济")}
    assert words_of("東京のカメラ") == ["東", "京", "の", "カメラ"]
    assert set(words_of("ข้าว")) - {"ข้"} <= set(words_of("ราคาข้าวสูง"))


def test_a_title_word_counts_as_itself_and_as_text_and_a_field_word_only_as_itself():
    found = phrases_of(title="Wheat", text="rice", fields={"from": "rice"})
    assert set(found) == {("title", "wheat"), (None, "wheat"), (None, "rice"), ("from", "rice")}
    assert len({phrase["key"] for phrase in found.values()}) == 4


def test_the_paper_preset_keeps_only_letters_and_drops_stop_words():
    found = phrases_of(ModelSettings.of_preset("paper"), EXPERT, text="The 3 drivers killed by IRA")
    assert {words for _, words in found} == {"drivers", "killed", "ira", "drivers killed", "killed ira"}


@pytest.mark.parametrize("unit", ["a£", "a ", "ﷺ", "\ud800x", "中"])
def test_the_densest_texts_fit_and_are_cut_at_the_limit(unit):
    text = unit * MAX_TEXT_CHARACTERS
    found = phrases_of(ModelSettings(phrase_words=4), title=text, text=text + " beyond")
    assert found
    assert (None, "beyond") not in found


@given(st.dictionaries(st.text("ab", min_size=1, max_size=3), st.integers(0, 15_000)))
def test_fields_are_cut_to_the_limit_once_and_short_ones_stay_whole(lengths):
    fields = {name: "x" * length for name, length in lengths.items()}
    kept = clipped_fields(fields)
    assert sum(len(name) + len(value) for name, value in kept.items()) <= MAX_FIELD_CHARACTERS
    assert clipped_fields(kept) == kept
    assert all(kept[name] == value for name, value in fields.items() if len(value) < 1000)


@pytest.mark.parametrize("span", [1, 2, 4])
def test_the_densest_title_has_room_for_all_its_phrases(span):
    title = "".join(letter + sign for letter, sign in zip("abcdefgh", "£¢¥©®°¤¦", strict=True))
    batch = Featurizer(ModelSettings(phrase_words=span)).batch([Document(title=title)])
    assert len(batch.phrases) == batch.starts[-1] >= 32
