"""A surveillance feed takes reports one by one, and raises an alert when an outbreak is likely.

A copy adds nothing, an independent report raises the alert, and a retraction withdraws it.
"""

from rdflib import Graph, Literal, Namespace

from prov_belief import PB, Recorder

EX = Namespace("http://example.org/")

graph = Graph(store="ProvBelief")  # Add graph.open("feed/", create=True) to keep it on disk.
feed = Recorder(graph)


def print_belief(event):
    print(f"{event:<42}{feed.belief(EX.outbreak):.4f}")


def on_crossing(crossing):
    print("  ALERT: an outbreak is likely" if crossing.is_above else "  alert withdrawn")


graph.add((EX.outbreak, PB.prior, Literal(0.02)))
feed.rate(EX.clinic, sensitivity=0.85, specificity=0.95)
feed.rate(EX.laboratory, sensitivity=0.95, specificity=0.99)
graph.store.watch(EX.outbreak, 0.9, on_crossing)
print_belief("Before any report")

bulletin = feed.report(EX.outbreak, source=EX.clinic)
print_belief("The clinic reports cases")

feed.report(EX.outbreak, source=EX.newspaper, derived_from=bulletin)
print_belief("A newspaper repeats the clinic")

result = feed.report(EX.outbreak, source=EX.laboratory)
print_belief("A laboratory confirms, independently")

feed.retract(result)
print_belief("The laboratory retracts")
