"""Normalize what cwltool records: one node per file, one plan per step, and no lists."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain
from urllib.parse import quote

from prov_belief.formats.cwlprov.notes import WORKFLOW_RUN
from prov_belief.formats.cwlprov.steps import ExpressionInputs, WorkflowSteps
from prov_belief.formats.mapping import PARTIAL_RUN, TripleSet
from prov_belief.formats.source import Source
from prov_belief.graph.adjacency import find_reachable
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Quad,
    Term,
    Triple,
    get_local_name,
    get_text,
    make_boolean,
    make_iri,
    make_literal,
)
from prov_belief.vocabulary import FILE_NAME, PREFIXES, owl, pb, prov, rdf, rdfs

_TYPE, _MEMBER, _VALUE = rdf("type"), prov("hadMember"), prov("value")
_USED, _GENERATED_BY, _PLAN = prov("used"), prov("wasGeneratedBy"), prov("hadPlan")
_DERIVED_FROM = prov("wasDerivedFrom")
_SECONDARY_FILE = make_iri("https://w3id.org/cwl/prov#SecondaryFile")
_NULL = make_iri("https://w3id.org/cwl/prov#None")
_DIRECTORY = make_iri("http://purl.org/wf4ever/ro#Folder")
_STEP_RUN = make_iri("http://purl.org/wf4ever/wfprov#ProcessRun")
_JOB_NUMBER = re.compile(r"_\d+>$")

_Adjacency = dict[Term, set[Term]]


def build_lineage(
    quads: Iterable[Quad], steps: WorkflowSteps, failed_jobs: Collection[str], source: Source
) -> Iterator[Quad]:
    """Return the documents of one research object as one normalized graph."""
    run = _WorkflowRun(list(dict.fromkeys(quad[:3] for quad in quads)))
    if run.has_unrecorded_step and not steps.ids_by_name:
        source.note(
            PARTIAL_RUN,
            "a step has no recorded input or output, as is so for an ExpressionTool, and the run "
            "has no workflow/packed.cwl. A file that the step wrote counts as a source.",
        )
    quads = ((s, p, o, DEFAULT_GRAPH) for s, p, o in run.generate_triples(steps, source))
    return chain(quads, run.build_failures(failed_jobs))


class _WorkflowRun:
    """The triples of a run and its sub-workflows, indexed by predicate and subject."""

    def __init__(self, triples: list[Triple]) -> None:
        self._triples = triples
        self._edges: dict[Term, _Adjacency] = defaultdict(dict)
        for s, p, o in triples:
            self._edges[p].setdefault(s, set()).add(o)
        self._members = self._edges[_MEMBER]
        self._directories = self._find_instances(_DIRECTORY)
        collections = self._find_instances(prov("Collection"), prov("Dictionary"))
        self._lists = collections - self._directories
        self._list_items = {node: self._members.get(node, set()) for node in self._lists}
        self._starters = self._collect_relation("qualifiedStart", "hadActivity")
        self._workflows = _collect_targets(self._starters)
        self._recorded_usage = self._collect_relation("qualifiedUsage", "entity", _USED)
        self._generators = self._collect_relation("qualifiedGeneration", "activity", _GENERATED_BY)

    @property
    def has_unrecorded_step(self) -> bool:
        recorded = self._workflows.union(self._recorded_usage, *self._generators.values())
        subworkflows = self._edges[prov("has_provenance")].keys()
        return bool(self._find_instances(_STEP_RUN) - recorded - subworkflows)

    def build_failures(self, job_names: Collection[str]) -> TripleSet:
        """Return the triples for the failed jobs, which cwltool's log calls ``job_names``."""
        triples = TripleSet()
        if not job_names:
            return triples
        plans = self._collect_relation("qualifiedAssociation", "hadPlan")
        # A tool that is run without a workflow is the only job.
        is_single_tool = not self._find_instances(_STEP_RUN)
        generators = _collect_targets(self._generation)
        for activity in sorted(plans):
            names = set(map(get_local_name, plans[activity]))
            if is_single_tool or not names.isdisjoint(job_names):
                triples.add(activity, pb("failed"), make_boolean(True))
                if activity not in generators:
                    node = make_iri(f"{get_text(activity)}/unlisted-output")
                    triples.add_unlisted_output(activity, node, min(names, default="the run"))
        return triples

    def generate_triples(self, steps: WorkflowSteps, source: Source) -> Iterator[Triple]:
        plans, excluded_nodes = self._map_plans(steps.ids_by_name), self._find_excluded_nodes()
        for s, p, o in self._triples:
            is_pass_through = p == _GENERATED_BY and o not in self._generation.get(s, ())
            if not (is_pass_through or s in excluded_nodes or o in excluded_nodes):
                yield plans.get(s, s), p, plans.get(o, o)
            elif p.startswith(PREFIXES["pb"], 1):
                action = "left out annotations of lists, which are replaced by their items:"
                source.record_repair("skipped-annotation", action, s)
        for plan in sorted(set(plans.values()) - self._edges[rdfs("label")].keys()):
            yield plan, rdfs("label"), make_literal(get_local_name(plan))
        for predicate, edges in ((_USED, self._usage), (_GENERATED_BY, self._generation)):
            yield from ((s, predicate, o) for s in sorted(edges) for o in sorted(edges[s]))
        parameters = {*self._edges[_VALUE], _NULL} & _collect_targets(self._usage)
        parameters -= self._generation.keys()
        origins = self._find_value_origins(parameters, steps, plans)
        for parameter in sorted(parameters):
            yield from ((parameter, _MEMBER, origin) for origin in origins.get(parameter, ()))
            if parameter not in origins:
                yield parameter, _TYPE, pb("NonEvidence")
        yield from self._link_expressions(steps, plans)
        file_names = self._edges[FILE_NAME]
        for first, *aliases in self._group_aliases():
            yield from ((alias, owl("sameAs"), first) for alias in aliases)
            # Results are listed under the first node, which may be the content hash.
            if first not in file_names:
                names = (name for alias in aliases for name in file_names.get(alias, ()))
                yield first, FILE_NAME, min(names)

    def _find_value_origins(
        self, parameters: set[Term], steps: WorkflowSteps, plans: dict[Term, Term]
    ) -> dict[Term, list[Term]]:
        """Return, for those of ``parameters`` that have any, the equal outputs of upstream steps.

        cwltool gives a number or a flag a new id each time that a step writes or reads it.
        """
        values, step_by_job = self._edges[_VALUE], self._map_jobs(plans)
        outputs_by_value = defaultdict(list)
        for output in sorted(values.keys() & self._generation.keys()):
            for job in self._generation[output] - self._workflows:
                outputs_by_value[min(values[output])].append((output, step_by_job.get(job)))
        inputs = defaultdict(list)
        for job in self._usage.keys() & step_by_job.keys() - self._workflows:
            for parameter in self._usage[job] & parameters & values.keys():
                if (value := min(values[parameter])) in outputs_by_value:
                    inputs[step_by_job[job], value].append(parameter)
        origins: dict[Term, list[Term]] = {}
        find_upstream = cache(steps.find_upstream_names)
        for (step, value), nodes in inputs.items():
            upstream, (first, *others) = find_upstream(step), sorted(set(nodes))
            if outputs := [node for node, name in outputs_by_value[value] if name in upstream]:
                # The jobs of a scatter share the first one's links, so that those stay few.
                origins |= {first: outputs} | {other: [first] for other in others}
        return origins

    def _link_expressions(self, steps: WorkflowSteps, plans: dict[Term, Term]) -> Iterator[Triple]:
        """Derive what an ExpressionTool made from its inputs, unless it only passed files on."""
        if (all_inputs := steps.find_expression_inputs()) is None:
            return
        step_by_job, jobs_by_step = self._map_jobs(plans), defaultdict(list)
        for job, step in sorted(step_by_job.items()):
            jobs_by_step[step].append(job)
        outputs_by_step: dict[str | None, set[Term]] = defaultdict(set)
        for entity, jobs in self._generation.items():
            for job in jobs - self._workflows:
                outputs_by_step[step_by_job.get(job)].add(entity)

        def list_entities(inputs: ExpressionInputs) -> list[Term]:
            parameters = (self._find_port_items(run, inputs.parameters) for run in self._outer_runs)
            return sorted(
                set[Term]().union(*parameters, *(outputs_by_step[s] for s in inputs.steps))
            )

        recorded = set(map(self._get_file_key, self._step_outputs | self._workflow_inputs))
        for step, port, inputs in steps.iter_expression_ports():
            readers = [
                job
                for job in jobs_by_step[step]
                if not (items := self._find_port_items(job, {port}))
                or not recorded.issuperset(map(self._get_file_key, items))
            ]
            if readers and (entities := list_entities(inputs)):
                node = make_iri(f"{get_text(readers[0])}/input/{quote(port, safe='')}")
                yield node, rdfs("label"), make_literal(f"input {port} of {step}")
                yield from ((node, _DERIVED_FROM, entity) for entity in entities)
                yield from ((job, _USED, node) for job in readers)
        # Such a result counts as made from the inputs of the workflow, but not by its steps.
        results = sorted(e for e, jobs in self._generation.items() if jobs <= self._outer_runs)
        entities = list_entities(all_inputs._replace(parameters=set()))
        yield from ((result, _DERIVED_FROM, entity) for result in results for entity in entities)

    def _find_port_items(self, activity: Term, ports: set[str]) -> set[Term]:
        """Return the items that ``activity`` used through the ``ports`` of those names."""
        roles, entities = self._edges[prov("hadRole")], self._edges[prov("entity")]
        return self._flatten_lists(
            entity
            for usage in self._edges[prov("qualifiedUsage")].get(activity, ())
            if not ports.isdisjoint(map(get_local_name, roles.get(usage, ())))
            for entity in entities.get(usage, ())
        )

    def _map_jobs(self, plans: dict[Term, Term]) -> dict[Term, str]:
        """Return the name of the step of each job."""
        job_plans = self._collect_relation("qualifiedAssociation", "hadPlan")
        return {job: get_local_name(plans[min(p)]) for job, p in job_plans.items() if p}

    def _map_plans(self, step_names: Collection[str]) -> dict[Term, Term]:
        """Map each plan to its step: the jobs of a scatter are called STEP, STEP_2 and so on."""
        plans = _collect_targets(self._edges[_PLAN])
        stems = {plan: _JOB_NUMBER.sub(">", plan) for plan in plans}
        return {
            plan: stem if stem in plans and get_local_name(plan) not in step_names else plan
            for plan, stem in stems.items()
        }

    def _find_excluded_nodes(self) -> set[Term]:
        """Return the lists, the directory entries, and the qualified relations to be removed."""
        nodes = self._lists.union(
            self._find_instances(prov("KeyEntityPair")), self._edges[prov("mentionOf")]
        )
        nodes.update(
            node for node, entities in self._edges[prov("entity")].items() if entities & self._lists
        )
        activities = self._edges[prov("activity")]
        for entity, generations in self._edges[prov("qualifiedGeneration")].items():
            generators = self._generation.get(entity, set())
            nodes.update(
                node for node in generations if generators.isdisjoint(activities.get(node, ()))
            )
        return nodes

    @cached_property
    def _usage(self) -> _Adjacency:
        """The inputs of each step: the items of its lists, and each file's secondary files."""
        secondary_files: _Adjacency = defaultdict(set)
        secondary_derivations = self._find_instances(_SECONDARY_FILE)
        for file, derivations in self._edges[prov("qualifiedDerivation")].items():
            for derivation in derivations & secondary_derivations:
                for primary_file in self._edges[prov("entity")].get(derivation, ()):
                    secondary_files[primary_file].add(file)
        return {
            step: find_reachable(self._flatten_lists(inputs), secondary_files)
            for step, inputs in self._recorded_usage.items()
        }

    @cached_property
    def _recorded_generation(self) -> _Adjacency:
        generators: _Adjacency = defaultdict(set)
        for entity, activities in self._generators.items():
            for item in self._flatten_lists([entity]) - {_NULL}:
                generators[item] |= activities
        return dict(generators)

    @cached_property
    def _step_outputs(self) -> set[Term]:
        """The outputs of the steps, with the contents of their directories."""
        generation = self._recorded_generation
        outputs = (entity for entity in generation if generation[entity] - self._workflows)
        return find_reachable(outputs, self._members)

    @cached_property
    def _workflow_inputs(self) -> set[Term]:
        """The inputs of the outermost run, with the contents of their directories."""
        usage = {run: inputs for run, inputs in self._usage.items() if run not in self._inner_runs}
        return find_reachable(_collect_targets(usage), self._members)

    @cached_property
    def _inner_runs(self) -> set[Term]:
        runs = self._find_instances(WORKFLOW_RUN)
        return {run for run, starters in self._starters.items() if starters & runs}

    @cached_property
    def _outer_runs(self) -> set[Term]:
        return self._find_instances(WORKFLOW_RUN) - self._inner_runs

    @cached_property
    def _generation(self) -> _Adjacency:
        """The generators of each entity, except a workflow that only passes it through."""
        contents = set(map(self._get_content_key, self._step_outputs | self._workflow_inputs))
        return {
            entity: activities
            for entity, activities in self._recorded_generation.items()
            if activities - self._workflows or self._get_content_key(entity) not in contents
        }

    def _group_aliases(self) -> Iterator[list[Term]]:
        """Yield the nodes that are one file or directory; cwltool makes a node for each step."""
        groups: dict[Hashable, set[Term]] = defaultdict(set)
        for node in self._edges[FILE_NAME]:
            groups[self._get_file_key(node)].add(node)
        hashes_by_node = self._edges[prov("specializationOf")]
        nodes_by_hash: _Adjacency = defaultdict(set)
        for node, hashes in hashes_by_node.items():
            for content_hash in hashes:
                nodes_by_hash[content_hash].add(node)
        for aliases in groups.values():
            outputs = aliases & (self._step_outputs | self._generation.keys())
            # A step may write the same bytes as an input of the run, or as another step.
            if len(outputs) > 1 or (outputs and aliases & self._workflow_inputs):
                aliases -= outputs
            if aliases:
                exclusive_hashes = [
                    node
                    for node in hashes_by_node.get(min(aliases), ())
                    if nodes_by_hash[node] == aliases and node not in self._edges[_VALUE]
                ]
                yield sorted(aliases.union(exclusive_hashes))

    def _get_file_key(self, node: Term) -> Hashable:
        return frozenset(self._edges[FILE_NAME].get(node, ())), self._get_content_key(node)

    def _get_content_key(self, node: Term) -> Hashable:
        """Return the hash of a file, or the names and hashes of a directory's contents."""
        hashes, names = self._edges[prov("specializationOf")], self._edges[FILE_NAME]
        if node not in self._directories:
            return min(hashes.get(node, [node]))
        return frozenset(
            (min(names.get(member, [""])), min(hashes.get(member, [""])))
            for member in find_reachable([node], self._members)
        )

    def _flatten_lists(self, nodes: Iterable[Term]) -> set[Term]:
        """Return ``nodes`` with each list or record replaced by its items, recursively."""
        return find_reachable(nodes, self._list_items) - self._lists

    def _find_instances(self, *classes: Term) -> set[Term]:
        return {node for node, types in self._edges[_TYPE].items() if not types.isdisjoint(classes)}

    def _collect_relation(self, qualifier: str, pointer: str, predicate: Term = "") -> _Adjacency:
        """Merge the plain relation ``predicate`` with its qualified form ``qualifier/pointer``."""
        relation = {node: set(targets) for node, targets in self._edges[predicate].items()}
        pointers = self._edges[prov(pointer)]
        for node, influences in self._edges[prov(qualifier)].items():
            targets = relation.setdefault(node, set())
            targets.update(*(pointers.get(influence, ()) for influence in influences))
        return relation


def _collect_targets(edges: _Adjacency) -> set[Term]:
    return set().union(*edges.values())
