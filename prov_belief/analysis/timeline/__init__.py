"""The belief in a claim after each dated report or withdrawal.

``cutoffs`` divides the log into ``periods``. In each, ``incremental`` compiles only the cluster of
reports that an event changes. Where that is not exact, ``scenarios`` compiles every cut-off.
"""
