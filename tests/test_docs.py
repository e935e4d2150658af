"""The snippets in the docs do what they show, and the docs cover the product.

Each page runs in its own directory, with a copy of ``examples`` and a small ``run.provn``.
By its fence, a block is:

- ``LANGUAGE NAME``: saved as the file NAME, before anything runs;
- ``console``: shell commands after ``$``, each with its output, in which ``...`` is any text.
  One that ends in ``&`` runs until the end of the page, on a free port;
- ``pycon``: a doctest, and ``python``: a script, all of a page in one namespace;
- ``turtle``: valid Turtle, without validation errors, and with the result of each ``# =>`` line;
- anything else, such as ``sh`` for commands that install or time: not run.
"""

import doctest
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import click
import pytest
import rdflib

import prov_belief
from prov_belief.cli.app import COMMANDS, app
from prov_belief.vocabulary import PB_NAMES, PREFIXES
from tests.console import Console

ROOT = Path(__file__).parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *DOCS]
DECLARATIONS = "".join(
    f"@prefix {name}: <{namespace}> .\n"
    for name, namespace in (PREFIXES | {"": "http://example.org/"}).items()
)
for_all_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@dataclass
class CodeBlock:
    language: str
    name: str
    text: str


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def parse_blocks(page):
    fences = re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```$", read_page(page), re.MULTILINE | re.DOTALL)
    return [CodeBlock(*fence) for fence in fences]


def run_doctest(text, names, page):
    test = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)[0]
    names.update(test.globs)


def check_turtle(text):
    graph = rdflib.Graph().parse(data=DECLARATIONS + text)
    problems = prov_belief.check(graph).problems
    # A fragment may lack the provenance, or the domain model, that it goes with.
    assert {problem.kind for problem in problems} <= {"no-provenance", "invalid-binding"}
    for node, term, expected in re.findall(r"^# => :(\w+) pb:(\w+) (\S+)", text, re.MULTILINE):
        prov_belief.assess(graph)
        value = graph.value(rdflib.URIRef(f"http://example.org/{node}"), prov_belief.PB[term])
        assert float(value) == pytest.approx(float(expected), abs=5e-4), text


@for_all_pages
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_snippets_produce_the_documented_output(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    Path("run.provn").write_text("document default <urn:run:> wasDerivedFrom(b, a) endDocument")
    blocks, names = parse_blocks(page), {"prov_belief": prov_belief, "rdflib": rdflib}
    for block in blocks:
        if block.name:
            Path(block.name).write_text(block.text, encoding="utf-8")
    with Console() as console:
        for block in blocks:
            text = console.replace_ports(block.text)
            if "pgmpy" in text:
                pytest.importorskip("pgmpy")
            match block.language, block.name:
                case "console", "":
                    console.run_block(text)
                case "pycon", "":
                    run_doctest(text, names, page)
                case "python", "":
                    exec(text, names)
                case "turtle", "":
                    check_turtle(text)


@for_all_pages
def test_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", read_page(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_page(target), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_the_readme_lists_every_page():
    assert not [page.name for page in DOCS if f"(docs/{page.name})" not in read_page("README.md")]


def test_ci_runs_the_test_command_of_the_readme():
    command = "python3 run.py test"
    assert command in parse_blocks("README.md")[0].text.splitlines()
    assert command in read_page(".ci/run")


def test_the_vocabulary_page_has_every_term():
    assert set(re.findall(r"`pb:(\w+)`", read_page("docs/vocabulary.md"))) == set(PB_NAMES)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_options_are_documented(name):
    assert f"`{name}`" in read_page("docs/commands.md")
    mentioned = set(re.findall(r"--?\w[\w-]*", " ".join(map(read_page, DOCS))))
    options = app.get_command(click.Context(app), name).params
    missing = [
        option.opts
        for option in options
        if isinstance(option, click.Option) and mentioned.isdisjoint(option.opts)
    ]
    assert not missing
