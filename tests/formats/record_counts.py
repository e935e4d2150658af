"""Counts the entities and edges in a provenance file, using nothing of the package."""

import json
import re
from collections import defaultdict
from xml.etree import ElementTree

import rdflib

RELATIONS = ("used", "wasGeneratedBy", "wasDerivedFrom", "wasAttributedTo", "wasAssociatedWith")
# The arguments that are counted, in the order of PROV-N.
ARGUMENTS = {
    "used": ("activity", "entity"),
    "wasGeneratedBy": ("entity", "activity"),
    "wasDerivedFrom": ("generatedEntity", "usedEntity", "activity"),
    "wasAttributedTo": ("entity", "agent"),
    "wasAssociatedWith": ("activity", "agent"),
    "hadMember": ("collection", "entity"),
    "specializationOf": ("specificEntity", "generalEntity"),
    "mentionOf": ("specificEntity", "generalEntity"),
    "alternateOf": ("alternate1", "alternate2"),
    "wasInvalidatedBy": ("entity", "activity"),
    "wasInfluencedBy": ("influencee", "influencer"),
    "derivedByInsertionFrom": ("after", "before"),
}
# Properties, and the classes of edge nodes, by their local names in any vocabulary.
SYNONYMS = {
    "used": "usedInput Usage Used",
    "wasGeneratedBy": "wasOutputFrom Generation WasGeneratedBy",
    "wasDerivedFrom": "wasRevisionOf wasQuotedFrom hadPrimarySource derivedByInsertionFrom source "
    "derivedFrom importedFrom retrievedFrom previousVersion Derivation Revision Quotation "
    "PrimarySource Insertion WasDerivedFrom",
    "wasAttributedTo": "creator contributor publisher authoredBy curatedBy contributedBy createdBy "
    "rightsHolder authoredby "
    "createdWith importedBy retrievedBy Attribution",
    "wasAssociatedWith": "wasEnactedBy wasControlledBy Association WasControlledBy",
    "specializationOf": "mentionOf hasVersion hasCurrentVersion hasEarlierVersion",
    "wasInfluencedBy": "sourceAccessedAt usedData Influence",
}
MEANING = {name: name for name in ARGUMENTS} | {
    synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms.split()
}
VOCABULARIES = re.compile(
    r"w3\.org/ns/prov#|/pav/|purl\.org/(dc|wf4ever/wfprov|net/opmv|net/provenance)|openprovenance\.org/"
)
KINDS = {
    "entity": "Entity Artifact Collection EmptyCollection Dictionary Bundle Plan Program Data",
    "activity": "Activity ProcessRun WorkflowRun Execution Process process",
    "agent": "Agent Person Organization SoftwareAgent WorkflowEngine",
}
KIND_OF = {
    spelling: kind
    for kind, names in KINDS.items()
    for name in names.split()
    for spelling in (name, name[0].lower() + name[1:])
}


class RecordCounter:
    def __init__(self):
        self.nodes = defaultdict(set)
        self.edges = defaultdict(set)
        self.same = {}

    def add(self, keyword, first=None, second=None, activity=None, *_):
        if keyword in KIND_OF and keyword not in MEANING:
            self.nodes[KIND_OF[keyword]].add(first)
        elif keyword in MEANING and first and second:
            self.edges[MEANING[keyword]].add((first, second))
            if activity and MEANING[keyword] == "wasDerivedFrom":
                self.add("wasGeneratedBy", first, activity)
                self.add("used", activity, second)

    def count_records(self):
        """Count by the model's rules on the kinds of untyped nodes, and on influence."""
        edges = {
            name: {
                (self._find_representative(a), self._find_representative(b))
                for a, b in self.edges[name]
            }
            for name in ARGUMENTS
        }

        def collect_endpoints(kind, **sides):
            endpoints = {
                pair[i] for name, side in sides.items() for pair in edges[name] for i in side
            }
            return endpoints | set(map(self._find_representative, self.nodes[kind]))

        both = (0, 1)
        agents = collect_endpoints("agent", wasAttributedTo=[1], wasAssociatedWith=[1])
        activities = collect_endpoints(
            "activity", used=[0], wasGeneratedBy=[1], wasAssociatedWith=[0]
        )
        entities = collect_endpoints(
            "entity",
            used=[1],
            wasGeneratedBy=[0],
            wasInvalidatedBy=[0],
            wasDerivedFrom=both,
            hadMember=both,
        )
        loose = collect_endpoints(
            None, wasAttributedTo=[0], specializationOf=both, alternateOf=both, wasInfluencedBy=both
        )
        entities |= loose - agents - activities
        for pair in edges["wasInfluencedBy"]:
            if pair[0] in entities and pair[1] in entities | agents:
                edges["wasAttributedTo" if pair[1] in agents else "wasDerivedFrom"].add(pair)
        edges["wasDerivedFrom"] = {(a, b) for a, b in edges["wasDerivedFrom"] if a != b}
        return {"entities": len(entities)} | {name: len(edges[name]) for name in RELATIONS}

    def _find_representative(self, node):
        while node in self.same:
            node = self.same[node]
        return node

    def merge_nodes(self, first, second):
        if (first := self._find_representative(first)) != (
            second := self._find_representative(second)
        ):
            self.same[first] = second


def count_file_records(path, format):
    """Return the counts for a file in a format as the corpus's SOURCES.tsv names it."""
    counter = RecordCounter()
    text = path.read_text("utf-8-sig")
    if "ro/crate" in text[:200]:
        format = "ro-crate"
    COUNTERS.get(format, count_rdf)(text, format, counter)
    return counter.count_records()


def get_local_name(name):
    return re.split("[#/}:]", name)[-1]


def expand_name(name, prefixes):
    prefix, rest = name.split(":", 1) if ":" in name else ("default", name)
    return prefixes[prefix] + rest if prefix in prefixes else name


def count_json(text, _, counter):
    def count_container(members, prefixes):
        prefixes = prefixes | dict(dict(members).get("prefix", ()))
        for keyword, section in members:
            for name, records in section if keyword != "prefix" else ():
                for record in records if isinstance(records, list) else [records]:
                    if keyword == "bundle":
                        count_container(record, prefixes)
                        continue
                    ends = [dict(record).get(f"prov:{end}") for end in ARGUMENTS.get(keyword, ())]
                    counter.add(
                        keyword, *(end and expand_name(end, prefixes) for end in ends or [name])
                    )

    count_container(json.loads(text, object_pairs_hook=tuple), {})


def count_jsonld(text, _, counter):
    for statement in json.loads(text)["@graph"]:
        keyword = get_local_name(statement["@type"])
        counter.add(keyword, *map(statement.get, ARGUMENTS.get(MEANING.get(keyword), ["@id"])))


def count_provn(text, _, counter):
    prefixes = {
        prefix or "default": name
        for prefix, name in re.findall(r"(?m)^\s*(?:default|prefix\s+(\S+))\s+<(.*?)>", text)
    }
    text = re.sub(r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|(?<!\S)//[^\n]*', "", text, flags=re.DOTALL)
    for keyword, arguments in re.findall(r"(\w+)\((?:[^;,()]*;)?([^\[{)]*)", text):
        ends = [end.strip() for end in arguments.split(",")]
        counter.add(
            keyword, *(None if end in ("", "-") else expand_name(end, prefixes) for end in ends)
        )


def count_xml(text, format, counter):
    def get_attribute(element, *names):
        return next((value for key, value in element.items() if get_local_name(key) in names), None)

    root = ElementTree.fromstring(text.encode())
    is_opm = format == "opm-xml"
    for element in [child for group in root for child in group] if is_opm else root:
        keyword = get_local_name(element.tag)
        ends = {get_local_name(child.tag): get_attribute(child, "ref", "id") for child in element}
        names = ("effect", "cause") if is_opm else ARGUMENTS.get(MEANING.get(keyword), ())
        counter.add(
            keyword,
            *(map(ends.get, names) if keyword in MEANING else [get_attribute(element, "id")]),
        )


def is_node(value):
    return not isinstance(value, rdflib.Literal) or re.fullmatch(r"\w+:\S+", value)


def count_rdf(text, format, counter):
    syntax = {"rdf-xml": "xml", "ntriples": "nt"}.get(format, format)
    if format == "nquads":
        text = re.sub(r"<([^:>]*)>", r"<urn:relative:\1>", text)
    graph = rdflib.Dataset(default_union=True).parse(data=text, format=syntax, publicID="file:///a")
    about = defaultdict(lambda: defaultdict(list))
    triples = [(str(s), p, str(o)) for s, p, o, _ in graph.quads() if is_node(o)]
    for subject, predicate, value in triples:
        about[subject][re.sub(r"^(cause|effect)[A-Z]\w*", r"\1", get_local_name(predicate))].append(
            value
        )
    for subject, predicate, value in triples:
        name = get_local_name(predicate)
        if predicate == rdflib.OWL.sameAs:
            counter.merge_nodes(subject, value)
        elif predicate == rdflib.RDF.type and re.search("prov|opm", value) and "://" in value:
            ends = about[subject]
            if get_local_name(value) in KIND_OF:
                counter.add(get_local_name(value), subject)
            for effect in ends["effect"]:
                counter.add(get_local_name(value), effect, *ends["cause"][:1])
        elif not VOCABULARIES.search(predicate) or predicate.endswith("prov#importedFrom"):
            continue
        elif name.startswith("qualified"):
            ends = about[value]
            for other in ends["entity"] + ends["activity"] + ends["agent"] + ends["dictionary"]:
                counter.add(name.removeprefix("qualified"), subject, other, *ends["hadActivity"])
        elif predicate == rdflib.DCTERMS.hasVersion:
            counter.add("wasRevisionOf", value, subject)
        elif name in ("generated", "usedBy"):
            counter.add({"generated": "wasGeneratedBy", "usedBy": "used"}[name], value, subject)
        elif name in MEANING:
            counter.add(name, subject, value)


def count_openlineage(text, _, counter):
    event = json.loads(text)
    counter.add("plan", event["job"]["name"])
    for side in ("inputs", "outputs"):
        for dataset in event[side]:
            state = side, dataset["namespace"], dataset["name"]
            counter.add(
                *(("used", "run", state) if side == "inputs" else ("wasGeneratedBy", state, "run"))
            )


def count_crate(text, _, counter):
    def list_links(item, key):
        links = item.get(key, [])
        return [link["@id"] for link in (links if isinstance(links, list) else [links])]

    for item in json.loads(text)["@graph"]:
        if item["@type"] == "CreateAction":
            for other in list_links(item, "object"):
                counter.add("used", item["@id"], other)
            for other in list_links(item, "result"):
                counter.add("wasGeneratedBy", other, item["@id"])
            for other in list_links(item, "agent"):
                counter.add("wasAssociatedWith", item["@id"], other)
            for other in list_links(item, "instrument"):
                counter.add("plan", other)


COUNTERS = {
    "prov-json": count_json,
    "prov-jsonld": count_jsonld,
    "prov-n": count_provn,
    "prov-xml": count_xml,
    "opm-xml": count_xml,
    "openlineage": count_openlineage,
    "ro-crate": count_crate,
}
