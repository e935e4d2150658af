"""Exact inference by variable elimination."""

__all__: list[str] = []
