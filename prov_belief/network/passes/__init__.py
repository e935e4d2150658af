"""The rules of the model, one in each module. ``network/compiler.py`` runs them in order."""
