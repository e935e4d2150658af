"""Code that runs in worker processes. Nothing here imports the web framework."""
