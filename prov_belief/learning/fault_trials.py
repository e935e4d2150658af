"""Which checked runs and dataset states are trials of which fault rate."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prov_belief.assessment.integrities import Integrities
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.learning.user_classes import read_user_classes, select_smallest_classes
from prov_belief.provenance import ProvenanceTables, Role
from prov_belief.provenance.run_rates import find_rate_providers
from prov_belief.terms import is_iri


class FaultPool(NamedTuple):
    """Fault rates with one prior. Its mean is learned for ``class_node``, or is ``stated_rate``."""

    class_node: int | None
    stated_rate: float | None = None


class RateOwner(NamedTuple):
    """A plan, agent, dataset or class whose fault rate is learned.

    Attributes:
        is_per_run: Whether it is a plan or an agent, and so needs ``pb:perRun``.
    """

    node: int
    pool: FaultPool
    role: Role
    is_per_run: bool

    @property
    def is_pool_class(self) -> bool:
        """Whether its trials take the class's rate directly."""
        return self.node == self.pool.class_node


@dataclass(frozen=True, eq=False)
class FaultTrials:
    """The n components that a check observes and whose fault rate is learned.

    Attributes:
        components: The index of each in the fault model, shape (n,).
        owner_indices: The index of its rate in ``owners``, shape (n,).
    """

    components: IntArray
    owner_indices: IntArray
    owners: list[RateOwner]


def find_fault_trials(tables: ProvenanceTables, integrities: Integrities) -> FaultTrials:
    """Assign each trial to its plan, else its agent, else its dataset or smallest class.

    A run that is known to have failed is no trial: its fault rate plays no part in any result.
    """
    faults, model, relations = integrities.faults, integrities.model, tables.relations
    stated, terms = faults.fault_rate_property.values, tables.nodes.terms
    is_trial = model.graph.mark_lineage(model.suites.entities) & (faults.roles != Role.ALIAS)
    is_trial &= ~faults.is_failed & (faults.fault_rates > 0) & (faults.priors < 1)
    is_trial &= ~np.isnan(integrities.posterior.fault_probabilities)
    is_trial &= ~IndexSet.from_iterable(stated).mark_members(faults.components)
    is_trial &= ~faults.rate_providers.subject_set.mark_members(faults.components)
    components = is_trial.nonzero()[0]
    nodes = faults.components[components].tolist()

    unrated = IndexSet(faults.components[faults.fault_rates == 0])
    candidates = IndexSet.from_iterable(
        node
        for node in IndexSet(relations.plans.objects, relations.agents.array)
        if node in unrated and is_iri(terms[node])
        if not faults.fault_rate_property.find_own_origins(node)
    )
    providers = find_rate_providers(relations, candidates).edges
    user_classes = read_user_classes(tables.graph)
    types, datasets = user_classes.edges, IndexSet(user_classes.objects)
    # The states of a dataset are instances of the entity that denotes it.
    classes = select_smallest_classes([(n,) if n in datasets else types.get(n, ()) for n in nodes])
    owner_nodes = [providers.get(n, (c,))[0] for n, c in zip(nodes, classes, strict=True)]

    distinct = list(dict.fromkeys(node for node in owner_nodes if node is not None))
    pool_candidates = [
        [c for c in types.get(node, ()) if c not in relations.entities and c not in stated]
        for node in distinct
    ]
    pool_classes = dict(zip(distinct, select_smallest_classes(pool_candidates), strict=True))
    pool_classes |= {node: node for node in pool_classes.values() if node is not None}

    owners: dict[Hashable, tuple[int, RateOwner]] = {}
    rows: list[tuple[int, int]] = []
    for component, node in zip(components.tolist(), owner_nodes, strict=True):
        role, rate = Role(faults.roles[component]), float(faults.fault_rates[component])
        default = tables.ratings.default_classes[role]
        if default in stated or rate != faults.builtin_priors[component]:
            if node is None or node in stated:
                continue
            pool = FaultPool(None, rate)
        elif node is None:
            node, pool = default, FaultPool(default)
        else:
            pool = FaultPool(default if pool_classes[node] is None else pool_classes[node])
        if node not in stated:
            owner = RateOwner(node, pool, role, node in candidates)
            rows.append((component, owners.setdefault(node, (len(owners), owner))[0]))
    components, owner_indices = np.array(rows, np.int64).reshape(-1, 2).T
    return FaultTrials(components, owner_indices, [owner for _, owner in owners.values()])
