"""The package's version, which every assessment records."""

__version__ = "0.1.0"
