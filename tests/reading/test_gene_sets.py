import pytest

from tagmine_services.errors import InputError
from tagmine_services.reading.gene_sets import read_gene_sets
from tests.support.data import shared
from tests.support.files import source, workbook

SETS = {"eye": {"Rho", "Crx", "NA"}, "liver": {"Alb", "Crx"}}
PAIRS = [("eye", "Rho"), ("eye", "Crx"), ("eye", "NA"), ("liver", "Alb"), ("liver", "Crx")]
OBO = """format-version: 1.2

[Term]
id: GO:1
name: root

[Term]
id: GO:2
name: middle
is_a: GO:1 ! root

[Term]
id: GO:3
name: leaf
alt_id: GO:33
relationship: part_of GO:2 ! middle
relationship: regulates GO:4 ! other

[Term]
id: GO:4
name: other

[Term]
id: GO:5
is_obsolete: true

[Typedef]
id: part_of
is_a: GO:4
"""


def gaf(*annotations):
    rows = [
        ["DB", f"id{gene}", gene, qualifier, term, *"rE", "", "P", "", f"y{gene}", *"ptds", "", ""]
        for gene, qualifier, term in annotations
    ]
    return "!gaf-version: 2.2\n" + "".join("\t".join(row) + "\n" for row in rows)


def sets_in(file, ontology=None):
    table, _ = read_gene_sets(source(file), source(ontology))
    sets = {}
    for row in table.to_pylist():
        assert row["member"] not in sets.setdefault(row["set"], set())
        sets[row["set"]].add(row["member"])
    return sets


@pytest.mark.parametrize(
    "file",
    [
        'eye\tthe 5" eye, mostly\tRho\tCrx\tNA\tRho / liver\t\tAlb\tCrx\t\t',
        "eye,na,Rho,Crx,NA\r\nliver,na,Alb,Crx,\r\n".encode("utf-16"),
        "eye\t\tRho,1.0\tCrx,1.0\tNA,1.0 / liver\t\tAlb,1.0\tCrx,1.0",
        " / ".join(f"{name}\t{gene}" for name, gene in PAIRS),
        " / ".join(f"{gene},{name}" for name, gene in PAIRS),
        "My sets /  / Gene;Pathway / " + " / ".join(f"{gene};{name}" for name, gene in PAIRS),
        "set,description,member / " + " / ".join(f"{name},x,{gene}" for name, gene in PAIRS),
        "term\tgenes / eye\tRho, Crx, NA / liver\tAlb;Crx",
        workbook(sets=[("gs_name", "gene_symbol"), *PAIRS]),
    ],
)
def test_the_same_sets_in_many_forms(file):
    assert sets_in(file) == SETS


def test_a_set_or_a_gene_named_like_a_heading_is_no_header():
    assert sets_in("module,Rho / module,run / module,Crx") == {"module": {"Rho", "run", "Crx"}}
    assert sets_in("set\tgenes\tg1\tg2 / b\tna\tg3") == {"set": {"g1", "g2"}, "b": {"g3"}}


def test_annotations_spread_to_ancestors():
    file = gaf(
        ("A", "", "GO:33"),
        ("B", "enables", "GO:2"),
        ("C", "NOT|enables", "GO:3"),
        ("D", "", "GO:5"),
    )
    assert sets_in(file, OBO) == {"GO:1": {"A", "B"}, "GO:2": {"A", "B"}, "GO:3": {"A"}}
    assert sets_in(file) == {"GO:33": {"A"}, "GO:2": {"B"}, "GO:5": {"D"}}


def test_a_cycle_in_the_ontology_ends():
    cyclic = OBO.replace("name: root", "is_a: GO:3")
    assert sets_in(gaf(("A", "", "GO:1")), cyclic) == {f"GO:{n}": {"A"} for n in (1, 2, 3)}


def test_real_files():
    folder = shared("data/formats")
    assert len(sets_in(folder / "hallmark_v7.0.symbols.gmt")) == 50
    assert len(sets_in(folder / "enrichr_GO_BP_2021.gmt")) == 300
    own = sets_in(folder / "goa_yeast.gaf")
    spread = sets_in(folder / "goa_yeast.gaf", folder / "goslim_generic_cut.obo")
    assert spread["GO:0005575"] > own["GO:0005575"]


@pytest.mark.parametrize(
    ("file", "ontology", "what"),
    [
        (OBO, None, "not a GAF"),
        (gaf(("A", "", "GO:1")), "nothing here", r"no \[Term\]"),
        ("Rho / Crx", None, "lists no members"),
        ("gene,a,b / G1,1,0 / G2,3,4", None, "table of counts"),
    ],
)
def test_the_wrong_file(file, ontology, what):
    with pytest.raises(InputError, match=what):
        sets_in(file, ontology)


def test_terms_are_the_sets_even_where_they_outnumber_the_genes():
    table, _ = read_gene_sets(source("cell cycle,A / cell death,A / eye growth,B"), None)
    assert table["member"].to_pylist() == ["A", "A", "B"]
