"""Import and export of networks: pgmpy models, and XMLBIF and BIF files."""

from prov_belief.inference.exchange.bif import to_bif
from prov_belief.inference.exchange.domain import read_domain
from prov_belief.inference.exchange.export import to_model
from prov_belief.inference.exchange.xmlbif import to_xmlbif

__all__ = ["read_domain", "to_bif", "to_model", "to_xmlbif"]
