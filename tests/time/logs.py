"""Random dated logs, as the triples of the reference implementation."""

import random

AUTHORS = [":ann", ":bob", ":cy"]
DAYS = [1, 2, 4]


def format_day(day):
    return f'"2024-03-{day:02}T00:00:00"'


def generate_log(seed, *, has_half_life=False):
    """Return valid triples in which a few authors report on :c, and on what it is linked to."""
    rng, claims = random.Random(seed), [":c"]
    triples, root = [(":c", "pb:prior", rng.choice([0.2, 0.5]))], ":c"
    if (shape := rng.random()) < 0.3:
        root, claims = ":q", [":c", ":d", ":e"]
        triples += [(":q", "pb:answer", claim) for claim in claims]
    elif shape < 0.6:
        claims.append(":sign")
        triples += [(":sign", "pb:causedBy", ":c"), (":sign", "pb:accuracy", 0.8)]
        if shape < 0.4:
            triples.append((":sign", "pb:causedBy", ":other"))
    if has_half_life:
        triples.append((root, "pb:halfLife", f'"P{rng.randint(1, 3)}D"'))
    if rng.random() < 0.2:
        triples.append((root, rng.choice(["pb:sharedError", "pb:ambiguity"]), 0.25))
    for author in AUTHORS:
        if rng.random() < 0.5:
            triples.append((author, "pb:accuracy", rng.choice([0.7, 0.85])))
        if rng.random() < 0.1:
            triples.append((author, "pb:independent", True))
    days = sorted(rng.choices(DAYS, k=rng.randint(3, 5)))
    for number, day in enumerate(days):
        entity = f":r{number}"
        triples.append((entity, "prov:wasAttributedTo", rng.choice(AUTHORS)))
        if rng.random() < 0.85:
            triples.append((entity, "prov:generatedAtTime", format_day(day)))
        if number == len(days) - 1 or rng.random() < 0.8:
            triples.append((entity, rng.choice(["pb:asserts", "pb:denies"]), rng.choice(claims)))
        if number and rng.random() < 0.45:
            link = rng.choice(["prov:wasDerivedFrom"] * 4 + ["prov:wasRevisionOf"])
            triples.append((entity, link, f":r{rng.randrange(number)}"))
            if rng.random() < 0.2:
                triples.append((entity, "pb:firstHand", 0.5))
    return triples


def add_dates(triples, seed):
    """Return ``triples`` with a random day for most of the entities that state a claim."""
    rng = random.Random(seed)
    reports = {s for s, p, _ in triples if p in ("pb:asserts", "pb:denies", "pb:estimates")}
    dated = [report for report in sorted(reports) if rng.random() < 0.85]
    return [*triples, *((r, "prov:generatedAtTime", format_day(rng.choice(DAYS))) for r in dated)]
