"""Builders of small dbt artifacts. Times are hours of one day."""


def make_node(unique_id, *parents, **fields):
    resource_type, *_, name = unique_id.split(".")
    schema = "raw" if resource_type == "source" else "main"
    return {
        "unique_id": unique_id,
        "resource_type": resource_type,
        "name": name,
        "database": "db",
        "schema": schema,
        "depends_on": {"nodes": list(parents)},
    } | fields


def make_manifest(*nodes, hour=0, version=12):
    sections = {"nodes": {}}
    for node in nodes:
        is_separate = node["resource_type"] in ("source", "exposure", "unit_test", "metric")
        section = node["resource_type"] + "s" if is_separate else "nodes"
        sections.setdefault(section, {})[node["unique_id"]] = node
    metadata = _make_metadata(f"manifest/v{version}", hour)
    name_key = "project_name" if version >= 10 else "project_id"
    return {"metadata": metadata | {name_key: "shop"}, **sections}


def make_results(hour, statuses, schema="run-results/v6", **args):
    """Return an artifact in which the nodes of ``statuses`` ran in that order, a minute apart."""
    results = [
        {
            "unique_id": unique_id,
            "status": status,
            "timing": [
                {
                    "name": "execute",
                    "started_at": _format_time(hour, minute),
                    "completed_at": _format_time(hour, minute, 30),
                }
            ]
            * (status != "skipped"),
        }
        for minute, (unique_id, status) in enumerate(statuses.items())
    ]
    return {"metadata": _make_metadata(schema, hour), "results": results, "args": args}


def _make_metadata(schema, hour):
    return {
        "dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json",
        "generated_at": _format_time(hour, 59),
        "invocation_id": f"00000000-0000-4000-8000-{hour:012}",
    }


def _format_time(hour, minute, second=0):
    return f"2026-03-14T{hour:02}:{minute:02}:{second:02}Z"
