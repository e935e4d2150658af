"""Assess the provenance in an external triple store, through the SPARQL 1.1 Protocol.

Importing this package does not import the HTTP client.
"""

from prov_belief.stores.remote.assessing import assess_endpoint, open_store
from prov_belief.stores.remote.endpoint import Endpoint

__all__ = ["Endpoint", "assess_endpoint", "open_store"]
