"""Turns the provenance of each reifier into reports on its facts.

A *citation* is one reifier's use of one source for one fact. Usually the source itself then asserts
the fact. A citation that has more to say, such as a date or an activity, gets a minted report.
"""

from functools import cached_property, reduce
from operator import or_

import numpy as np

from prov_belief.display import format_count
from prov_belief.fact_terms import CITATION_PREFIX, make_hash_iri
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import Relation
from prov_belief.notes import Note
from prov_belief.provenance.dialects import (
    DEPRECATED_RANK,
    HAS_ASSERTION,
    LINEAGE_PROPERTIES,
    REFERENCE_URL,
    REFERENCE_WORK,
    RETRACTS,
    TIME_PROPERTIES,
    WIKIBASE_RANK,
)
from prov_belief.provenance.facts.edit import GraphEdit
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Ratings
from prov_belief.provenance.relations import ProvRelations
from prov_belief.terms import make_boolean, make_literal
from prov_belief.vocabulary import SubjectType, pb, prov, rdf, select_properties, xsd

_ASSERTS, _ABOUT, _CONFIDENCE, _TYPE = pb("asserts"), pb("about"), pb("confidence"), rdf("type")
_ATTRIBUTION, _TRUE = prov("wasAttributedTo"), make_boolean(True)
_ONE = make_literal("1", xsd("integer"))
_RATINGS = tuple(map(pb, select_properties(SubjectType.RATED)))
_TIMES = (*TIME_PROPERTIES, prov("qualifiedGeneration"))
_WITHDRAWALS = (
    pb("retracted"),
    *map(prov, ("wasInvalidatedBy", "qualifiedInvalidation", "invalidatedAtTime")),
)


class CitationWriter:
    """Adds the reports of the reifiers to ``edit``.

    Args:
        claims: From each reifier to its claims.
        questions: From a claim to the question that it answers.
        claim_reifiers: The reifiers that stand for their claim, and so cannot be its report.
        denials: The reifiers that deny their fact.
        entities: The reifiers that stay entities, whatever links to them.
    """

    def __init__(
        self,
        graph: GraphIndex,
        relations: ProvRelations,
        edit: GraphEdit,
        *,
        claims: Relation,
        questions: Relation,
        claim_reifiers: IndexSet,
        denials: IndexSet,
        entities: IndexSet,
    ) -> None:
        self._graph, self._relations, self._edit = graph, relations, edit
        self._claims, self._questions = claims, questions
        self._reifiers, self._claim_reifiers = claims.subject_set, claim_reifiers
        self._denials, self._entities = denials, entities
        self._publications = graph.get_relation(HAS_ASSERTION).inverse
        self._ratings = Ratings(graph, relations)
        self._activities = relations.direct_generation.select_subjects(self._reifiers)
        self._sources = self._read_sources()
        authors = relations.attribution.select_subjects(self._reifiers)
        # The creator of a nanopublication answers for an assertion that has no provenance.
        creators = self._publications.compose(relations.attribution)
        described = IndexSet(self._sources.subjects, self._activities.subjects)
        self._authors = authors.fill_missing(creators.drop_subjects(described))

    def add_reports(self, statements: Relation, assertions: Relation) -> None:
        """Add the reports.

        Args:
            statements: From the data's own reports to the facts that they state anything about.
            assertions: From those reports to the claims that they assert.
        """
        edit, pairs = self._edit, self._claims
        authored = IndexSet(self._authors.subjects, self._activities.subjects).array
        # A reifier with no source is listed as its own.
        origins = self._sources.fill_missing(Relation.from_columns(authored, authored))
        # A source that states something about a pb:Claim is not also taken to assert it.
        own_claims = IndexSet(pairs.subjects[pairs.subjects == pairs.objects])
        indices, sources = (origins - statements.inverse.select_subjects(own_claims)).join(
            pairs.subjects
        )
        reifiers, claims = pairs.subjects[indices], pairs.objects[indices]
        is_own = reifiers == sources
        is_denial = self._mark_denials(reifiers, claims)
        steps = IndexSet(self._activities.subjects, self._rated_reifiers.array)
        is_step = ~is_own & steps.mark_members(reifiers)
        is_minted = is_step | (~is_own & self._annotated_reifiers.mark_members(reifiers))
        is_kept = ~self._mark_implied_denials(sources, claims, is_denial, ~is_minted)
        reifiers, sources, claims = reifiers[is_kept], sources[is_kept], claims[is_kept]
        is_own, is_step, is_minted = is_own[is_kept], is_step[is_kept], is_minted[is_kept]
        is_minted |= self._mark_conflicts(
            sources, claims, is_denial[is_kept], statements, assertions
        )
        is_minted |= is_own & ~self._self_reporting_reifiers.mark_members(reifiers)
        self._add_statements(sources[~is_minted], reifiers[~is_minted], claims[~is_minted])
        own_reports = IndexSet(reifiers[is_own & ~is_minted])
        # What a graph's other facts are must not change its results.
        completed = IndexSet(own_reports.array, self._entities.select_members(reifiers[is_own]))
        completed = IndexSet(self._claim_reifiers.drop_members(completed.array))
        self._complete_reports(Relation.from_columns(completed.array, completed.array))
        terms = self._graph.nodes.terms
        authors = self._select_label_nodes(own_reports.array, own_reports.array).tolist()
        edit.facts.authors = {terms[c]: terms[a] for c, a in zip(own_reports, authors, strict=True)}
        stating = self._find_subjects(*map(pb, ("asserts", "denies", "estimates")))
        graphs = self._entities.select_members(pairs.subjects[1:][np.diff(pairs.subjects) == 0])
        cited = IndexSet(stating.drop_members(np.concatenate((sources[~is_own], graphs))))
        edit.facts.sources = [terms[source] for source in cited]
        self._hide_reifiers(own_reports)
        self._report_unused_authors()
        self._report_unused_confidences(origins.subject_set)

        # Citations list only some of a source's topics, so the source's inputs may bear on these.
        relations = self._relations
        derived = IndexSet(relations.derivation.subjects, relations.generation.subjects)
        edit.add_relation(_ABOUT, statements.select_subjects(derived))
        is_about = derived.mark_members(sources) | (is_minted & ~is_own)
        edit.add_triples(sources[is_about], _ABOUT, claims[is_about])
        if is_minted.any():
            self._mint_reports(
                reifiers[is_minted], sources[is_minted], claims[is_minted], is_step[is_minted]
            )

    def _report_unused_authors(self) -> None:
        authors = self._authors.select_subjects(self._sources.subject_set)
        authors = authors.drop_subjects(self._activities.subject_set)
        if rated := list(IndexSet(authors.select_objects(self._ratings.rated_nodes).objects)):
            nodes = self._graph.nodes
            message = (
                f"The ratings of {nodes.format_nodes(rated)} do not apply to facts that cite a "
                "source, since that source asserts them. To rate the citing too, give it an "
                "activity with prov:wasGeneratedBy."
            )
            self._edit.notes.append(Note("citing-author", message, nodes.get_identifiers(rated)))

    def _report_unused_confidences(self, described: IndexSet) -> None:
        exempt = IndexSet(described.array, self._find_subjects(_ASSERTS, pb("denies")).array)
        reifiers = exempt.drop_members(self._find_subjects(_CONFIDENCE).array)
        if facts := list(IndexSet(self._claims.join(reifiers)[1])):
            message = (
                f"pb:confidence has no effect on {format_count(len(facts), 'fact')} with no source "
                "or author. Add prov:wasDerivedFrom or prov:wasAttributedTo, or use pb:prior."
            )
            identifiers = self._graph.nodes.get_identifiers(facts)
            self._edit.notes.append(Note("unused-annotation", message, identifiers))

    def _read_sources(self) -> Relation:
        """Return what each reifier was derived from, with the work in place of a reference."""
        graph, relations = self._graph, self._relations
        sources = relations.derivation.select_subjects(self._reifiers)
        sources = sources.drop_objects(relations.non_evidence)
        works = graph.get_relation(REFERENCE_WORK).fill_missing(graph.get_relation(REFERENCE_URL))
        if not works:
            return sources
        # A rated reference stays a source, which inherits its other ratings from the work.
        rated = works.select_subjects(self._ratings.rated_nodes)
        self._edit.add_relation(_ATTRIBUTION, rated)
        works -= rated
        return sources.drop_objects(works.subject_set) | sources.compose(works).drop_loops()

    def _get_variables(self, claims: IntArray) -> IntArray:
        indices, questions = self._questions.join(claims)
        variables = claims.copy()
        variables[indices] = questions
        return variables

    def _mark_denials(self, reifiers: IntArray, claims: IntArray) -> BoolArray:
        is_denial: BoolArray = self._denials.mark_members(reifiers) & (reifiers != claims)
        return is_denial

    def _mark_implied_denials(
        self, sources: IntArray, claims: IntArray, is_denial: BoolArray, is_plain: BoolArray
    ) -> BoolArray:
        """Return whether each citation denies a value, while its source asserts only another."""
        if not is_denial.any():
            return is_denial
        groups, pairs = (factorize(sources, c)[0] for c in (self._get_variables(claims), claims))
        is_assertion = is_plain & ~is_denial
        has_assertion = np.isin(groups, groups[is_assertion])
        return is_denial & is_plain & has_assertion & ~np.isin(pairs, pairs[~is_denial])

    def _add_statements(self, reports: IntArray, reifiers: IntArray, claims: IntArray) -> None:
        is_denial = self._mark_denials(reifiers, claims)
        self._edit.add_triples(reports[~is_denial], _ASSERTS, claims[~is_denial])
        self._edit.add_triples(reports[is_denial], pb("denies"), claims[is_denial])

    def _mark_conflicts(
        self,
        sources: IntArray,
        claims: IntArray,
        is_denial: BoolArray,
        statements: Relation,
        assertions: Relation,
    ) -> BoolArray:
        """Return whether each source states something else too, which one report cannot."""
        variables = self._get_variables(np.concatenate((claims, statements.objects)))
        groups, _ = factorize(np.concatenate((sources, statements.subjects)), variables)
        asserted = assertions.mark_pairs(statements)
        stated = np.concatenate(((claims + 1) * ~is_denial, (statements.objects + 1) * asserted))
        _, first_rows = factorize(groups, stated)
        is_conflict: BoolArray = np.bincount(groups[first_rows])[groups[: len(sources)]] > 1
        return is_conflict

    def _find_subjects(self, *names: str) -> IndexSet:
        return IndexSet(*(self._graph.get_relation(name).subjects for name in names))

    @cached_property
    def _rated_types(self) -> Relation:
        properties = self._ratings.properties.values()
        classes = IndexSet.from_iterable(node for p in properties for node in p.classes)
        return self._graph.get_relation(_TYPE).select_objects(classes)

    @cached_property
    def _rated_reifiers(self) -> IndexSet:
        """The reifiers that have an accuracy or a trust, which then rates the citing."""
        rated = IndexSet(self._ratings.rated_nodes.array, self._rated_types.subjects)
        # On a caused claim, the ratings give its table.
        candidates = self._find_subjects(pb("causedBy")).drop_members(rated.array)
        properties = [self._ratings.properties[name] for name in (*CHANNEL_RATINGS, "trust")]
        return IndexSet.from_iterable(
            reifier
            for reifier in self._reifiers.select_members(candidates).tolist()
            if any(p.find_own_origins(reifier) for p in properties)
        )

    @cached_property
    def _deprecated_reifiers(self) -> IndexSet:
        ranks = self._graph.get_relation(WIKIBASE_RANK)
        rank = self._graph.nodes.find_node(DEPRECATED_RANK)
        return IndexSet(ranks.subjects[ranks.objects == rank])

    @cached_property
    def _annotated_reifiers(self) -> IndexSet:
        """The reifiers whose date, confidence, rating or withdrawal the source must not get."""
        retracted = self._graph.get_relation(RETRACTS).objects
        annotated = IndexSet(self._find_subjects(*_TIMES, *_WITHDRAWALS).array, retracted)
        return IndexSet(
            annotated.array,
            self._publications.select_objects(annotated).subjects,
            self._find_subjects(_CONFIDENCE, *_RATINGS).array,
            self._rated_types.subjects,
            self._deprecated_reifiers.array,
        )

    @cached_property
    def _linked_reifiers(self) -> IndexSet:
        """The reifiers that play a part in the provenance besides carrying it."""
        graph, relations = self._graph, self._relations
        linked = IndexSet(
            *(r.objects for r in (relations.derivation, relations.usage, relations.membership)),
            *(relations.alternates.subjects, relations.alternates.objects),
            *(graph.get_relation(name).objects for name in (RETRACTS, pb("checks"))),
            self._find_subjects(*map(pb, ("asserts", "denies", "estimates", "about"))).array,
            graph.find_instances(prov("Entity")),
            np.fromiter(graph.typo_nodes, np.int64),
            self._entities.array,
        )
        return IndexSet(linked.select_members(self._reifiers.array))

    @cached_property
    def _self_reporting_reifiers(self) -> IndexSet:
        """The reifiers that are the report if they have no source. A blank one has no name."""
        reifiers = self._claim_reifiers.drop_members(self._reifiers.array)
        is_named = ~self._graph.nodes.find_blank_nodes().mark_members(reifiers)
        return IndexSet(reifiers[is_named | self._linked_reifiers.mark_members(reifiers)])

    def _hide_reifiers(self, own_reports: IndexSet) -> None:
        """Make the reifiers that only carry provenance no entities."""
        edit, unreporting = self._edit, own_reports.drop_members(self._reifiers.array)
        hidden = IndexSet(self._linked_reifiers.drop_members(unreporting))
        for name in (*LINEAGE_PROPERTIES, *_TIMES, *_WITHDRAWALS):
            edit.hide_property(name, hidden)
        # What a hidden reifier leads to keeps its type and stays in use, as in a partition.
        relations, get_relation = self._relations, self._graph.get_relation
        links = reduce(or_, (get_relation(n).select_subjects(hidden) for n in LINEAGE_PROPERTIES))
        links |= relations.attribution.select_subjects(hidden)
        edit.add_relation(prov("agent"), links.select_objects(relations.agents))
        edit.add_relation(prov("activity"), links.select_objects(relations.activities))
        scripts = links.select_objects(relations.non_evidence).select_objects(relations.entities)
        edit.add_relation(prov("influencer"), scripts)
        edit.add_triples(scripts.objects, _TYPE, prov("Entity"))
        rated = IndexSet(self._find_subjects(pb("causedBy")).drop_members(hidden.array))
        for name in _RATINGS:
            edit.hide_property(name, rated)
        asserting = self._find_subjects(_ASSERTS, pb("denies"))
        edit.hide_property(_CONFIDENCE, IndexSet(asserting.drop_members(unreporting)))

    def _complete_reports(self, reports: Relation) -> None:
        """Give the ``reports`` of each reifier what its nanopublication and its rank imply."""
        edit, graph = self._edit, self._graph
        publications = self._publications.inverse
        undated = publications.compose(reports.drop_subjects(self._find_subjects(*_TIMES)))
        for name in TIME_PROPERTIES:
            edit.copy_property(name, undated)
        for name in _WITHDRAWALS:
            edit.copy_property(name, publications.compose(reports))
        flagged = graph.get_relation(pb("retracted")).subject_set
        deprecated = reports.select_subjects(self._deprecated_reifiers).drop_subjects(flagged)
        edit.add_triples(deprecated.objects, pb("retracted"), _TRUE)
        unsourced = reports.drop_subjects(self._sources.subject_set)
        edit.add_relation(_ATTRIBUTION, unsourced.inverse.compose(self._authors))

    def _mint_reports(
        self, reifiers: IntArray, sources: IntArray, claims: IntArray, is_step: BoolArray
    ) -> None:
        edit, terms = self._edit, self._graph.nodes.terms
        rows = zip(reifiers.tolist(), sources.tolist(), claims.tolist(), strict=True)
        iris = [
            make_hash_iri(CITATION_PREFIX, f"{terms[c]} {terms[s]} {terms[f]}") for c, s, f in rows
        ]
        reports, is_own = edit.intern_iris(iris), reifiers == sources
        names = self._select_label_nodes(reifiers, sources).tolist()
        edit.facts.citations = dict(zip(iris, map(terms.__getitem__, names), strict=True))
        self._add_statements(reports, reifiers, claims)
        copies = Relation.from_columns(reifiers, reports)
        self._complete_reports(copies)
        for name in (_CONFIDENCE, *_TIMES, *_WITHDRAWALS):
            edit.copy_property(name, copies)
        for name in _RATINGS:
            edit.copy_property(name, copies.drop_subjects(self._find_subjects(pb("causedBy"))))
        edit.add_relation(_TYPE, copies.inverse.compose(self._rated_types))
        edit.add_relation(prov("wasGeneratedBy"), copies.inverse.compose(self._activities))
        # A retraction of the reifier, or of its nanopublication, applies to its reports.
        retracted = IndexSet(self._graph.get_relation(RETRACTS).objects)
        containers = copies | self._publications.inverse.compose(copies)
        edit.add_relation(HAS_ASSERTION, containers.select_subjects(retracted))

        edit.add_triples(reports[is_step], prov("wasDerivedFrom"), sources[is_step])
        steps = Relation.from_columns(reports[is_step], reifiers[is_step])
        edit.add_relation(_ATTRIBUTION, steps.compose(self._authors))
        for name in CHANNEL_RATINGS:
            find_origins = self._ratings.properties[name].find_own_origins
            direct = steps.drop_objects(self._activities.subject_set)
            lossless = [report for report, reifier in direct if not find_origins(reifier)]
            edit.add_triples(np.array(lossless, np.int64), pb(name), _ONE)
        # A later reading of another source is no correction of this one.
        readings, _ = factorize(sources[is_step], self._get_variables(claims[is_step]))
        is_sole = np.bincount(readings)[readings] == 1
        flagged = self._find_subjects(pb("independent")).mark_members(reifiers[is_step])
        edit.add_triples(reports[is_step][is_sole & ~flagged], pb("independent"), _TRUE)
        is_part = ~(is_step | is_own)
        self._attach_reports(Relation.from_columns(sources[is_part], reports[is_part]))

    def _select_label_nodes(self, reifiers: IntArray, sources: IntArray) -> IntArray:
        """Return each source, or else the first author or activity of its reifier."""
        producers = self._authors.fill_missing(self._activities)
        first = np.full(len(self._graph.nodes), MISSING)
        first[producers.subjects[::-1]] = producers.objects[::-1]
        return np.where(reifiers == sources, first[reifiers], sources)

    def _attach_reports(self, reports: Relation) -> None:
        """Make the ``reports`` of each source share its ratings, lineage and dependence group."""
        if not reports:
            return
        relations = self._relations
        described = [relation.subjects for relation in relations.provenance_relations]
        if relations.alternates or relations.membership:
            described.append(Lineage(relations, self._ratings).aliases.array)
        undescribed = IndexSet(*described).drop_members(reports.subject_set.array)
        self._edit.add_triples(undescribed, _ATTRIBUTION, undescribed)
        annotated = self._find_subjects(*_TIMES, *_WITHDRAWALS)
        # With the source as their author, its latest statement corrects the earlier ones.
        authors = IndexSet(annotated.drop_members(undescribed))
        self._edit.add_relation(_ATTRIBUTION, reports.select_subjects(authors).inverse)
        self._edit.add_relation(prov("hadMember"), reports.drop_subjects(authors))
