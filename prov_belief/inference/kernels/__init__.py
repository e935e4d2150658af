"""The inner loops, in the subset of Python that numba compiles; see ``prov_belief.graph.jit``."""

__all__: list[str] = []
