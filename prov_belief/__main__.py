"""``python -m prov_belief``."""

from prov_belief.cli import main

main()
