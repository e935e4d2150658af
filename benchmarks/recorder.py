"""Time each turn of an agent that rereads its documents and its own last answer.

    python -m benchmarks.recorder [--turns N] [--store DIRECTORY] [HISTORY...]

In each turn 4 of 200 documents report on a new claim, an agent sums them up with its last answer,
and a critic passes that on. The time is CPU time, and includes reading the belief.
"""

import argparse
import random
from pathlib import Path
from statistics import mean
from time import process_time

from rdflib import Namespace

import prov_belief
from prov_belief import PB, Recorder

DOCUMENT_COUNT, SOURCE_COUNT, WINDOW_SIZE, TRAINING_TURN_COUNT = 200, 20, 50, 20
EX = Namespace("http://example.org/")
HISTORIES = {
    "plain": "The agent and the critic always assert the claim.",
    "rebuttals": "The critic denies it.",
    "questions": "Each claim is one of the three answers to a question.",
    "quantities": "The agent also estimates a quantity.",
    "learned": "The store has learned ratings, with pb:firstHand false for every step.",
    "first-hand": "The store has learned ratings, including a pb:firstHand for each agent.",
}


def record_turn(recorder, rng, turn, memory, history):
    """Record one turn; return its claim and the critic's report."""
    claim = EX[f"claim{turn}"]
    if history == "questions":
        answers = claim, EX[f"second{turn}"], EX[f"third{turn}"]
        recorder.graph += ((EX[f"question{turn}"], PB.answer, answer) for answer in answers)
    if history == "quantities":
        recorder.estimate(f"cost {turn}", rng.randint(100, 200), source="agent")
    documents = [
        recorder.report(claim, rng.random() < 0.8, entity=f"Text {n}", source=n % SOURCE_COUNT)
        for n in rng.sample(range(DOCUMENT_COUNT), 4)
    ]
    summary = recorder.report(claim, source="agent", derived_from=documents + memory)
    return claim, [
        recorder.report(claim, history != "rebuttals", source="critic", derived_from=summary)
    ]


def learn_ratings(history):
    recorder, rng = Recorder(), random.Random(2)
    if history == "learned":
        recorder.rate(PB.Process, first_hand=False)
    for turn in range(TRAINING_TURN_COUNT):
        record_turn(recorder, rng, turn, [], history)
    return prov_belief.learn(recorder.graph).graph()


def time_turns(recorder, turn_count, history):
    rng, memory = random.Random(1), []
    if history in ("learned", "first-hand"):
        recorder.graph += learn_ratings(history)
    for turn in range(turn_count):
        start = process_time()
        claim, memory = record_turn(recorder, rng, turn, memory, history)
        assert recorder.belief(claim) is not None
        yield process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", nargs="*", choices=HISTORIES, help=repr(HISTORIES))
    parser.add_argument("--turns", type=int, default=2000)
    parser.add_argument("--store", type=Path, help="A new directory; by default, in memory.")
    options = parser.parse_args()
    print(f"History      First {WINDOW_SIZE} turns, ms  Last, ms  Growth  Slowest, ms")
    for history in options.histories or [name for name in HISTORIES if name != "first-hand"]:
        with Recorder(options.store and options.store / history) as recorder:
            seconds = list(time_turns(recorder, options.turns, history))
        first, last = mean(seconds[:WINDOW_SIZE]), mean(seconds[-WINDOW_SIZE:])
        print(
            f"{history:<12} {first * 1e3:>18.1f} {last * 1e3:>9.1f} {last / first:>7.2f} "
            f"{max(seconds) * 1e3:>12.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
