"""A retrieval pipeline with its provenance on disk, in which an unsupported answer is caught.

    python retrieval.py [STORE_DIRECTORY]

Retrieval and generation are stubs: put your own in their place. Nothing here reads the content of
a passage, so your extractor or entailment model says which claims each passage and answer states.
"""

import sys

from rdflib import RDFS

from prov_belief import PB, Recorder

# The source and the text of each passage, and the claims that it states.
PASSAGES = [
    ("Handbook", "Orders can be returned within 30 days.", ["returns take 30 days"]),
    ("Help desk", "You have 30 days to return an order.", ["returns take 30 days"]),
    ("Handbook", "Shipping is free above 50 euros.", ["shipping is free above 50 euros"]),
]
# The keyword that retrieval looks for, the model's answer, and the claim that the answer states.
QUESTIONS = {
    "How long do I have?": ("return", "You have 30 days.", "returns take 30 days"),
    "Do you ship to Mars?": ("Shipping", "Yes, we ship to Mars.", "we ship to Mars"),
}
MIN_BELIEF = 0.9


def main(store_directory):
    with Recorder(store_directory) as recorder:
        recorder.rate("Handbook", accuracy=0.95)
        recorder.rate("Help desk", accuracy=0.8)
        for source, text, claims in PASSAGES:
            passage = recorder.content(text, label=text, source=source)
            for claim in claims:
                recorder.report(claim, entity=passage)

        # The recorded passages among the arguments are the inputs, and the result is the output.
        @recorder.step(agent="Assistant")
        def generate_answer(question, passages):
            return QUESTIONS[question][1]

        for question, (keyword, _, claim) in QUESTIONS.items():
            passages = [text for _, text, _ in PASSAGES if keyword in text]
            answer = generate_answer(question, passages)
            recorder.report(claim, entity=recorder.content(answer, label=answer))
            belief = recorder.belief(claim)
            print(f"{belief:.3f} {'send' if belief >= MIN_BELIEF else 'hold'}  {answer}")

        for report in recorder.graph.subjects(PB.unsupported):
            print("Unsupported:", recorder.graph.value(report, RDFS.label))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "retrieval-store")
