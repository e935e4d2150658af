"""The default noise and bounds of years, temperatures, percentages and zeros."""

import pytest

import prov_belief
from prov_belief.assessment.quantities import format_estimate
from prov_belief.quantity_names import Scale, infer_scale
from tests.model.support import assess_turtle
from tests.quantities.support import (
    assess_values,
    compute_summary,
    format_reports,
    get_summary,
    parse_graph,
)

FUNCTIONAL = "<http://www.w3.org/2002/07/owl#FunctionalProperty>"


@pytest.mark.parametrize(
    ("claim", "values", "noise"),
    [
        ("Tuesday", [1987], 198.7),
        ("year of the moon landing", [1969], 2),
        ("moon landing", [1969, 1970, 1969, 196], 2),
        ("battle", ["1914-1918", "about 1916"], 2),
        ("yearFounded", [2000], 2),
        ("year of the fall of Rome", [476], 2),
        ("march", [2000], 200),
        ("march", ["1,969"], 196.9),
        ("laptop", ["$1999"], 199.9),
        ("death toll", [1969], 196.9),
        ("flights per year", [1969], 196.9),
        ("marchers", [1987], 198.7),
        ("Visitors", [1987], 198.7),
        ("units sold", [1987], 198.7),
        ("rainfall last year", [350], 35),
        ("rainfall to date", [350], 35),
        ("mean year", [1969.5], 196.95),
        ("temperature of the sun", [5772], 577.2),
    ],
)
def test_a_year_has_a_noise_of_two(claim, values, noise, tmp_path):
    default = assess_values(tmp_path, values, claim=claim)
    stated = assess_values(tmp_path, values, f"claim,noise\n{claim},{noise}", claim=claim)
    assert get_summary(default, claim) == pytest.approx(get_summary(stated, claim), abs=0.6)


@pytest.mark.parametrize(
    ("claim", "values", "tables", "expected"),
    [
        ("Tuesday", [1987], (), True),
        ("Tuesday", [1987, 1990], (), True),
        ("Tuesday", [1987], ("claim,noise\nTuesday,100",), False),
        ("Tuesday", ["1,987"], (), False),
        ("Tuesday", [2000], (), False),
        ("Tuesday count", [1987], (), False),
        ("year", [1987], (), False),
    ],
)
def test_possible_year_under_a_neutral_name_gets_a_note(claim, values, tables, expected, tmp_path):
    notes = assess_values(tmp_path, values, *tables, claim=claim).notes
    assert (
        any(note.kind == "ambiguous-year" and claim in note.message for note in notes) == expected
    )


def test_a_year_is_recognized_in_rdf():
    expected = compute_summary([2000], ":q pb:noise 2 .")
    assert compute_summary(['rdf:value "2000"^^xsd:gYear']) == expected
    fact = f":birthYear a {FUNCTIONAL} . [] rdf:subject :ada ; rdf:predicate :birthYear ;"
    graph = parse_graph(f"{fact} rdf:object 2000 ; prov:wasDerivedFrom :register .")
    (quantity,) = prov_belief.assess(graph).quantities
    assert (quantity.median, quantity.lower, quantity.upper) == pytest.approx(expected)


def test_a_stated_relative_noise_replaces_that_of_a_year():
    scaled = [1969 * value for value in compute_summary([1], ":q pb:relativeNoise 0.05 .")]
    assert compute_summary([1969], ":q pb:relativeNoise 0.05 .") == pytest.approx(scaled)


@pytest.mark.parametrize(("claim", "unit"), [("Oslo", " °C"), ("air temperature", "")])
def test_the_interval_of_a_temperature_moves_with_its_value(claim, unit, tmp_path):
    def compute_offsets(value):
        summary = get_summary(assess_values(tmp_path, [f"{value}{unit}"], claim=claim), claim)
        return [end - value for end in summary]

    assert compute_offsets(0.5) == pytest.approx(compute_offsets(20.5))
    assert compute_offsets(-0.5) == pytest.approx(compute_offsets(20.5))


@pytest.mark.parametrize(
    ("values", "is_limited"), [(["98%"], True), (["98%", "103%"], False), (["0.98"], False)]
)
def test_percentages_up_to_100_limit_the_interval(values, is_limited, tmp_path):
    assert (get_summary(assess_values(tmp_path, values), "size")[2] <= 1) == is_limited


def test_a_lone_zero_does_not_exclude_other_counts():
    result = assess_turtle(format_reports([0], ":some pb:quantity :q ; pb:minValue 1 ."))
    # The outlier's Cauchy tail is 0.1 x 0.321, and the near reading's 0.035 x 0.159; of 0.990.
    assert result.belief(":some") == pytest.approx(0.038, abs=0.002)
    assert result.quantity(":q").text == "0 (0 to 2)"


def test_only_a_reported_median_keeps_its_decimals():
    assert format_estimate(48.8584, 40.6342, 57.0826, (48.8584,)) == "48.8584 (41 to 57)"
    assert format_estimate(48.8584, 40.6342, 57.0826, (48.1234,)) == "49 (41 to 57)"


def test_an_interval_is_not_rounded_to_a_point():
    assert format_estimate(1, 0.83, 1.17, (1.0,)) == "1 (0.83 to 1.17)"
    assert format_estimate(1, 1, 1, (1.0,)) == "1 (1 to 1)"


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("postalCode", Scale.IDENTIFIER),
        ("tracking_no", Scale.IDENTIFIER),
        ("lines of code", Scale.PLURAL),
        ("release year", Scale.YEAR),
        ("population in the year 2000", Scale.AMOUNT),
        ("bearing", Scale.UNKNOWN),
        ("phone price", Scale.AMOUNT),
        ("population of zip 90210", Scale.AMOUNT),
        ("price code", Scale.IDENTIFIER),
        ("phone number of the sales team", Scale.IDENTIFIER),
        ("Bank of England zip", Scale.IDENTIFIER),
        ("year the Beatles split", Scale.YEAR),
        ("birth of Charles Dickens", Scale.YEAR),
        ("census", Scale.UNKNOWN),
    ],
)
def test_names_imply_scales(name, scale):
    assert infer_scale(name) == scale


@pytest.mark.parametrize("is_declared", [False, True])
def test_the_numbers_of_an_identifier_property_are_labels(is_declared):
    turtle = f":zipCode a {FUNCTIONAL} ." + ":zipCode rdfs:subClassOf pb:Quantity ." * is_declared
    for value in (90210, 90212):
        turtle += f"""[] rdf:subject :office ; rdf:predicate :zipCode ; rdf:object {value} ;
            prov:wasDerivedFrom :directory{value} ."""
    assert bool(prov_belief.assess(parse_graph(turtle)).quantities) == is_declared
