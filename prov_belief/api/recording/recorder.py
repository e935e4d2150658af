"""The public ``Recorder`` class."""

import os
import re
import warnings
from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any, Self
from uuid import NAMESPACE_URL, uuid4, uuid5

from rdflib import PROV, RDF, RDFS, Graph, Literal, URIRef
from rdflib.term import Node

from prov_belief.api.inputs import to_quads
from prov_belief.api.namespace import PB
from prov_belief.api.recording.content import describe_content
from prov_belief.api.recording.files import RdflibTriple, is_file_name, is_path
from prov_belief.api.recording.names import get_display_name, resolve_name
from prov_belief.api.recording.ratings import (
    CLAIM_KEYWORDS,
    parse_claim_values,
    parse_estimate,
    parse_probability,
    parse_ratings,
    to_literal,
)
from prov_belief.api.recording.statements import (
    has_statements,
    list_reports,
    set_estimate,
    set_statement,
)
from prov_belief.api.recording.steps import Step
from prov_belief.api.recording.unused_ratings import UnusedRatingDetector
from prov_belief.api.recording.writer import Entities, GraphWriter, is_text, to_list
from prov_belief.assessment import Assessment, Name, QuantityResult, add_profile, assess_quads
from prov_belief.errors import UsageError
from prov_belief.formats import from_rdflib, to_rdflib
from prov_belief.formats.tables.nodes import MINTED_PREFIXES
from prov_belief.instants import parse_instant, to_datetime
from prov_belief.quads import Quads
from prov_belief.stores.plugin import ProvBeliefStore
from prov_belief.terms import DEFAULT_GRAPH

# A source may be called "example.com", so only these endings make a missing file an error.
_DATA_FILE_NAME = re.compile(
    r".*\.(?:[ct]sv|txt|jsonl?|parquet|xlsx?|xml|pdf|py|md)", re.IGNORECASE
)


class Recorder:
    """Writes steps, reports and ratings to a graph. On a live store, each call is atomic.

    A node is an rdflib term, a ``prov`` name or record, a full IRI, or a name with a prefix that
    the graph binds. A file is a path, and becomes the node ``urn:hash::sha256:HEX`` of its content.
    So do text, bytes, a NumPy array and a data frame. A claim or a source may have a plain name,
    which denotes the same node as in a spreadsheet.

    Ratings are keywords: ``accuracy``, ``sensitivity``, ``specificity``, ``trust``, ``combine``
    (such as ``"all"``), ``at_least``, ``independent``, ``first_hand``, ``fault_rate`` and
    ``detectability``.

    Args:
        graph: Any rdflib Graph or Dataset, or the directory of a store on disk, which is created if
            need be. By default a new live store in memory.
        profile: Bundled default ratings to add, such as ``"pipeline"``.
    """

    def __init__(
        self, graph: Graph | str | os.PathLike[str] | None = None, *, profile: str | None = None
    ) -> None:
        if profile is not None:
            add_profile(Quads(), profile)  # An unknown name must not leave a store open.
        self._owns_graph = not isinstance(graph, Graph)
        self.graph = graph if isinstance(graph, Graph) else Graph(ProvBeliefStore())
        if isinstance(graph, str | os.PathLike):
            self.graph.open(os.fspath(graph), create=True)
        for prefix, namespace in {"pb": PB, **MINTED_PREFIXES}.items():
            if self.graph.store.namespace(prefix) is None:
                self.graph.bind(prefix, namespace, override=False)
        self._writer = GraphWriter(self.graph)
        self._unused_ratings = UnusedRatingDetector(self.graph)
        if profile is not None:
            self._add_profile(profile)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, if this Recorder opened it."""
        if self._owns_graph:
            self.graph.close()

    def content(self, value: Any, label: str | None = None, *, source: Name | None = None) -> Node:
        """Record text, bytes, an array or a data frame as an entity, and return its node.

        Only its hash is stored. Here a string is text, even if it reads as a path or an IRI.

        Args:
            label: By default its kind and the start of its hash.
            source: The agent that it is attributed to.
        """
        node, triples = describe_content(value)
        if label is not None:
            triples.append((node, RDFS.label, Literal(label)))
        if source is not None:
            triples.append((node, PROV.wasAttributedTo, self._resolve_agent(source, triples)))
        with self._writer.open_transaction():
            self._writer.add_triples(triples)
            self._writer.add_deferred_usages(node)
        return node

    def step(
        self,
        label: str | None = None,
        *,
        inputs: Entities = None,
        outputs: Entities = None,
        agent: Name | None = None,
        plan: Entities = None,
        **ratings: Any,
    ) -> Step:
        """Record an activity, as a context manager that yields its IRI or as a decorator.

        Inputs are hashed when the step starts and outputs when it ends, so the block may append
        to a list of outputs. A step that raises is recorded as failed, with its partial outputs.

        Args:
            label: For a decorator, the function's name by default.
            inputs: For a decorator, by default the arguments that are paths of files, bytes,
                arrays or data frames, or nodes or text that the graph has as entities; except
                those that only name the destination of an output.
            outputs: By default the inputs that changed and, for a decorator, the paths, nodes and
                content that the function returns and the path arguments that it creates.
            agent: The agent that runs the step.
            plan: The script, recipe or prompt that the step follows, which is not evidence.
        """
        if callable(label):
            raise UsageError("step must be called to make a decorator: @recorder.step().")
        values = parse_ratings(ratings)
        triples: list[RdflibTriple] = []
        agent_node = None if agent is None else self._resolve_agent(agent, triples)
        return Step(self._writer, label, inputs, outputs, agent_node, triples, plan, values)

    def report(
        self,
        claim: Name,
        holds: bool = True,
        *,
        source: Name | None = None,
        confidence: float | None = None,
        derived_from: Entities = (),
        corrects: Entities = (),
        entity: Entities = None,
        label: str | None = None,
        time: str | date | None = None,
    ) -> Node:
        """Add a report that asserts ``claim``, or denies it if not ``holds``. Return its node.

        Args:
            source: The agent that the report is attributed to.
            confidence: The probability that the report gives to its statement on this claim.
            derived_from: The report's inputs. A report without any is first-hand. The name of a
                source stands for its reports on ``claim``.
            corrects: The earlier version that the report replaces.
            entity: The node, file or content that makes the statement; by default a new node. Its
                previous statement on ``claim`` is replaced.
            label: The report's ``rdfs:label``; for a new node, "SOURCE on CLAIM" by default.
            time: When the report was made: a ``datetime``, a ``date`` or ISO 8601 text, in UTC
                unless it has a zone. By default the report is undated.
        """
        if holds not in (True, False):
            raise UsageError(
                f"holds must be True or False, got {holds!r}; pass a probability as confidence."
            )
        probability = None if confidence is None else parse_probability("confidence", confidence)
        write_statement = partial(set_statement, self.graph, holds=holds, confidence=probability)
        return self._add_report(
            claim, write_statement, source, derived_from, corrects, entity, label, time
        )

    def estimate(
        self,
        quantity: Name,
        value: float | None = None,
        *,
        minimum: float | None = None,
        maximum: float | None = None,
        source: Name | None = None,
        confidence: float | None = None,
        derived_from: Entities = (),
        corrects: Entities = (),
        entity: Entities = None,
        label: str | None = None,
        time: str | date | None = None,
    ) -> Node:
        """Add a report that gives ``quantity`` a ``value``, or else bounds. Return its node.

        Args:
            minimum: The inclusive lower bound; ``maximum`` is the upper one. The other arguments
                are those of ``report``.
        """
        numbers = parse_estimate(value, minimum, maximum)
        if confidence is not None:
            numbers[PB.probability] = to_literal(parse_probability("confidence", confidence))
        write_statement = partial(set_estimate, self.graph, numbers=numbers)
        return self._add_report(
            quantity, write_statement, source, derived_from, corrects, entity, label, time
        )

    def retract(self, report: Entities, *, time: str | date | None = None) -> None:
        """Withdraw ``report``, a node or the current content of a file, with all that it states.

        Args:
            time: When it was withdrawn. As of an earlier time it still counts; by default, never.

        Raises:
            UsageError: ``report`` states nothing.
        """
        time_literal = None if time is None else _make_time_literal(time)
        graph, node = self.graph, self._writer.resolve_entity(report, [])
        with self._writer.open_transaction():
            if not has_statements(graph, node):
                raise UsageError(
                    f"report must be an entity that states a claim, got {report!r}. "
                    "To disregard a source or an input, call rate(node, trust=0)."
                )
            graph.remove((node, PROV.invalidatedAtTime, None))
            graph.remove((node, PB.retracted, None))
            if time_literal is None:
                graph.add((node, PB.retracted, Literal(True)))
            else:
                graph.add((node, PROV.invalidatedAtTime, time_literal))

    def check(
        self,
        entity: Entities,
        passed: bool,
        label: str | None = None,
        *,
        sensitivity: float | None = None,
        specificity: float | None = None,
    ) -> Node:
        """Record a test of ``entity``, a node or the current content of a file. Return its node.

        Args:
            label: The name of the test. It replaces an earlier result of that name on ``entity``.
            sensitivity: The probability that it catches a detectable fault.
            specificity: The probability that it passes if it catches no fault.
        """
        if passed not in (True, False):
            raise UsageError(f"passed must be True or False, got {passed!r}.")
        values = parse_ratings({"sensitivity": sensitivity, "specificity": specificity})
        description: list[RdflibTriple] = []
        subject = self._writer.resolve_entity(entity, description)
        identifier = uuid4() if label is None else uuid5(NAMESPACE_URL, f"{subject} {label}")
        check = URIRef(identifier.urn)
        values |= {
            PB.checks: subject,
            PB.passed: Literal(bool(passed)),
            RDFS.label: None if label is None else Literal(label),
        }
        triples = [(check, name, value) for name, value in values.items() if value is not None]
        with self._writer.open_transaction():
            self.graph.remove((check, None, None))
            self._writer.add_triples(description + triples)
            self._writer.mark_current(description)
        return check

    def rate(self, node: Entities, **ratings: Any) -> None:
        """Set ``ratings`` on a source, process, class, file or content, replacing earlier values.

        A value of None removes a rating. A claim takes ``prior`` or ``verified`` instead.
        """
        triples: list[RdflibTriple] = []
        if ratings.keys() & CLAIM_KEYWORDS:
            values = parse_claim_values(ratings)
            subject = resolve_name(self.graph, node, "claim", triples)
        else:
            values, subject = parse_ratings(ratings), self._resolve_rated_node(node, triples)
        new_ratings = [
            (subject, name, value) for name, value in values.items() if value is not None
        ]
        with self._writer.open_transaction():
            for name in values:
                self.graph.remove((subject, name, None))
            self._writer.add_triples(triples + new_ratings)
        if new_ratings and ratings.keys().isdisjoint(CLAIM_KEYWORDS):
            self._unused_ratings.register_rating(subject)

    def belief(self, claim: Name) -> float | None:
        """Return the current belief in ``claim``, or None if it has none.

        A graph that is not a live store is assessed on every call.

        Warns:
            UserWarning: A node passed to ``rate`` is not mentioned by any report or step.
        """
        node = resolve_name(self.graph, claim, "claim", [])
        self._warn_of_unused_ratings()
        if isinstance(self.graph.store, ProvBeliefStore):
            return self.graph.store.live.get_local_belief(from_rdflib(node))
        return self._assess_node(Assessment.belief, node)

    def quantity(self, quantity: Name) -> QuantityResult | None:
        """Return the median and 95% interval of ``quantity``, or None if it is not in the graph.

        The graph is assessed on every call. Warns as ``belief`` does.
        """
        node = resolve_name(self.graph, quantity, "claim", [])
        self._warn_of_unused_ratings()
        return self._assess_node(Assessment.quantity, node)

    def integrity(self, entity: Entities) -> float | None:
        """Return P(no fault in the lineage of ``entity``), or None if it is not in the graph.

        A path denotes the current content of its file. Warns as ``belief`` does.
        """
        node = self._writer.resolve_entity(entity, [])
        self._warn_of_unused_ratings()
        return self._assess_node(Assessment.integrity, node)

    def _add_report(
        self,
        claim: Name,
        write_statement: Callable[[Node, Node], None],
        source: Name | None,
        derived_from: Entities,
        corrects: Entities,
        entity: Entities,
        label: str | None,
        time: str | date | None,
    ) -> Node:
        """Add a report with its provenance; ``write_statement`` takes its node and the claim's."""
        triples: list[RdflibTriple] = []
        writer, claim_node = self._writer, resolve_name(self.graph, claim, "claim", triples)
        time_literal = None if time is None else _make_time_literal(time)
        report = URIRef(uuid4().urn) if entity is None else writer.resolve_entity(entity, triples)
        values: list[tuple[Node, Node]] = [(RDF.type, PROV.Entity)]
        for relation, inputs in (
            (PROV.wasDerivedFrom, derived_from),
            (PROV.wasRevisionOf, corrects),
        ):
            for item in to_list(inputs):
                values += ((relation, n) for n in self._resolve_input(item, claim_node, triples))
        agent = None if source is None else self._resolve_agent(source, triples)
        if agent is not None:
            values.append((PROV.wasAttributedTo, agent))
        with writer.open_transaction():
            writer.add_triples(triples)
            if label is not None or entity is None:
                values.append((RDFS.label, Literal(label or self._build_label(agent, claim_node))))
            writer.add_triples((report, name, value) for name, value in values)
            writer.add_deferred_usages(report)
            write_statement(report, claim_node)
            if time_literal is not None:
                self.graph.set((report, PROV.generatedAtTime, time_literal))
        return report

    def _assess_node[Result](
        self, get_result: Callable[[Assessment, Node], Result], node: Node
    ) -> Result | None:
        assessment = assess_quads(to_quads(self.graph), allow_empty=True)
        try:
            return get_result(assessment, node)
        except UsageError:
            return None

    def _warn_of_unused_ratings(self) -> None:
        for message in self._unused_ratings.iter_warnings():
            warnings.warn(message, stacklevel=3)

    def _resolve_agent(self, name: Name, triples: list[RdflibTriple]) -> Node:
        agent = resolve_name(self.graph, name, "source", triples)
        self._unused_ratings.register_agent(agent)
        return agent

    def _resolve_rated_node(self, value: Any, triples: list[RdflibTriple]) -> Node:
        """Return the source named ``value``, unless that is a file, a node or recorded content."""
        if type(value) is str:
            is_file = os.path.isfile(value) or _DATA_FILE_NAME.fullmatch(value)  # noqa: PTH113
            if not is_file and self._writer.is_entity(node := describe_content(value)[0]):
                return node
            if is_file and is_path(value):
                return self._writer.resolve_entity(value, triples)
        if isinstance(value, str | Integral):
            return resolve_name(self.graph, value, "source", triples)
        return self._writer.resolve_entity(value, triples)

    def _resolve_input(self, value: Any, claim: Node, triples: list[RdflibTriple]) -> list[Node]:
        """Return the entities that ``value`` stands for among the inputs of a report."""
        writer = self._writer
        is_name = is_text(value) and not os.path.isfile(value)  # noqa: PTH113
        if not is_name or writer.is_recorded_text(value):
            return [writer.resolve_entity(value, triples)]
        source = resolve_name(self.graph, value, "source", new_label := list[RdflibTriple]())
        if new_label and is_file_name(value):
            return [writer.resolve_entity(Path(value), triples)]
        if new_label:  # A misspelt name would add a source.
            raise UsageError(
                f"{value[:80]!r} is neither a source nor text that has been recorded. "
                "Record it first with report, rate or content."
            )
        if reports := list_reports(self.graph, source, claim):
            return reports
        unseen = URIRef(uuid5(NAMESPACE_URL, f"{source} {claim}").urn)
        triples += (
            (unseen, PROV.wasAttributedTo, source),
            (unseen, RDFS.label, Literal(f"Unseen report of {value}")),
        )
        return [unseen]

    def _build_label(self, agent: Node | None, claim: Node) -> str:
        author = "Report" if agent is None else get_display_name(self.graph, agent)
        return f"{author} on {get_display_name(self.graph, claim)}"

    def _add_profile(self, name: str) -> None:
        """Add the ratings of the profile ``name``, except the defaults that the graph sets."""
        stated = (self.graph.triples((node, None, None)) for node in (PB.Process, PROV.Collection))
        quads = Quads(
            (from_rdflib(s), from_rdflib(p), from_rdflib(o), DEFAULT_GRAPH)
            for s, p, o in chain.from_iterable(stated)
        )
        stated_count = len(quads)
        add_profile(quads, name)
        added = islice(quads, stated_count, None)
        self._writer.add_triples((to_rdflib(s), to_rdflib(p), to_rdflib(o)) for s, p, o, _ in added)


def _make_time_literal(time: str | date) -> Literal:
    try:
        instant = parse_instant(time.isoformat() if isinstance(time, date) else str(time))
        return Literal(to_datetime(instant))
    except ValueError, OverflowError:
        raise UsageError(
            f"time must be a datetime, a date or ISO 8601 text such as 2024-03-01, got {time!r}."
        ) from None
