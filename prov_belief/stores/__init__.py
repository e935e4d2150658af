"""Stores whose beliefs stay current. Only ``plugin`` and ``wrapped`` need rdflib."""

from prov_belief.stores.backend import Pattern
from prov_belief.stores.live import LiveStore
from prov_belief.stores.watching import Crossing

__all__ = ["Crossing", "LiveStore", "Pattern"]
