"""Small random graphs that are dense in reports, observed inputs and shared producers."""

import random
import re

AGENTS = [":ann", ":bob", ":cy"]


def generate_crowd(seed):
    rng = random.Random(seed)
    count, lines = rng.randint(3, 9), [f":c pb:prior {rng.choice([0.1, 0.3, 0.6])} ."]
    soft_rate, statement_rate = rng.choice([0, 0, 0.4, 0.9]), rng.choice([0.5, 0.8, 1])
    accuracies = rng.choice([[0.6, 0.75, 0.8, 0.95], [0.7, 0.7, 1]])
    claims = rng.choice([[":c"], [":c"], [":c", ":sign"], [":c", ":other", ":neither"]])
    if ":sign" in claims:
        lines.append(":sign pb:causedBy :c ; pb:sensitivity 0.9 ; pb:specificity 0.7 .")
    if ":other" in claims:
        lines.append(":q pb:answer :c, :other, :neither .")
    if rng.random() < 0.15:
        lines.append(f"{':q' if ':other' in claims else ':c'} pb:sharedError 0.2 .")

    def add_randomly(probability, text):
        if rng.random() < probability:
            lines.append(f":e{number} {text} .")

    for number in range(count):
        for earlier in rng.sample(range(number), min(number, rng.choice([0, 1, 1, 1, 2, 3]))):
            link = rng.choices(["wasDerivedFrom", "wasRevisionOf", "alternateOf"], [12, 1, 1])[0]
            add_randomly(1, f"prov:{link} :e{earlier}")
        add_randomly(0.6, f"prov:wasAttributedTo {rng.choice(AGENTS)}")
        add_randomly(0.1, f"prov:wasAttributedTo {rng.choice(AGENTS)}")
        add_randomly(0.4, f"pb:accuracy {rng.choice(accuracies)}")
        add_randomly(0.15, f"pb:sensitivity {rng.choice(accuracies)}")
        add_randomly(0.25, f"pb:trust {rng.choice(accuracies)}")
        add_randomly(0.1, f"pb:combine pb:{rng.choice(['Any', 'All', 'Average'])}")
        add_randomly(
            statement_rate,
            f"pb:{rng.choice(['asserts', 'asserts', 'denies'])} {rng.choice(claims)}",
        )
        add_randomly(soft_rate, f"pb:confidence {rng.choice([0.6, 0.8, 0.9])}")
    lines += (f"{agent} pb:accuracy {rng.choice(accuracies)} ." for agent in AGENTS[:2])
    return "\n".join(lines)


def generate_hub_consumers(seed):
    """Return outlets that read a few hubs, correct themselves, and copy each other."""
    rng = random.Random(seed)
    claims = rng.choice([[":c"], [":c"], [":sign"], [":sign", ":sign", ":c"], [":c", ":other"]])
    accuracies = rng.choice([[0.6, 0.75, 0.8, 0.95], [0.6, 0.75, 0.8, 0.95], [0.7, 0.7, 1]])
    lines = [":c pb:prior 0.3 ."]
    if ":sign" in claims:
        lines.append(":sign pb:causedBy :c ; pb:sensitivity 0.9 ; pb:specificity 0.7 .")
    if ":other" in claims:
        lines.append(":q pb:answer :c, :other, :neither .")

    def add_randomly(probability, node, text):
        if rng.random() < probability:
            lines.append(f"{node} {text} .")

    def add_statement(probability, node):
        add_randomly(
            probability, node, f"pb:{rng.choice(['asserts', 'denies'])} {rng.choice(claims)}"
        )
        add_randomly(0.1 * probability, node, "pb:confidence 0.8")
        add_randomly(0.5, node, f"pb:accuracy {rng.choice(accuracies)}")
        add_randomly(0.15, node, f"pb:sensitivity {rng.choice(accuracies)}")

    if ":sign" not in claims:
        shared = rng.choice(["sharedError", "ambiguity"])
        add_randomly(0.25, ":q" if ":other" in claims else ":c", f"pb:{shared} 0.2")
    add_randomly(0.05, claims[-1], "pb:verified false")
    sources = [":wire", ":leak"][: rng.randint(1, 2)]
    for source in sources:
        add_statement(0.3, source)
        add_randomly(0.4, source, "prov:wasAttributedTo :agency")
        add_randomly(0.3, source, f"prov:{rng.choice(['wasDerivedFrom', 'wasRevisionOf'])} :tip")
        lines += (f":unread{n} prov:wasDerivedFrom {source} ." for n in range(8))
    add_statement(0.3, ":tip")
    for outlet in range(rng.randint(2, 4)):
        author = rng.choice([f":outlet{outlet}"] * 6 + [":outlet0", ":agency"])
        for version in range(rng.randint(1, 3)):
            node, earlier = f":e{outlet}v{version}", f":e{outlet}v{version - 1}"
            add_statement(0.85, node)
            add_randomly(0.9, node, f"prov:wasAttributedTo {author}")
            add_randomly(0.5 if version else 1, node, f"prov:wasDerivedFrom {rng.choice(sources)}")
            other = rng.choice([*sources, f":private{outlet}", ":tip", ":e0v0"])
            add_randomly(0.25, node, f"prov:wasDerivedFrom {other}")
            link = rng.choices(["wasRevisionOf", "wasDerivedFrom", "alternateOf"], [10, 3, 1])[0]
            add_randomly(bool(version), node, f"prov:{link} {earlier}")
            add_randomly(0.04, node, rng.choice(["pb:firstHand true", "pb:independent true"]))
    return "\n".join(lines)


def generate_revision_history(seed):
    """Return a page that a few editors revise many times, with forks, quotes and rare cycles."""
    rng = random.Random(seed)
    claims = rng.choice([[":c"], [":c"], [":c", ":sign"], [":c", ":other"]])
    editors, denial_rate = AGENTS[: rng.randint(1, 3)], rng.choice([0.1, 0.3, 0.5])
    lines = [":c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.8 ."]
    if ":other" in claims:
        lines.append(":q pb:answer :c, :other, :neither .")
    for number in range(size := rng.randint(5, 12)):
        predicate = "denies" if rng.random() < denial_rate else "asserts"
        probabilities = {
            f"prov:wasRevisionOf :e{number - 1}": 0.85 * bool(number),
            f"prov:wasRevisionOf :e{rng.randrange(size)}": 0.04,
            f"prov:wasDerivedFrom {rng.choice([':s', ':t', f':e{number // 2}'])}": 0.25,
            f"prov:wasAttributedTo {rng.choice([*editors, *editors, f':guest{number}'])}": 0.85,
            f"prov:wasAttributedTo {editors[0]}": 0.1,
            f"prov:alternateOf :e{rng.randrange(size)}": 0.03,
            f"pb:{predicate} {rng.choice(claims)}": 0.85,
            f"pb:accuracy {rng.choice([0.6, 0.75, 0.95])}": 0.4,
            "pb:confidence 0.8": 0.1,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    return "\n".join(lines)


def generate_long_history(seed):
    """Return a page whose editors change their statements often, with forks, readers and dates."""
    rng = random.Random(seed)
    claims = rng.choice([[":c"], [":c"], [":c", ":sign"], [":c", ":other"]])
    editors, noise = AGENTS[: rng.randint(1, 2)], rng.choice([0, 0.05, 0.15])
    date_rate = rng.choice([0, 0.5, 1])
    lines = [":c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.8 ."]
    if ":other" in claims:
        lines.append(":q pb:answer :c, :other, :neither .")
    for number in range(size := rng.randint(10, 20)):
        day = f"2024-03-{rng.choice([number + 1, rng.randint(1, 28)]):02}"
        probabilities = {
            f"prov:wasRevisionOf :e{number - 1}": (1 - noise) * bool(number),
            f"prov:wasRevisionOf :e{rng.randrange(number or 1)}": noise * bool(number),
            f"prov:wasRevisionOf :e{rng.randrange(size)} ": noise / 4,
            f"prov:wasDerivedFrom {rng.choice([':s', f':e{number // 2}'])}": 2 * noise,
            f"prov:wasAttributedTo {rng.choice(editors)}": 1 - noise,
            f"prov:wasAttributedTo {rng.choice(AGENTS)} ": noise,
            f"pb:{rng.choice(['asserts', 'denies'])} {rng.choice(claims)}": 1 - noise,
            f"pb:accuracy {rng.choice([0.6, 0.75, 0.95])}": 0.4,
            "pb:confidence 0.8": noise,
            f'prov:generatedAtTime "{day}T00:00:00Z"^^xsd:dateTime': date_rate,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    for number in range(rng.randint(0, 4)):
        lines.append(
            f":reader{number} prov:wasDerivedFrom :e{rng.randrange(size)} ; "
            f"prov:wasAttributedTo {rng.choice(AGENTS)} ; pb:{rng.choice(['asserts', 'denies'])} :c"
            + f' ; prov:generatedAtTime "2024-04-0{number + 1}T00:00:00Z"^^xsd:dateTime'
            * bool(date_rate)
            + " ."
        )
    return "\n".join(lines)


def generate_unbranched_history(seed):
    """Return one line of versions that mostly agree, with few citations, readers and dates."""
    rng = random.Random(seed)
    editors = [f":editor{n}" for n in range(rng.choice([1, 2, 3, 5]))]
    denial_rate, noise = rng.choice([0, 0, 0.15, 0.4]), rng.choice([0, 0.02, 0.06])
    date_rate, rating_rate = rng.choice([0, 0, 1]), rng.choice([0, 0, 0.5])
    lines = [":c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.8 . :s pb:accuracy 0.7 ."]
    lines += (f"{e} pb:accuracy {rng.choice([0.7, 0.8, 1])} ." for e in editors[: seed % 3])
    size = rng.randint(8, 22)
    unanimous_start = rng.choice([size, size, size // 2])
    for number in range(size):
        is_denial = number < unanimous_start and rng.random() < denial_rate
        probabilities = {
            f"prov:wasRevisionOf :e{number - 1}": bool(number),
            f"prov:wasDerivedFrom {rng.choice([':s', ':reader0', f':e{number // 2}'])}": noise,
            f"prov:wasAttributedTo {rng.choice([*editors * 4, f':guest{number}'])}": 1 - noise,
            f"pb:{'denies' if is_denial else 'asserts'} :c": 1 - 2 * noise,
            f"pb:accuracy {rng.choice([0.6, 0.95])}": rating_rate,
            rng.choice(["pb:confidence 0.8", "pb:about :c", "pb:asserts :sign"]): noise,
            rng.choice(["pb:firstHand true", "pb:retracted true", "pb:firstHand 0.5"]): noise / 2,
            f'prov:generatedAtTime "2024-03-{number + 1:02}"': date_rate,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    for number in range(rng.choice([0, 1, 1, 3])):
        inputs = rng.sample([f":e{rng.randrange(size)}", f":e{size - 1}", ":s"], rng.randint(1, 2))
        lines.append(
            f":reader{number} prov:wasDerivedFrom {', '.join(inputs)} ; "
            f"prov:wasAttributedTo {rng.choice([*editors, *AGENTS])} ; "
            f"pb:{rng.choice(['asserts', 'asserts', 'denies'])} :c"
            + f' ; prov:generatedAtTime "2024-03-{rng.randint(1, 28):02}"' * date_rate
            + " ."
        )
    return "\n".join(lines)


def generate_dated_updates(seed):
    """Return a source's dated reports, each derived from the last, with inputs and readers."""
    rng = random.Random(seed)
    statements = rng.choice(
        [
            ["pb:asserts :c", "pb:denies :c"],
            ["pb:asserts :c", "pb:asserts :other", "pb:asserts :neither"],
            ["pb:asserts :c", "pb:asserts :c ; pb:confidence 0.8", "pb:denies :c"],
            [f"pb:asserts :c ; pb:confidence {p}" for p in (0.6, 0.7, 0.8)],
        ]
    )
    noise, change_rate = rng.choice([0, 0.03, 0.1]), rng.choice([0.2, 0.5, 1])
    input_rate, rating_rate = rng.choice([0, 0.3, 1]), rng.choice([0, 0, 0.5])
    lines = [":c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.8 . :s pb:accuracy 0.7 ."]
    lines += [":q pb:answer :c, :other, :neither ."] * ("pb:asserts :other" in statements)
    lines += [":desk pb:trust 0.9 ."] * (rng.random() < 0.3)
    size, statement, day = rng.randint(6, 14), statements[0], 5
    for number in range(size):
        statement = rng.choice(statements) if rng.random() < change_rate else statement
        day += rng.choices([1, 0, -1], [1, 3 * noise, noise])[0]
        other = rng.choice([":s", f":s{number}", f":s{number}", ":r0"])
        probabilities = {
            statement: 1 - noise,
            f"prov:wasDerivedFrom :e{number - 1}": (1 - noise) * bool(number),
            f"prov:wasDerivedFrom {other}": input_rate,
            f"prov:wasDerivedFrom {rng.choice([':r1', f':e{rng.randrange(size)}'])} ": noise,
            f"prov:wasRevisionOf :e{number - 1}": noise / 2,
            "prov:wasAttributedTo :desk": 1 - noise / 2,
            "prov:wasAttributedTo :outlet0": noise,
            f"pb:accuracy {rng.choice([0.6, 0.95])}": rating_rate,
            rng.choice(["pb:asserts :sign", "pb:independent true", "pb:retracted true"]): noise,
            f"pb:firstHand {rng.choice(['true', 'false', '0.5'])}": noise / 2,
            f'prov:generatedAtTime "2024-03-{max(day, 1):02}"': 1 - noise,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    for number in range(rng.choice([0, 2, 5])):
        probabilities = {
            rng.choice(statements): 0.85,
            f"prov:wasDerivedFrom :e{rng.randrange(size)}": 0.8 if number else 0.1,
            f"prov:wasDerivedFrom {rng.choice([':s', f':r{number // 2}'])}": 0.3 * bool(number),
            f"prov:wasAttributedTo {rng.choice([':desk', ':outlet0', ':outlet0', ':ann'])}": 0.9,
            f'prov:generatedAtTime "2024-03-{rng.randint(1, 22):02}"': 0.9,
        }
        lines += (f":r{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    return "\n".join(lines)


def generate_alternates(seed):
    """Return many alternates of one or two originals; some are rated, read, or derived."""
    rng = random.Random(seed)
    accuracies, lines = [0.6, 0.75, 0.8, 0.95], [":c pb:prior 0.3 ."]
    originals = [":e0", ":e1"][: rng.randint(1, 2)]
    attribution_rate, derivation_rate = rng.choice([0, 0.5, 1]), rng.choice([0, 0, 0.2])
    for number in range(rng.randint(4, 8)):
        probabilities = {
            f"prov:alternateOf {rng.choice(originals)}": number >= len(originals),
            f"prov:wasAttributedTo :site{rng.randrange(8)}": attribution_rate,
            f"prov:wasDerivedFrom {rng.choice([':s', f':e{number // 2}'])}": derivation_rate,
            f"pb:{rng.choice(['asserts', 'asserts', 'denies'])} :c": 0.85,
            f"pb:accuracy {rng.choice(accuracies)}": 0.4,
            f"pb:sensitivity {rng.choice(accuracies)}": 0.15,
            "pb:trust 0.9": 0.2,
            "pb:confidence 0.8": 0.15,
            f"pb:{rng.choice(['firstHand', 'independent'])} true": 0.05,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    lines += (f":site{n} pb:accuracy {rng.choice(accuracies)} ." for n in range(3))
    return "\n".join(lines)


def generate_copy_trees(seed):
    """Return a log in which recurring outlets copy, contradict, revise and retract reports."""
    rng = random.Random(seed)
    claims = rng.choice([[":c"], [":c"], [":c", ":sign"], [":c", ":other"]])
    lines = [":c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.8 ."]
    if ":other" in claims:
        lines.append(":q pb:answer :c, :other, :neither .")
    outlet_count, date_rate = rng.choice([5, 9, 14]), rng.choice([0, 0.8, 1])
    rating_rate, stated = rng.choice([0, 0.5, 1]), []
    for number in range(rng.randint(10, 18)):
        earlier = rng.randrange(number) if number and rng.random() < 0.55 else None
        stated.append(rng.choice(claims) if earlier is None else stated[earlier])
        link = rng.choice(["wasDerivedFrom"] * 4 + ["wasRevisionOf", "wasQuotedFrom"])
        probabilities = {
            f"pb:{rng.choice(['asserts', 'denies'])} {stated[-1]}": 0.98,
            f"prov:{link} :e{earlier}": earlier is not None,
            f"prov:wasAttributedTo :outlet{rng.randrange(outlet_count)}": 0.9,
            f"prov:wasAttributedTo :outlet{rng.randrange(outlet_count)} ": 0.05,
            f"prov:wasGeneratedBy :run{rng.randrange(3)}": 0.05,
            f'prov:generatedAtTime "2024-03-{1 + number + rng.randrange(4):02}"': date_rate,
            "pb:retracted true": 0.05,
            "pb:confidence 0.8": 0.1,
        }
        lines += (f":e{number} {text} ." for text, p in probabilities.items() if rng.random() < p)
    for outlet in range(outlet_count):
        if rng.random() < rating_rate:
            lines.append(f":outlet{outlet} pb:accuracy {rng.choice([0.6, 0.75, 0.95])} .")
    return "\n".join(lines)


def add_evidence_rules(turtle, seed):
    """Return ``turtle`` with withdrawals, dates, off-topic inputs and partly first-hand steps."""
    rng = random.Random(f"rules {seed}")
    lines = turtle.splitlines()
    if rng.random() < 0.5:
        lines = [
            line
            for line in lines
            if "pb:causedBy" in line
            or not re.search("pb:(accuracy|sensitivity)", line)
            or rng.random() < 0.2
        ]
    entities = sorted(set(re.findall(r"^:(?:e\d\w*|wire|leak|tip)\b", turtle, re.MULTILINE)))
    rates = {rule: rng.choice([0, 1]) for rule in ("agent", "void", "partial", "topic", "date")}
    for entity in entities:
        probabilities = {
            f"prov:wasAttributedTo :agent{rng.randrange(6)}": 0.6 * rates["agent"],
            rng.choice(["pb:retracted true", "prov:wasInvalidatedBy :erratum"]): 0.2
            * rates["void"],
            f"pb:firstHand {rng.choice([0.3, 0.6])}": 0.3 * rates["partial"],
            "prov:wasDerivedFrom :forecast": 0.3 * rates["topic"],
            f"pb:about {rng.choice([':c', ':rain', ':rain'])}": 0.2 * rates["topic"],
            f'prov:generatedAtTime "2024-03-0{rng.randint(1, 5)}"': 0.8 * rates["date"],
        }
        if f"{entity} pb:firstHand" in turtle:
            probabilities = {t: p for t, p in probabilities.items() if "firstHand" not in t}
        lines += (f"{entity} {text} ." for text, p in probabilities.items() if rng.random() < p)
    lines += [":forecast pb:about :rain ."] * rates["topic"]
    is_question = ":q pb:answer" in turtle
    if is_question and rng.random() < 0.6:
        lines.append(':neither rdf:value "none of these" .')
    if rates["date"] and rng.random() < 0.5:
        lines.append(f'{":q" if is_question else ":c"} pb:halfLife "P2D" .')
    return "\n".join(lines)


def generate_causal_network(seed):
    """Return claims with causes, some preventive, and reports that read inputs on linked claims."""
    rng = random.Random(seed)
    claims, lines = [":c"], [":c pb:prior 0.3 ."]
    accuracies = rng.choice([[0.6, 0.8, 0.9], [0.2, 0.8, 0.9]])
    if rng.random() < 0.3:
        lines.append(":q pb:answer :c, :other, :neither .")
    for index in range(rng.randint(2, 5)):
        causes = ", ".join(rng.sample(claims, min(len(claims), rng.choice([1, 1, 2]))))
        lines.append(f":c{index} pb:causedBy {causes} ; pb:accuracy {rng.choice(accuracies)} .")
        claims.append(f":c{index}")
    if rng.random() < 0.2:
        lines.append(f"{rng.choice(claims[1:])} pb:verified true .")
    for index in range(rng.randint(2, 4)):
        stance = rng.choice(["asserts", "asserts", "denies", "about"])
        confidence = " ; pb:confidence 0.8" * (stance != "about" and rng.random() < 0.2)
        lines.append(f":e{index} pb:{stance} {rng.choice(claims)}{confidence} .")
        inputs = f":e{index}" + rng.choice(["", "", "", ", :e0", f", :s{index}"])
        lines.append(
            f":r{index} prov:wasDerivedFrom {inputs} ; pb:asserts {rng.choice(claims)} ;"
            f" pb:accuracy {rng.choice([0.7, 0.9, 0.9, 0.9, 1])} ."
        )
    return "\n".join(lines)


def generate_causal_tree(seed):
    """Return claims with a few causes, and steps that read an input on an ancestor or an effect."""
    rng = random.Random(seed)
    causes, lines = {":c": []}, [f":c pb:prior {rng.choice([0.3, 0.3, 1e-12, 1])} ."]
    accuracies = rng.choice([[0.6, 0.8, 0.9], [0.2, 0.4, 0.8, 0.9], [0.2, 0.5, 0.6, 1]])
    lines.append(f":Link pb:accuracy {rng.choice(accuracies)} .")
    for index in range(rng.randint(2, 5)):
        claim = f":c{index}"
        causes[claim] = rng.sample(list(causes), min(len(causes), rng.choice([1, 1, 1, 2])))
        rating = rng.choice(["a :Link", *[f"pb:accuracy {rng.choice(accuracies)}"] * 3])
        rule = rng.choice(["", "", "", " ; pb:combine pb:All", " ; pb:combine pb:Majority"])
        lines.append(f"{claim} pb:causedBy {', '.join(causes[claim])} ; {rating}{rule} .")
    if rng.random() < 0.2:
        lines.append(f"{rng.choice(list(causes)[1:])} pb:verified true .")
    for index in range(rng.randint(2, 4)):
        effect = rng.choice(list(causes)[1:])
        cause = rng.choice(causes[effect])
        first, second = rng.sample([effect, rng.choice([cause, cause, *causes[cause]])], 2)
        stance = rng.choice(["about", "about", "about", "asserts"])
        lines.append(f":e{index} pb:{stance} {first} ; pb:accuracy 0.85 .")
        other = rng.choice(["", "", "", ", :e0", ", :r0" * bool(index), f", :s{index}"])
        lines.append(
            f":r{index} prov:wasDerivedFrom :e{index}{other} ; "
            f"pb:{rng.choice(['asserts', 'denies'])} "
            f"{second} ; pb:accuracy {rng.choice([0.7, 0.9, 0.9, 1])}"
            f"{rng.choice(['', '', '', ' ; pb:firstHand 0.3', ' ; pb:combine pb:Any'])} ."
        )
    return "\n".join(lines)
