"""The data for a page: an assessed graph, with display names for its nodes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from urllib.parse import unquote

from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.results import Named
from prov_belief.assessment import Assessment, ClaimResult, EntityResult, QuantityResult
from prov_belief.formats.tables.nodes import MINTED_NAMESPACE, is_minted
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.inference import DomainVariable, Settings
from prov_belief.notes import Note
from prov_belief.provenance import ClaimVariable
from prov_belief.quads import Quads
from prov_belief.report.formatting import get_link_host
from prov_belief.terms import Term, get_text, is_iri, is_literal
from prov_belief.vocabulary import prov

_MAX_LABEL_LENGTH = 300
_MAX_IRI_LENGTH = 40
_MIN_SUFFIX_LENGTH = 12
_MAX_RELABELLED_NODES = 1000
_WORD = re.compile(r"\S*[^\s.,;:]")
_BRACKETED = re.compile(r"<[^<>\s]+>")
_GRADE_CLASS = re.compile(r"pb:(Reliability|Credibility)([A-F1-6])")
_CELL_REFERENCE = re.compile(r", (?:sheet |row \d+, column )")
_UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_HASH = re.compile(r"([0-9a-f]{8})[0-9a-f-]{16,}", re.IGNORECASE)


class ReportData(AnalysisContext):
    """An analysis context with its assessment. Its explanations use the page's display names."""

    def __init__(
        self,
        quads: Quads,
        settings: Settings,
        domain: Sequence[DomainVariable],
        assessment: Assessment,
    ) -> None:
        super().__init__(quads, settings, domain)
        # Both read the same quads, so they number the nodes alike.
        self.assessment, self.integrities = assessment, assessment.integrities
        self._display_names: dict[int, Named] = {}
        self._focus_label: str | None = None

    def get_named(self, node: int) -> Named:
        if node not in self._display_names:
            self._display_names[node] = self._build_display_name(node)
        if self._focus_label is None:
            return self._display_names[node]
        return self._shorten_name(node, self._focus_label)

    def get_answer_label(self, answer: int) -> str:
        """Return the label of ``answer`` without that of its question."""
        if (value := self._remove_question(answer)) is not None:
            return _truncate_text(value, _MAX_LABEL_LENGTH)
        label = super().get_named(answer).label
        return label if label.isdecimal() else self.get_named(answer).label

    @contextmanager
    def omit_from_labels(self, variable_node: int) -> Iterator[None]:
        """Omit the label of ``variable_node`` from those of its answers and reports."""
        self._focus_label = super().get_named(variable_node).label
        try:
            yield
        finally:
            self._focus_label = None

    def relabel_note(self, note: Note) -> Note:
        """Return ``note`` with display names. A problem keeps the names used in the data."""
        if note.is_problem:
            return note
        nodes = map(self.get_node, filter(self.has_node, note.nodes[:_MAX_RELABELLED_NODES]))
        labels = {self.nodes.format_node(node): self.get_named(node).label for node in nodes}
        message = _WORD.sub(lambda match: labels.get(match[0], match[0]), note.message)
        return replace(note, message=message)

    @cached_property
    def files(self) -> list[str]:
        """The names of the input files, without sheet or cell references."""
        return list(
            dict.fromkeys(_CELL_REFERENCE.split(origin)[0] for origin in self.quads.origins)
        )

    @cached_property
    def has_failures(self) -> bool:
        """Whether a check or a run has failed."""
        integrities = self.integrities
        return bool(integrities.model.suites.is_failed.any() or integrities.faults.is_failed.any())

    def is_claim_verified(self, claim: ClaimResult) -> bool:
        return self.is_verified(self.get_node(claim.claim))

    def get_relation(self, predicate: Term) -> Relation:
        """Return the (subject, object) pairs of ``predicate``, even if the model ignores it."""
        if (term_id := self.quads.get_id(predicate)) is None:
            return EMPTY_RELATION
        subjects, _, objects, _ = self.quads.rows[self.quads.rows[:, 1] == term_id].T
        return Relation.from_columns(
            self.nodes.node_by_id[subjects], self.nodes.node_by_id[objects]
        )

    def find_by_display_name(self, name: object) -> str | None:
        """Return the IRI of the only claim or entity with the display name ``name``, or None."""
        nodes = {*self.tables.relations.entities, *self.tables.claims.by_node}
        matches = [node for node in nodes if self.get_named(node).label == name]
        if len(matches) == 1 and is_iri(self.nodes.terms[matches[0]]):
            identifier = self.get_named(matches[0]).iri
            return None if identifier == name else identifier
        return None

    def get_node(self, identifier: str) -> int:
        """Return the node for the IRI or blank node label ``identifier`` of a result."""
        return self._nodes_by_identifier[identifier]

    def has_node(self, identifier: str) -> bool:
        """Return whether ``identifier`` is that of an entity, activity, agent or claim."""
        return identifier in self._nodes_by_identifier

    def get_row_variable(self, claim: int) -> ClaimVariable:
        """Return the variable of ``claim``; or its quantity, if it is a range in a table's cell."""
        variable = self.tables.claims.by_node[claim]
        if variable.cells is not None and is_minted(self.nodes.terms[claim], "answer"):
            return self.tables.claims.by_node[variable.parents[0]]
        return variable

    @cached_property
    def quantities(self) -> dict[int, QuantityResult]:
        """The result of each quantity, by node."""
        return {self.get_node(result.quantity): result for result in self.assessment.quantities}

    def get_claim_result(self, node: int) -> ClaimResult | None:
        return self._claim_results.get(get_text(self.nodes.terms[node]))

    def get_entity_result(self, node: int) -> EntityResult | None:
        return self._entity_results.get(get_text(self.nodes.terms[node]))

    def _build_display_name(self, node: int) -> Named:
        identifier, label = super().get_named(node)
        if is_literal(self.nodes.terms[node]):
            label = _BRACKETED.sub(lambda match: _abbreviate_name(match[0]), label)
        elif grade := _GRADE_CLASS.fullmatch(label):
            label = f"{grade[1].lower()} grade {grade[2]}"
        elif label == self.nodes.format_node(node):
            label = unquote(_abbreviate_name(label)).removeprefix(":") or label
            if len(identifier) > _MAX_IRI_LENGTH and node in self.tables.statements.reports:
                # The site says more about a cited page than the end of its URL does.
                host = get_link_host(identifier)
                if host and host not in label and unquote(identifier).endswith(f"/{label}"):
                    label = f"{host}/…/{label}"
            if role := self._roles.get(node):
                label = role if self._role_counts[role] == 1 else f"{role} ({label})"
        if label.isdecimal():
            label = self._get_label_prefix(node) + label
        return Named(identifier, _truncate_text(_UUID.sub(r"\1…", label), _MAX_LABEL_LENGTH))

    def _shorten_name(self, node: int, variable_label: str) -> Named:
        """Reduce "question = answer" to the quoted answer, and "source on claim" to the source."""
        named, label = self._display_names[node], super().get_named(node).label
        if node in self.tables.claims.by_node or is_literal(self.nodes.terms[node]):
            is_own = label.startswith(variable_label) or is_literal(self.nodes.terms[node])
            if is_own and self._remove_question(node) is not None:
                return named._replace(label=f"“{self.get_answer_label(node)}”")
        elif label.endswith(f" on {variable_label}") and is_minted(
            self.nodes.terms[node], "report"
        ):
            source = label.removesuffix(f" on {variable_label}")
            source = _truncate_text("Source " * source.isdecimal() + source, _MAX_LABEL_LENGTH)
            return named._replace(label=source)
        return named

    def _remove_question(self, answer: int) -> str | None:
        """Return the value in a table's "question = value" or a fact's "subject property value"."""
        identifier, label = super().get_named(answer)
        if is_literal(self.nodes.terms[answer]):
            # A value or a range of a quantity that has no claim of its own.
            return label.rpartition(" = ")[2] if self.quantities and " = " in label else None
        prefix = super().get_named(self.get_row_variable(answer).node).label
        for separator in (
            (" = ", ": ", " ") if identifier.startswith(MINTED_NAMESPACE) else (" = ",)
        ):
            if label.startswith(prefix + separator):
                return label.removeprefix(prefix + separator)
        return None

    def _get_label_prefix(self, node: int) -> str:
        """Return the prefix for a numeric label, which alone would be mistaken for a value."""
        if variable := self.tables.claims.by_node.get(node):
            return "Claim " if node in variable.states else "Question "
        return "Source " if node in self.tables.relations.agents else ""

    @cached_property
    def _roles(self) -> dict[int, str]:
        """The port label of each entity. Workflow engines identify the data itself by a hash."""
        relation, had_role = self.tables.graph.get_relation, self.get_relation(prov("hadRole"))
        roles_by_entity: dict[int, str] = {}
        for qualifications in (
            relation(prov("entity")).inverse,
            relation(prov("qualifiedGeneration")),
        ):
            for entity, roles in qualifications.compose(had_role).edges.items():
                labels = (self.lookup.names.get_label(self.nodes.terms[role]) for role in roles)
                if label := min(filter(None, labels), default=None):
                    roles_by_entity[entity] = label
        return roles_by_entity

    @cached_property
    def _role_counts(self) -> Counter[str]:
        return Counter(self._roles.values())

    @cached_property
    def _nodes_by_identifier(self) -> dict[str, int]:
        relations, terms = self.tables.relations, self.nodes.terms
        kinds = (
            relations.entities,
            relations.activities,
            relations.agents,
            self.tables.claims.by_node,
        )
        return {get_text(terms[node]): node for nodes in kinds for node in nodes}

    @cached_property
    def _claim_results(self) -> dict[str, ClaimResult]:
        return {claim.claim: claim for claim in self.assessment.claims}

    @cached_property
    def _entity_results(self) -> dict[str, EntityResult]:
        return {entity.entity: entity for entity in self.assessment.entities}


def _abbreviate_name(name: str) -> str:
    """Shorten the hashes in ``name``, and reduce a long IRI to its last segments."""
    name = _HASH.sub(r"\1…", name)
    if len(name) <= _MAX_IRI_LENGTH or not name.startswith("<"):
        return name
    *parts, end = re.split(r"(?<=[/#])(?=.)", name[1:-1])
    while parts and len(end) < _MIN_SUFFIX_LENGTH:
        end = parts.pop() + end
    return end


def _truncate_text(text: str, max_length: int) -> str:
    """Collapse the whitespace in ``text``, and truncate it to ``max_length`` characters."""
    text = " ".join(text.split())
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
