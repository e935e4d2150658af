"""The public functions, which take rdflib graphs and ``prov`` documents."""
