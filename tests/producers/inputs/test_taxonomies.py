import json
import lzma
from pathlib import Path

import pytest

from expert_pool import DefineLabel
from expert_pool.errors import ExpertPoolError
from producers.inputs import Report
from producers.inputs.taxonomies import read_taxonomy
from producers.wire import Decoder, encode

EXPECTED = [
    DefineLabel("arts, culture", "01"),
    DefineLabel("cinema", "02", ["01"], "Films", ["movies", "film"]),
]
TURTLE = """@prefix s: <http://www.w3.org/2004/02/skos/core#> .
<scheme> a s:ConceptScheme ; s:prefLabel "Topics" .
<a> a s:Concept ; s:prefLabel "arts"@en-GB, "Kunst"@de ; s:narrower <b> .
<b> a s:Concept ; s:prefLabel "cinema"@en ; s:altLabel "film"@en, "Kino"@de ; s:scopeNote "Films"@en ;
    s:broader <http://elsewhere.example/x> .
<c> a s:Concept ; <http://www.w3.org/2002/07/owl#deprecated> true ;
    <http://purl.org/dc/terms/isReplacedBy> <b> .
"""
XML = """<?xml version="1.0"?><!DOCTYPE r:RDF [{}]>
<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:s="http://www.w3.org/2004/02/skos/core#">
<s:Concept r:about="urn:a"><s:prefLabel>&name;</s:prefLabel></s:Concept></r:RDF>"""


@pytest.mark.parametrize(
    "content",
    [
        'name,code,parent,description,synonyms\ncinema,02,"arts, culture",Films,"movies, film"\n'
        '"arts, culture",01,,,',
        "Our topics\n\nID;Label;Parent ID;Definition;Aliases\n"
        "01;arts, culture;NA;;\n;;;;\n02;cinema;01;Films;movies|film",
        '{"name": "arts, culture", "code": "01", "parent": null}\n'
        '{"name": "cinema", "code": "02", "parents": ["01"],'
        ' "description": "Films", "synonyms": ["movies", "film"]}',
    ],
)
def test_tables_and_json_lines(save, content):
    assert read_taxonomy(save("topics", content)) == EXPECTED
    assert [Decoder().decode(encode(record)) for record in EXPECTED] == EXPECTED


def test_shared_names_are_told_apart_and_a_missing_parent_is_noted(save):
    table = "name,code,parent\nsport,s,\nother,1,s\nother,2,trade\n"
    concepts = read_taxonomy(save("a.csv", table), report=(report := Report()))
    assert {one.label: one.parents for one in concepts} == {
        "sport": [],
        "other (sport)": ["s"],
        "other (2)": ["trade"],
    }
    assert "'trade', which the file does not define" in str(report.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no concepts"),
        ("a,b\n1,2\n", "no header has a `name` column"),
        ("name,code\na,1\n,2\n", "a:3: the concept has no name"),
        ("name,code\na,1\nb,1\n", "two concepts have the code '1'"),
        ("name,code\na,1.2E+07\n", "a spreadsheet has turned the code"),
        ("name,parent\na,b\nb,a\n", "below itself: a > b > a"),
        ("name,code,parent\na,1,\na,2,\nb,3,a\n", "several concepts are called 'a'"),
        ('{"text": "a story"}', "no `name` among the keys 'text'"),
        ('{"conceptSet": [{"uri": 3}]}', "not valid NewsCodes JSON"),
        (TURTLE[:-20], "not valid RDF.*line 7"),
        (TURTLE.splitlines()[0], "no SKOS concept"),
        (b"name\ncin\xe9ma\n", "--encoding"),
    ],
)
def test_a_fault_stops_the_import_and_is_named(save, content, message):
    with pytest.raises(ExpertPoolError, match=message):
        read_taxonomy(save("a", content))


def test_skos_in_a_language(save):
    assert read_taxonomy(save("a", TURTLE)) == [
        DefineLabel("arts", "a"),
        DefineLabel("cinema", "b", ["a"], "Films", ["film"]),
        DefineLabel("c", "c", ["b"], retired=True),
    ]
    assert read_taxonomy("a", "de")[:2] == [
        DefineLabel("Kunst", "a"),
        DefineLabel("cinema", "b", ["a"], "", ["Kino"]),
    ]
    with pytest.raises(ExpertPoolError, match="no names in 'fr', only in de, en, en-gb"):
        read_taxonomy("a", "fr")


def test_skos_opens_nothing_that_it_names(save, web):
    assert read_taxonomy(save("a", XML.format('<!ENTITY name "arts">'))) == [DefineLabel("arts", "urn:a")]
    concept = {"@id": "urn:a", "name": "arts"}
    context = {"name": "http://www.w3.org/2004/02/skos/core#prefLabel"}
    assert read_taxonomy(save("a", json.dumps({"@context": context, **concept}))) == [
        DefineLabel("arts", "urn:a")
    ]

    web.pages["/named"] = json.dumps({"@context": context})
    for address in (f"{web.url}/named", Path(save("named", web.pages["/named"])).resolve().as_uri()):
        with pytest.raises(ExpertPoolError, match="XML entity"):
            read_taxonomy(save("a", XML.format(f'<!ENTITY name SYSTEM "{address}">')))
        with pytest.raises(ExpertPoolError, match="context must be in the file"):
            read_taxonomy(save("a", json.dumps({"@context": address, **concept})))
        with_dtd = XML.replace("[{}]", f'SYSTEM "{address}"').replace("&name;", "arts")
        assert read_taxonomy(save("a", with_dtd)) == [DefineLabel("arts", "urn:a")]
    assert not web.requests
    with pytest.raises(ExpertPoolError, match="XML entity"):
        read_taxonomy(save("a", XML.format('<!ENTITY a "x"><!ENTITY name "&a;&a;">')))


def test_iptc_with_a_retired_concept_between_two_in_use(save):
    def concept(code, **more):
        return {"uri": f"urn:{code}", "qcode": f"x:{code}", "prefLabel": {"en-GB": code}, **more}

    concepts = [
        concept("c", broader=["urn:b"]),
        concept("b", broader=["urn:a"], retired="2020"),
        concept("a"),
    ]
    assert read_taxonomy(save("a.xz", lzma.compress(json.dumps({"conceptSet": concepts}).encode()))) == [
        DefineLabel("a", "x:a", uri="urn:a"),
        DefineLabel("c", "x:c", ["x:a"], uri="urn:c"),
        DefineLabel("b", "x:b", ["x:a"], uri="urn:b", retired=True),
    ]


def test_a_published_thesaurus(corpora):
    concepts = {one.label: one for one in read_taxonomy(corpora / "taxonomies/stw.ttl.xz") if not one.retired}
    assert len(concepts) > 6000
    assert (concepts["Costs"].synonyms, len(concepts["Costs"].parents)) == (["Cost"], 3)
