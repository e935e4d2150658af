"""The benchmark job as a user would script it with pyAgrum, and rdflib or prov.

    python -m benchmarks.peer_script in.ttl out.ttl

It implements only what the job needs: ratings on agents, majorities, and reports that nothing
copies. It computes the same results as prov-belief, with one junction tree for each claim.
"""

import math
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

import numpy as np
import pyagrum as gum
from rdflib import PROV, Graph, Literal, Namespace

PB = Namespace("https://w3id.org/prov-belief#")
RATINGS = ("sensitivity", "specificity", "accuracy", "trust", "prior")


@dataclass
class Job:
    ratings: dict = field(default_factory=lambda: defaultdict(dict))
    reports: dict = field(default_factory=lambda: defaultdict(dict))
    used: dict = field(default_factory=lambda: defaultdict(list))
    activity_by_entity: dict = field(default_factory=dict)
    agent_by_node: dict = field(default_factory=dict)


def read_graph_job(graph):
    job = Job()
    for name in RATINGS:
        for node, value in graph.subject_objects(PB[name]):
            job.ratings[node][name] = float(value)
    for name, state in (("asserts", 1), ("denies", 0)):
        for report, claim in graph.subject_objects(PB[name]):
            job.reports[claim][report] = state
    for activity, entity in graph.subject_objects(PROV.used):
        job.used[activity].append(entity)
    job.activity_by_entity.update(graph.subject_objects(PROV.wasGeneratedBy))
    job.agent_by_node.update(graph.subject_objects(PROV.wasAttributedTo))
    job.agent_by_node.update(graph.subject_objects(PROV.wasAssociatedWith))
    return job


def read_document_job(document):
    job = Job()
    for record in document.get_records():
        if record.is_relation():
            (_, subject), (_, target) = record.formal_attributes[:2]
            kind = record.get_type().localpart
            if kind == "Usage":
                job.used[subject].append(target)
            else:
                (job.activity_by_entity if kind == "Generation" else job.agent_by_node)[subject] = (
                    target
                )
            continue
        for name, value in record.extra_attributes:
            if name.localpart in RATINGS:
                job.ratings[record.identifier][name.localpart] = float(value)
            elif name.localpart in ("asserts", "denies"):
                job.reports[value][record.identifier] = int(name.localpart == "asserts")
    return job


@cache
def build_majority_table(inputs, sensitivity, specificity):
    votes = np.indices((2,) * inputs).sum(axis=0)
    yes = (np.sign(2 * votes - inputs) + 1) / 2
    says_yes = yes * sensitivity + (1 - yes) * (1 - specificity)
    return np.stack((1 - says_yes, says_yes), axis=-1).ravel().tolist()


def compute_channel(rating):
    accuracy, trust = rating.get("accuracy", 0.9), rating.get("trust", 1)
    return [trust * rating.get(name, accuracy) + (1 - trust) / 2 for name in RATINGS[:2]]


def compute_results(job):
    """Yield (node, property name, value) for every result."""
    for claim, reports in job.reports.items():
        network = gum.BayesNet()
        root = network.add("claim", 2)
        prior = job.ratings[claim]["prior"]
        network.cpt(root).fillWith([1 - prior, prior])
        variables, sources = {}, 0
        pending = list(reports)
        while pending:
            entity = pending[-1]
            activity = job.activity_by_entity.get(entity)
            inputs = job.used.get(activity, ())
            if missing_inputs := [node for node in inputs if node not in variables]:
                pending += missing_inputs
                continue
            if pending.pop() in variables:
                continue
            variable = variables[entity] = network.add(f"v{len(variables)}", 2)
            parents = [variables[node] for node in inputs] or [root]
            for parent in parents:
                network.addArc(parent, variable)
            rating = job.ratings.get(job.agent_by_node.get(activity or entity), {})
            network.cpt(variable).fillWith(
                build_majority_table(len(parents), *compute_channel(rating))
            )
            sources += not inputs

        inference = gum.LazyPropagation(network)
        inference.setNumberOfThreads(1)
        marginals = []
        for state in (0, 1):
            inference.setEvidence({root: state})
            inference.makeInference()
            marginals.append({node: inference.posterior(v)[1] for node, v in variables.items()})
        for entity in variables:
            false_alarm, hit = marginals[0][entity], marginals[1][entity]
            yield entity, "credibility", hit / (hit + false_alarm)
            yield entity, "effectiveSensitivity", hit
            yield entity, "effectiveSpecificity", 1 - false_alarm

        inference.setEvidence({variables[report]: state for report, state in reports.items()})
        inference.addTarget(root)
        inference.makeInference()
        no, yes = inference.posterior(root).tolist()
        yield claim, "belief", yes
        yield claim, "logOdds", math.log(yes / no)
        yield claim, "sources", sources
        for report, state in reports.items():
            yield report, "belief", yes if state else no


def assess_file(source, target):
    graph = Graph().parse(source)
    graph.addN(
        (node, PB[name], Literal(value if name == "sources" else Decimal(f"{value:.13f}")), graph)
        for node, name, value in compute_results(read_graph_job(graph))
    )
    graph.serialize(target, format="turtle")


if __name__ == "__main__":
    assess_file(*sys.argv[1:])
