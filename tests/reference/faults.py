"""The integrity model by enumeration, on random pipelines. It shares no code with the package."""

import random
from dataclasses import dataclass, field
from itertools import product
from math import prod

PREFIXES = """@prefix : <http://example.org/> . @prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


@dataclass
class Pipeline:
    """A graph as Turtle, and what the model says of it. A check is (passed, sens., spec.)."""

    statements: list[str] = field(default_factory=list)
    priors: dict[str, float] = field(default_factory=dict)
    detectabilities: dict[str, float] = field(default_factory=dict)
    lineages: dict[str, set[str]] = field(default_factory=dict)
    checks: dict[str, list[tuple[bool, float, float]]] = field(default_factory=dict)

    @property
    def turtle(self):
        return PREFIXES + "".join(f"{statement} .\n" for statement in self.statements)


def generate_pipeline(seed, entity_count=6, check_count=4):
    rng, pipeline = random.Random(seed), Pipeline()
    add = pipeline.statements.append
    default_rates = {"Source": 0.001, "Process": 0.001, None: 0}
    for role in ("Source", "Process"):
        if rng.random() < 0.3:
            default_rates[role] = rng.choice((0.02, 0.2))
            add(f"pb:{role} pb:faultRate {default_rates[role]}")
    add(":Flaky pb:faultRate 0.3 . :Legacy rdfs:subClassOf :Flaky ; pb:detectability 0.9")

    def add_component(name, role):
        if name in pipeline.priors:
            return name
        rate, trust, detectability = default_rates[role], 1, 0.5
        if rng.random() < 0.1:
            add(f":{name} a :Legacy")
            rate, detectability = 0.3, 0.9
        if rng.random() < 0.1:
            add(f":{name} pb:accuracy 0.85")
            rate = 0.15
        if rng.random() < 0.15:
            rate = rng.choice((0, 0.01, 0.4))
            add(f":{name} pb:faultRate {rate}")
        if rng.random() < 0.1:
            trust = rng.choice((0, 0.1, 0.9))
            add(f":{name} pb:trust {trust}")
        if rng.random() < 0.1:
            detectability = rng.choice((0, 0.2, 1))
            add(f":{name} pb:detectability {detectability}")
        pipeline.priors[name] = 1 - trust * (1 - rate)
        pipeline.detectabilities[name] = detectability
        return name

    for index in range(entity_count):
        entity, earlier = f"e{index}", list(pipeline.lineages)
        inputs = rng.sample(earlier, min(len(earlier), rng.choice((0, 1, 1, 2, 3))))
        lineage = {entity}.union(*(pipeline.lineages[name] for name in inputs))
        is_script = rng.random() < 0.15
        add(f":{entity} a prov:Entity{', pb:NonEvidence' if is_script else ''}")
        if inputs and rng.random() < 0.6:
            role, activity = None, add_component(f"a{index}", "Process")
            lineage.add(activity)
            add(f":{entity} prov:wasGeneratedBy :{activity}")
            add(f":{activity} prov:used {', '.join(f':{name}' for name in inputs)}")
            if rng.random() < 0.3:
                lineage |= {add_component("plan", None), add_component("agent", None)}
                association = "[ prov:hadPlan :plan ; prov:agent :agent ]"
                add(f":{activity} prov:qualifiedAssociation {association}")
            if rng.random() < 0.05:
                add(f":{activity} pb:failed true")
                pipeline.priors[activity] = 1
        else:
            role = "Process" if inputs else None if is_script else "Source"
            pipeline.statements += (f":{entity} prov:wasDerivedFrom :{name}" for name in inputs)
        if rng.random() < 0.2:
            lineage.add(add_component("agent", None))
            add(f":{entity} prov:wasAttributedTo :agent")
        pipeline.lineages[add_component(entity, role)] = lineage

    for index in range(rng.randint(0, check_count)):
        entity, is_passed = rng.choice(list(pipeline.lineages)), rng.random() < 0.4
        add(f":t{index} pb:checks :{entity} ; pb:passed {str(is_passed).lower()}")
        sensitivity, specificity = 0.5, 1
        if rng.random() < 0.3:
            sensitivity = rng.choice((0, 0.2, 0.9, 1))
            add(f":t{index} pb:sensitivity {sensitivity}")
        if rng.random() < 0.3:
            specificity = rng.choice((0.5, 0.999))
            add(f":t{index} pb:specificity {specificity}")
        if (seed + index) % 7 == 6:
            add(f':t{index} prov:invalidatedAtTime "2024-03-01"')
        else:
            pipeline.checks.setdefault(entity, []).append((is_passed, sensitivity, specificity))
    return pipeline


def enumerate_faults(pipeline):
    """Return the integrities and the fault probabilities, or None if the checks are impossible."""
    names = [name for name, prior in pipeline.priors.items() if prior > 0]
    state_probabilities = [
        [
            (state, probability)
            for state, probability in (
                ("sound", 1 - pipeline.priors[name]),
                ("undetectable", pipeline.priors[name] * (1 - pipeline.detectabilities[name])),
                ("detectable", pipeline.priors[name] * pipeline.detectabilities[name]),
            )
            if probability > 0
        ]
        for name in names
    ]
    total, integrities = 0, dict.fromkeys(pipeline.lineages, 0)
    fault_probabilities = dict.fromkeys(names, 0)
    for joint_state in product(*state_probabilities):
        states = {name: state for name, (state, _) in zip(names, joint_state, strict=True)}
        faulty = {name for name in names if states[name] != "sound"}
        detectable = {name for name in faulty if states[name] == "detectable"}
        weight = prod(probability for _, probability in joint_state) * prod(
            _compute_likelihood(checks, len(detectable & pipeline.lineages[entity]))
            for entity, checks in pipeline.checks.items()
        )
        total += weight
        for name in faulty:
            fault_probabilities[name] += weight
        for entity, lineage in pipeline.lineages.items():
            integrities[entity] += weight * faulty.isdisjoint(lineage)
    if total == 0:
        return None
    return tuple(
        {name: weight / total for name, weight in weights.items()}
        for weights in (integrities, fault_probabilities)
    )


def _compute_likelihood(checks, detectable_count):
    missed = (1 - max(sensitivity for _, sensitivity, _ in checks)) ** detectable_count
    specificities = [specificity for is_passed, _, specificity in checks if not is_passed]
    return 1 - missed * max(specificities) if specificities else missed
