"""Seeded Monte Carlo estimates with 95% intervals, for components that exceed the budget."""

__all__: list[str] = []
