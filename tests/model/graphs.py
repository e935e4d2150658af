"""Seeded random graphs that mix the model's rules, as lists of Turtle statements."""

RULES = ("pb:combine pb:Any", "pb:combine pb:All", "pb:combine pb:Average", "pb:atLeast 2")


def generate_rating(rng):
    def draw_probability():
        return rng.choice((0.55, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99))

    return rng.choice(
        (
            f"pb:accuracy {draw_probability()}",
            f"pb:trust {draw_probability()}",
            f"pb:sensitivity {draw_probability()}",
            f"pb:specificity {draw_probability()}",
        )
    )


def generate_lineage(rng, size):
    """Generate `size` entities with producers, ratings, alternates, collections and cycles."""
    entities = [f":e{item}" for item in range(size)]
    agents, activities = [":a0", ":a1", ":a2"], [":p0", ":p1"]
    lines = [f"{item} a prov:Entity" for item in entities]
    lines += [
        f"{node} {generate_rating(rng)}" for node in agents + activities if rng.random() < 0.6
    ]
    lines += [f"{item} prov:used {rng.choice(entities[:2])}" for item in activities]
    for index, entity in enumerate(entities):
        earlier = rng.sample(entities[:index], min(index, rng.choice((0, 0, 1, 1, 2, 3))))
        lines += [
            f"{entity} {rng.choice(('prov:wasDerivedFrom',) * 3 + ('prov:wasRevisionOf',))} {item}"
            for item in earlier
        ]
        for probability, statement in (
            (0.5, f"prov:wasAttributedTo {rng.choice(agents)}"),
            (0.15, f"prov:wasAttributedTo {rng.choice(agents)}"),
            (0.15, f"prov:wasGeneratedBy {rng.choice(activities)}"),
            (0.35, generate_rating(rng)),
            (0.12, rng.choice(RULES)),
            (0.05, "pb:independent true"),
            (0.1, f"prov:alternateOf {rng.choice(entities)}"),
            (0.08, f"prov:hadMember {rng.choice(entities)}"),
            (0.05, f"prov:wasDerivedFrom {rng.choice(entities)}"),
        ):
            if rng.random() < probability:
                lines.append(f"{entity} {statement}")
    return lines


def generate_reported_lineage(rng, size):
    """Generate a lineage with statements on two linked claims, a question and another claim."""
    lines = [
        *generate_lineage(rng, size),
        ":c pb:prior 0.2",
        ":effect pb:causedBy :c",
        ":effect pb:accuracy 0.85",
        ":q pb:answer :x, :y, :z",
    ]
    for entity in range(size):
        for claim in (":c", ":effect", rng.choice((":x", ":y")), ":other"):
            if rng.random() < 0.3:
                predicate = rng.choice(("asserts", "asserts", "denies", "about"))
                lines.append(f":e{entity} pb:{predicate} {claim}")
        if rng.random() < 0.2:
            lines.append(f":e{entity} pb:confidence 0.7")
    return lines


def join_statements(lines):
    return "".join(f"{line} .\n" for line in lines)
