"""Rule: an RDF triple that has provenance is a claim.

``expand_facts`` rewrites every form of such a triple as ordinary claims and reports, so no later
stage has a rule of its own for facts. A *reifier* is the node that holds a triple's provenance: an
RDF 1.2 reifier, a statement node or a named graph.
"""

from prov_belief.provenance.facts.expansion import expand_facts, expand_quads
from prov_belief.provenance.facts.forms import CLAIM_REFERENCES, is_fact, mark_description_rows

__all__ = ["CLAIM_REFERENCES", "expand_facts", "expand_quads", "is_fact", "mark_description_rows"]
