"""Array and graph primitives. This layer knows nothing of RDF, PROV or Bayesian networks."""
