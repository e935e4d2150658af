"""Record a pipeline's provenance as it runs, as standard PROV in an rdflib graph."""

from prov_belief.api.recording.recorder import Recorder

__all__ = ["Recorder"]
