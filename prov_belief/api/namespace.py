"""The ``pb:`` vocabulary for rdflib."""

from rdflib import Namespace, URIRef

from prov_belief.vocabulary import PREFIXES


class _Vocabulary(Namespace):
    """The ``pb:`` terms as attributes, including the three that are also methods of ``str``."""

    count, lower, upper = (  # type: ignore[assignment]
        URIRef(PREFIXES["pb"] + name) for name in ("count", "lower", "upper")
    )


PB = _Vocabulary(PREFIXES["pb"])
