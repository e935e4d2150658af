"""Learns how the sources of quantities err. ``fitting`` takes arrays, ``properties`` a graph."""
