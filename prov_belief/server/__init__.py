"""The HTTP server.

Oxigraph cannot be interrupted, so the HTTP process computes nothing. It sends each job to a worker
process, which it can kill. One worker owns the store and applies writes. The others read replicas,
which share the store's files by hard links and apply every acknowledged write before a job. The
workers' code is in ``jobs``.
"""
