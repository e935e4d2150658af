"""Quantities in spreadsheets."""

import json
import random
from itertools import product
from math import inf

import pytest

import prov_belief
from prov_belief.dates import Convention
from prov_belief.formats.tables.numbers import parse_numeric_value
from tests.cli.running import run_cli
from tests.quantities.support import REGRESSIONS, assess_values, get_summary, load_tables


def assess_regression(*names, **options):
    return prov_belief.assess(prov_belief.load(*(REGRESSIONS / name for name in names)), **options)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["17", "17.0", "+17", "about 17", "~17", "c. 17", "17 or so", "1.7e1"],
            (17, 17, False, ""),
        ),
        (["1,200,000", "1 200 000", "1.2 million", "1200k", "1.2E+06"], (1.2e6, 1.2e6, False, "")),
        (["$1.2m", "$1,200,000", "$1.2 million"], (1.2e6, 1.2e6, False, "$")),
        (["17 km", "17km"], (17, 17, False, "km")),
        (["15%", "15 percent"], (0.15, 0.15, False, "%")),
        (
            ["15-20", "15 \u2013 20", "15 to 20", "Between 15 and 20", "17.5 ± 2.5"],
            (15, 20, False, ""),
        ),
        (["-5--2", "-5 to -2", "\u22125 to \u22122"], (-5, -2, False, "")),
        (["1-2 million", "1 million to 2 million"], (1e6, 2e6, False, "")),
        (["15-20 km", "15 km to 20 km"], (15, 20, False, "km")),
        (
            ["At least 10", "10+", ">= 10", "≥10", "10 or more", "no fewer than 10"],
            (10, inf, False, ""),
        ),
        (["more than 10", "over 10", ">10"], (10, inf, True, "")),
        (["up to 10", "at most 10", "10 or fewer", "no more than 10"], (-inf, 10, False, "")),
        (["under 10", "fewer than 10", "<10"], (-inf, 10, True, "")),
        (["(020)", "499,-", "499.-", "(0.5", "(0.5-"], None),
        (["dozens", "2-1", "3rd", "1.2.3", "B12", "12:30", "5 km to 9 kg", "17 or 18", ""], None),
    ],
)
def test_numbers_are_read_as_typed(texts, expected):
    assert {text: parse_numeric_value(text, Convention.POINT) for text in texts} == dict.fromkeys(
        texts, expected
    )


@pytest.mark.parametrize(
    ("values", "is_quantity"),
    [
        ([3, 17], True),
        ([1.5, 2], True),
        (["at least 3", 4], True),
        ([17, "dozens"], True),
        ([17, 18, "garbled"], True),
        ([0, 3, 12], False),
        ([-1, 1, 2], False),
        (["02134", 90210], False),
        (["555-1234", "555-1230"], False),
        (["500-1000", "750-1250"], True),
        (["14-21", "14-21", "21-14"], False),
        (["1980s", "1990s"], False),
        ([20200102, 20200103], False),
        (["7:15 a.m.", "7:20 a.m."], False),
        (["2026-03-01", "2026-03-02"], False),
        ([1984, "Animal Farm"], False),
        (["15 km", "15 kg"], False),
        (["$100", "€100"], False),
        (["12C", "14F"], False),
        (["0°C", "1°C"], True),
        (["0%", "100%"], True),
        (["before 1900", 1890], True),
    ],
)
def test_the_kind_is_guessed(values, is_quantity, tmp_path):
    result = assess_values(tmp_path, values)
    assert bool(result.quantities) == is_quantity
    assert any(note.kind == "guessed-quantity" for note in result.notes) == is_quantity


@pytest.mark.parametrize("name", ["Size", "pb:Question"])
def test_a_kind_overrides_the_guess(name, tmp_path):
    as_category = assess_values(tmp_path, [30, 40], f"node,kind\n{name},category")
    assert not as_category.quantities
    assert "size = none of these" in [claim.label for claim in as_category.claims]
    as_quantity = assess_values(tmp_path, [3, 4], f"claim,kind\n{name},Quantity")
    assert get_summary(as_quantity, "size")[0] == 3.5
    assert not as_quantity.notes


@pytest.mark.parametrize(
    ("values", "kinds", "message"),
    [
        ([3], "sise,quantity", 'no table has a claim "sise"'),
        ([3], "size,quantity\nsize,code", "has two kinds"),
        ([3], "size,amount\npb:Question,code", 'got "amount"'),
        (["15 km", "15 kg"], "size,quantity", "Write them all in one unit"),
    ],
)
def test_an_unusable_kind_is_an_error(values, kinds, message, tmp_path):
    with pytest.raises(prov_belief.ProvBeliefError, match=message):
        assess_values(tmp_path, values, f"claim,kind\n{kinds}")


@pytest.mark.parametrize(
    ("values", "factor"),
    [
        (["8,848", "8,850", "8,844"], 1),
        (["8.848", "8850", "8844"], 1),
        (["8,848 m", "8850", "about 8844m"], 1),
        (["8,848", "8,85", "8,844"], 1e-3),
        (["88.48%", "88.5", "88.44 %"], 1e-4),
    ],
)
def test_spellings_give_the_same_estimate(values, factor, tmp_path):
    expected = get_summary(assess_values(tmp_path, [8848, 8850, 8844]), "size")
    actual = get_summary(assess_values(tmp_path, values), "size")
    assert actual == pytest.approx([factor * value for value in expected])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["15 km", "15000 m", "15.5 Kilometres", "16 km"], ["15 km", "15.0km", "15.5 km", "16 km"]),
        (["15 km", "16 km", "9-10 miles"], ["15 km", "16 km", "14.4841-16.0934 km"]),
        (["20°C", "21 C", "68 °F", "22 degrees C"], ["20°C", "21°C", "20°C", "22°C"]),
        (["90 min", "1.6 h", "at least 1 h"], [90, 96, "at least 60"]),
        (["80 m2", "82 m2", "0.0081 hectares"], [80, 82, 81]),
        (["$100", "100 USD", "105 dollars"], [100, 100, 105]),
        (["15 per cent", "16%", 17], ["15%", "16%", "17%"]),
        (["5 tons", "5000 kg", "5 tonnes"], [5, 5.51156, 5.51156]),
    ],
)
def test_units_are_converted_to_the_first_one(values, expected, tmp_path):
    actual = get_summary(assess_values(tmp_path, values), "size")
    assert actual == pytest.approx(get_summary(assess_values(tmp_path, expected), "size"))


@pytest.mark.parametrize(
    ("claim", "values", "expected"),
    [
        ("users", ["1.2M", "1.3M"], [1_200_000, 1_300_000]),
        ("users", ["1.2B", "900M", "1100m"], [1_200_000_000, 900_000_000, 1_100_000_000]),
        ("users", ["1.2M users", "1.3m users", 1_250_000], [1_200_000, 1_300_000, 1_250_000]),
        ("users", ["2 lakh", "0.21 mln", "2200 hundred"], [200_000, 210_000, 220_000]),
        ("height", ["1.2m", "1.3m"], [1.2, 1.3]),
        ("height", ["1.2 m tall", 1.3], [1.2, 1.3]),
        ("concentration", ["0.5 M", "0.6 M"], [0.5, 0.6]),
        ("temperature", ["300K", "310K"], [300, 310]),
        ("cost", ["$1-2m", "1.3m USD", "$1.2MM"], ["1000000-2000000", 1_300_000, 1_200_000]),
        ("size", ["200 ± 5%", 205], ["190-210", 205]),
        ("size", ["70 kg ± 10%", "72 kg"], ["63-77", 72]),
        ("size", ["52 ± 3%", "51%"], ["49-55%", "51%"]),
        ("size", ["50000 ± 2k", 51_000], ["48000-52000", 51_000]),
        ("size", ["5 ± 0.2 million", 5_100_000], ["4800000-5200000", 5_100_000]),
    ],
)
def test_multipliers_and_margins_equal_plain_numbers(claim, values, expected, tmp_path):
    actual, plain = (assess_values(tmp_path, v, claim=claim) for v in (values, expected))
    assert get_summary(actual, claim) == pytest.approx(get_summary(plain, claim))


@pytest.mark.parametrize(
    ("name", "count", "lowest", "draw_value", "is_quantity"),
    [
        ("office", 30, 10**4, lambda rng, truth: truth, False),
        ("office", 30, 10**4, lambda rng, truth: truth + (rng.random() < 0.2), False),
        ("office", 1, 10**9, lambda rng, truth: truth + rng.randrange(99), False),
        ("office", 30, 10**4, lambda rng, truth: round(truth * rng.gauss(1, 0.01)), True),
        ("office", 1, 10**9, lambda rng, truth: round(truth * rng.gauss(1, 0.01)), True),
        ("office", 30, 10**4, lambda rng, truth: round(truth, -2), True),
        ("office", 30, 10**4, lambda rng, truth: truth // 10 ** (truth % 2), True),
        ("population", 30, 10**4, lambda rng, truth: truth, True),
    ],
)
def test_integers_of_one_width_are_identifiers(
    name, count, lowest, draw_value, is_quantity, tmp_path
):
    rng, lines = random.Random(0), ["source,claim,value"]
    for index in range(count):
        truth = rng.randrange(2 * lowest, 9 * lowest)
        lines += (f"{source},{name} {index},{draw_value(rng, truth)}" for source in "ABC")
    result = prov_belief.assess(load_tables(tmp_path, "\n".join(lines)))
    assert len(result.quantities) == count * is_quantity
    assert ("guessed-category" in [note.kind for note in result.notes]) != is_quantity


def test_a_long_outlier_is_no_identifier(tmp_path):
    assert assess_values(tmp_path, [26705, 98765432123], claim="Watertown").quantities
    amounts = "".join(f"A,town {index},{7**index + 13}\n" for index in range(1, 7))
    amounts += "".join(f"A,village {index},{100 + index}\n" for index in range(9))
    table = f"source,claim,value\n{amounts}A,Watertown,98765432123"
    assert len(prov_belief.assess(load_tables(tmp_path, table)).quantities) == 16


def test_nearby_surveys_beat_two_blogs():
    result = assess_regression("near-numbers.csv")
    assert 8848 <= get_summary(result, "height")[0] <= 8849
    assert len(result.claims) == 6
    assert result.belief("height = 884") < 0.01


def test_bounds_support_the_value_within_them():
    result = assess_regression("at-least.csv")
    assert result.quantity("toll").text == "17 (16 to 19)"
    beliefs = [result.belief(f"toll = {text}") for text in ("17", "15-20", "at least 10")]
    assert 0.5 < beliefs[0] < beliefs[1] < beliefs[2]


def test_the_toll_of_a_log_follows_its_corrections():
    names = "event-log.csv", "event-grades.csv"
    final = assess_regression(*names)
    assert get_summary(final, "death toll")[0] == 17
    assert any('"dozens"' in note.message for note in final.notes)
    earlier = assess_regression(*names, as_of="2026-03-02")
    assert get_summary(earlier, "death toll")[0] == 4
    assert {claim.answer for claim in earlier.claims if claim.question} == {"0", "4"}


def test_sources_with_no_trust_change_no_belief():
    base, extended = map(assess_regression, ("zero-trust-base.csv", "zero-trust.csv"))
    for name in ("toll = 12", "toll = 17"):
        assert extended.belief(name) == pytest.approx(base.belief(name), abs=1e-12)
    assert get_summary(extended, "toll")[0] == 17


def test_every_format_shows_the_estimate():
    path = REGRESSIONS / "at-least.csv"
    text = run_cli("assess", path).stdout
    assert ["toll", "17", "(16", "to", "19)", "5"] in map(str.split, text.splitlines())
    assert "toll = 17" not in text
    assert "toll = 17" in run_cli("assess", path, "--all").stdout
    (row,) = json.loads(run_cli("assess", path, "--format", "json").stdout)["quantities"]
    assert (
        f",{row['median']},{row['lower']},{row['upper']}"
        in run_cli("assess", path, "--format", "csv").stdout
    )


@pytest.mark.parametrize(
    ("requirement", "status"),
    [
        ("toll >= 15", 0),
        ("toll >= 17", 3),
        ("toll < 1e3", 0),
        ("median of toll >= 17", 0),
        ("median of toll > 17", 3),
        ("median of toll >= 70%", 2),
        ("toll = at least 10 >= 0.99", 0),
        ("toll = 17 >= 17", 2),
    ],
)
def test_requirements_take_quantities(requirement, status):
    run_cli("assess", REGRESSIONS / "at-least.csv", "--require", requirement, status=status)


@pytest.mark.parametrize(("bound", "status"), [("> -10%", 0), ("< 150 %", 0), ("> -1%", 3)])
def test_percentage_bound_of_quantity_need_not_be_probability(tmp_path, bound, status):
    path = tmp_path / "growth.csv"
    path.write_text("source,claim,value\na,growth,-3%\nb,growth,-3%")
    run_cli("assess", path, "--require", f"growth {bound}", status=status)


@pytest.mark.parametrize("name", ["flights", "anaesthetists", "ms", "cf", "becker"])
def test_public_labels_stay_categories(name, shared, tmp_path):
    lines = (shared / "ground-truth" / name / "reports.csv").read_text().splitlines()
    columns = [",".join(line.split(",")[:3]) for line in lines[:3000]]
    assert not prov_belief.assess(
        load_tables(tmp_path, "\n".join(columns)), strict=False
    ).quantities


@pytest.mark.parametrize(
    ("title", "get_wrong_value", "is_quantity"),
    [
        ("value", lambda rng, truth: rng.randrange(100), False),
        ("value", lambda rng, truth: abs(truth + rng.randint(-9, 9)), True),
        ("label", lambda rng, truth: rng.choice([-1, truth + 1]), False),
    ],
)
def test_class_ids_stay_categories(title, get_wrong_value, is_quantity, tmp_path):
    rng, lines = random.Random(0), [f"source,claim,{title}"]
    for truth, source in product(range(100), "ABC"):
        lines.append(
            f"{source},task {truth},{truth if rng.random() < 0.7 else get_wrong_value(rng, truth)}"
        )
    result = prov_belief.assess(load_tables(tmp_path, "\n".join(lines)))
    assert bool(result.quantities) == is_quantity
    assert title == "value" or all(claim.question for claim in result.claims)


@pytest.mark.parametrize(
    "claim",
    ["zip_code", "customerId", "fax", "order number", "bus", "HTTP status", "gate for Oslo"],
)
def test_the_name_of_a_code_keeps_a_category(claim, tmp_path):
    assert not assess_values(tmp_path, [90210, 90211], claim=claim).quantities


@pytest.mark.parametrize(
    ("claim", "values", "expected_kind"),
    [
        ("response", [404, 500, 404], "category"),
        ("response", [404, 403, 404], "category"),
        ("response", [401, 403], "category"),
        ("response", [200, 204, 404, 500], "category"),
        ("speed", [200, 300, 300], "quantity"),
        ("speed", [120, 120, 124], "quantity"),
        ("visitors", [200, 204], "quantity"),
        ("office", [90210, 10001], "category"),
        ("speed", [125, 187, 241], "quantity"),
        ("injured", [123, 187], "quantity"),
        ("minutes until next bus", [20, 24], "quantity"),
        ("office", [90210, 94110], "quantity"),
        ("office", [12000, 40000], "quantity"),
        ("death toll", [3, 4, 4], "quantity"),
        ("Everest", [884, 8848], "quantity"),
        ("visitors", [404, 512], "quantity"),
        ("room humidity", [41, 43], "quantity"),
        ("guests in room", [41, 43], "quantity"),
    ],
)
def test_codes_of_one_width_are_not_averaged(claim, values, expected_kind, tmp_path):
    result = assess_values(tmp_path, values, claim=claim)
    assert bool(result.quantities) == (expected_kind == "quantity")
    assert any(n.kind == f"guessed-{expected_kind}" and claim in n.message for n in result.notes)


@pytest.mark.parametrize(
    ("pool", "is_quantity"),
    [
        ([1010, 1011, 2040, 2041, 4100, 4101], False),
        ([90210, 90212, 94110, 94112], False),
        ([171, 172, 173, 174, 175, 176], True),
        ([105, 110, 115, 120, 125, 130], True),
        ([599, 649, 699, 749, 799, 849], True),
    ],
)
def test_sparse_values_that_recur_across_claims_are_codes(pool, is_quantity, tmp_path):
    names = [*(f"item {index}" for index in range(11)), "sundries"]
    rows = (
        f"S{source},{name},{pool[(index + source // 2) % len(pool)]}\n"
        for index, name in enumerate(names)
        for source in range(3)
    )
    result = prov_belief.assess(load_tables(tmp_path, "source,claim,value\n" + "".join(rows)))
    assert len(result.quantities) == is_quantity * len(names)


@pytest.mark.parametrize("nominal_values", [(120, 230), (250, 330, 750)])
def test_measurements_around_a_few_nominal_values_are_quantities(nominal_values, tmp_path):
    rows = (
        f"S{source},unit {index},{nominal_values[index % len(nominal_values)] + error}\n"
        for index in range(30)
        for source, error in enumerate((0, 0, index % 5 - 2))
    )
    result = prov_belief.assess(load_tables(tmp_path, "source,claim,value\n" + "".join(rows)))
    assert len(result.quantities) == 30


@pytest.mark.parametrize(
    ("values", "expected_median"),
    [
        (["(99)", "(99)", "(99)", "(100)"], -99),
        (["(1200)", "(1200)", "(1,200.5)"], -1200),
        (["12-", "12-", "12.1-"], -12),
        (["(1)", "(2)", "(13)"], None),
        (["(1990)", "(1991)"], None),
        (["800-", "801-"], None),
    ],
)
def test_ambiguous_negative_needs_another_in_its_notation(values, expected_median, tmp_path):
    medians = [quantity.median for quantity in assess_values(tmp_path, values).quantities]
    assert medians == pytest.approx([expected_median] if expected_median else [], rel=0.005)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$(1,200)", -1200),
        ("($1.2m)", -1.2e6),
        ("\uff11\uff11\uff15\uff10\uff10", 11500),
        ("(0.5)", -0.5),
        ("(1,200)", -1200),
        ("0.5-", -0.5),
    ],
)
def test_fullwidth_digits_and_accounting_negatives_are_numbers(text, expected, tmp_path):
    assert assess_values(tmp_path, [text]).quantity("size").median == expected


@pytest.mark.parametrize(
    ("values", "median"),
    [
        (["1.3m", "1.3M", "1.2 million"], 1_300_000),
        (["12K", "12K", "11,000"], 12_000),
        (["8848m", "8848m", 8850], 8848),
        (["293K", "293K", 294], 293),
    ],
)
def test_a_letter_is_a_multiplier_where_only_that_fits(values, median, tmp_path):
    assert assess_values(tmp_path, values).quantity("size").median == median


@pytest.mark.parametrize(
    ("claim", "median", "has_note"),
    [
        ("population", 1_200_000, False),
        ("population in zone 3", 1_200_000, False),
        ("wave height", 1.2, False),
        ("width of toll road", 1.2, False),
        ("flood at toll bridge", 1.2, True),
        ("Dallas", 1.2, True),
    ],
)
def test_name_decides_between_metres_and_millions(claim, median, has_note, tmp_path):
    result = assess_values(tmp_path, ["1.2m", "1.2m", "1.3m"], claim=claim)
    assert result.quantity(claim).median == median
    assert any(note.kind == "ambiguous-unit" for note in result.notes) == has_note


@pytest.mark.parametrize(
    "claim", ["question number 7", "price level", "severity", "sales region", "opinion on price"]
)
def test_small_integers_are_grades_unless_named_like_amounts(claim, tmp_path):
    assert not assess_values(tmp_path, [3, 4, 4], claim=claim).quantities


def test_a_table_with_over_a_thousand_distinct_values_is_assessed(tmp_path):
    result = assess_values(tmp_path, range(10_500, 11_601))
    assert result.quantity("size").median == pytest.approx(11_050, abs=5)
    assert len(result.claims) <= 500
    assert sum(claim.belief for claim in result.claims) < 1


def test_a_ratings_table_gives_the_noise(tmp_path):
    quantity = assess_values(tmp_path, [1969], "claim,noise\nsize,2").quantity("size")
    assert 1964 < quantity.lower < quantity.median == 1969 < quantity.upper < 1974


def test_a_noise_column_in_a_reports_table_is_no_rating(tmp_path):
    result = prov_belief.assess(load_tables(tmp_path, "source,claim,value,noise\nA,size,17,loud"))
    assert result.quantity("size").median == 17


def test_written_rdf_and_a_table_in_another_unit_are_not_pooled(tmp_path):
    paths = {name: tmp_path / f"{name}.csv" for name in ("first", "metres", "kilometres")}
    rows = "a,depth,5 km\nb,depth,5.2 km", "c,depth,4900 m", "c,depth,4.9 km"
    for path, text in zip(paths.values(), rows, strict=True):
        path.write_text(f"source,claim,value\n{text}\n")
    run_cli("assess", paths["first"], "-o", written := tmp_path / "first.ttl")
    stderr = run_cli("assess", written, paths["metres"], status=1).stderr
    assert '"depth" has values in km and m' in stderr
    with_rdf, with_table = (
        get_summary(prov_belief.assess(prov_belief.load(first, paths["kilometres"])), "depth")
        for first in (written, paths["first"])
    )
    assert with_rdf == pytest.approx(with_table)
