"""The options and output handling that the analysis commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from prov_belief.analysis.analyst import Analyst, analyze_subgraph_first
from prov_belief.analysis.influences import DEFAULT_FACTOR, DEFAULT_THRESHOLD
from prov_belief.analysis.results import AnalysisResult
from prov_belief.analysis.timeline.results import Timeline
from prov_belief.assessment import Name
from prov_belief.cli.formatting import add_format_options, get_table_name, print_result
from prov_belief.cli.inputs import Callback, Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import print_csv
from prov_belief.cli.progress import show_progress
from prov_belief.inference import Settings
from prov_belief.wording import to_lines
from prov_belief.wording.timelines import build_csv_table


@dataclass(frozen=True)
class AnalysisRequest:
    """The inputs, inference settings and output options of an analysis command."""

    inputs: Inputs
    settings: Settings
    format: str
    show_all: bool

    def create_analyst(self) -> Analyst:
        """Read all inputs."""
        quads, domain = self.inputs.quads, self.inputs.domain
        with show_progress("lineage"):
            return Analyst(quads, self.settings, domain)

    def run_analysis(
        self, analyze: Callable[[Analyst], AnalysisResult], names: Sequence[Name]
    ) -> None:
        """Print the result of ``analyze``, then the notes. Exit with status 1 on invalid data.

        Args:
            names: The nodes that the analysis is about. Of a store, only their components are read.
        """

        def analyze_with_progress(analyst: Analyst) -> AnalysisResult:
            with show_progress("analysing"):
                return analyze(analyst)

        subgraph = self.inputs.read_store_subgraph(names)
        result, analyst = analyze_subgraph_first(
            analyze_with_progress,
            None if subgraph is None else Analyst(subgraph, self.settings),
            self.create_analyst,
        )
        if self.format == "csv" and isinstance(result, Timeline) and not get_table_name():
            print_csv(*build_csv_table(result))
        else:
            print_result(result, self.format, lambda: to_lines(result, self.show_all))
        report_and_exit([*analyst.notes, *result.notes])


def add_analysis_options(callback: Callback) -> Callback:
    """Add the input files and shared options to a command, as its argument ``request``."""

    @add_format_options
    @click.option("--all", "show_all", is_flag=True, help="Show every row of each table.")
    @add_input_options
    @add_inference_options
    @wraps(callback)
    def call_with_request(
        inputs: Inputs, settings: Settings, format: str, show_all: bool, **arguments: Any
    ) -> None:
        callback(request=AnalysisRequest(inputs, settings, format, show_all), **arguments)

    return call_with_request


def add_subject_options(callback: Callback) -> Callback:
    """Add the arguments ``subject`` (``--claim``), ``threshold`` and ``factor`` to a command."""
    subject = click.option(
        "--claim",
        "--entity",
        "subject",
        required=True,
        metavar="NAME",
        help="A claim, a question or an entity: its IRI, prefixed name or label.",
    )
    threshold = click.option(
        "--threshold",
        type=float,
        metavar="P",
        default=DEFAULT_THRESHOLD,
        show_default=True,
        help="The belief at which the conclusion changes.",
    )
    factor = click.option(
        "--factor",
        type=float,
        metavar="X",
        default=DEFAULT_FACTOR,
        show_default=True,
        help="Vary the odds of each prior and rating by this factor, up and down.",
    )
    return subject(threshold(factor(callback)))
