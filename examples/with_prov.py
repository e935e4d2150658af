"""Build a document with the `prov` package, assess it, and read the beliefs back from it."""

from prov.model import ProvDocument

import prov_belief

document = ProvDocument()
ex = document.add_namespace("ex", "http://example.org/")
pb = document.add_namespace("pb", str(prov_belief.PB))

outbreak = document.entity(ex["outbreak"], {pb["prior"]: 0.02})
clinic = document.agent(
    ex["clinic"], {pb["sensitivity"]: 0.85, pb["specificity"]: 0.95, pb["trust"]: 0.9}
)
bulletin = document.entity(ex["bulletin"])
advisory = document.entity(ex["advisory"], {pb["asserts"]: outbreak.identifier})
bulletin.wasAttributedTo(clinic)
advisory.wasDerivedFrom(bulletin)

result = prov_belief.assess(document)
print(f"Belief in the outbreak: {result.belief(outbreak):.4f}")

# The results are attributes of the document's own records too.
(credibility,) = advisory.get_attribute(pb["credibility"])
print(f"Credibility of the advisory: {float(credibility.value):.4f}")
