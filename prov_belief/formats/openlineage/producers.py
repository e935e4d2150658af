"""What the facets state about a run's producer, and whether its writes replace or append."""

import re
from enum import Enum, auto
from typing import Any

from prov_belief.formats.mapping import format_scalar, get_object
from prov_belief.formats.openlineage.naming import ResourceName
from prov_belief.formats.openlineage.runs import JobRun, JobTraits

REPLACING_CHANGES = frozenset({"CREATE", "OVERWRITE", "TRUNCATE", "DROP", "RENAME"})

_INTEGRATION_URL = re.compile(r"/integration/(dbt|spark|flink)\b")
_SQL_COMMENT = re.compile(r"--[^\n]*|/\*.*?(\*/|\Z)", re.DOTALL)
_APPENDING_SQL = re.compile(r"(insert\s+into|merge|update|copy\s+into|delete\s+from)\s")
_REPLACING_SQL = re.compile(r"(create\s+or\s+replace|insert\s+overwrite|truncate)\s")


class WriteMode(Enum):
    REPLACE = auto()
    REPLACE_PARTITION = auto()
    APPEND = auto()
    UNKNOWN = auto()


def merge_traits(traits: JobTraits, event: dict[str, Any]) -> JobTraits:
    """Return ``traits``, updated with what ``event`` states."""
    job_facets, run_facets = get_object(event, "job", "facets"), get_object(event, "run", "facets")
    url_match = _INTEGRATION_URL.search(format_scalar(event.get("producer")))
    if not (job_facets or run_facets or url_match):
        return traits
    job_type, dbt_run = get_object(job_facets, "jobType"), get_object(run_facets, "dbt_run")
    integration = (
        job_type.get("integration")
        or traits.integration
        or (url_match[1] if url_match else get_object(run_facets, "processing_engine").get("name"))
    )
    return JobTraits(
        format_scalar(integration).upper(),
        format_scalar(job_type.get("jobType")).upper() or traits.job_type,
        format_scalar(job_type.get("processingType")).upper() or traits.processing_type,
        format_scalar(get_object(job_facets, "sql").get("query")) or traits.sql,
        format_scalar(get_object(job_facets, "dbt_node").get("unique_id")) or traits.dbt_node,
        format_scalar(dbt_run.get("invocation_id")) or traits.dbt_invocation,
        dbt_run.get("full_refresh") is True or traits.is_full_refresh,
    )


def parse_materialization(facets: dict[str, Any], run: JobRun) -> str:
    """Return the effective dbt materialization in the ``facets`` of an output of ``run``."""
    config = get_object(facets, "dbt_model", "config")
    materialization = format_scalar(config.get("materialized"))
    # The model's own setting takes precedence over the command's flag.
    is_rebuilt = get_object(config, "incremental").get("full_refresh")
    if is_rebuilt is None:
        is_rebuilt = run.traits.is_full_refresh
    return "table" if materialization == "incremental" and is_rebuilt else materialization


def infer_write_mode(run: JobRun, dataset: ResourceName) -> WriteMode:
    """Return how ``run`` wrote ``dataset``: as stated, else as its producer is known to."""
    write = run.outputs[dataset]
    if run.has_failed or run.is_unfinished or run.is_static or run.is_streaming:
        return WriteMode.APPEND
    if dataset in (run.inputs if write.origins is None else write.origins):
        return WriteMode.REPLACE  # The earlier state stays in the lineage as an input.
    if write.change in REPLACING_CHANGES or write.enclosing_run:
        return WriteMode.REPLACE_PARTITION if write.partition else WriteMode.REPLACE
    if write.change:
        return WriteMode.APPEND
    if run.is_dbt:
        is_snapshot = run.traits.job_type == "SNAPSHOT"
        is_cumulative = is_snapshot or write.materialization in ("incremental", "snapshot")
        return WriteMode.APPEND if is_cumulative else WriteMode.REPLACE
    mode = _parse_sql_mode(run.traits.sql) if len(run.outputs) == 1 else WriteMode.UNKNOWN
    is_unmarked_spark_write = mode is WriteMode.UNKNOWN and run.traits.integration == "SPARK"
    return WriteMode.APPEND if is_unmarked_spark_write else mode


def _parse_sql_mode(sql: str) -> WriteMode:
    """Return the mode of ``sql`` if it is a single statement."""
    statement = _SQL_COMMENT.sub(" ", sql).strip().removesuffix(";").lower()
    if ";" in statement:
        return WriteMode.UNKNOWN
    if _REPLACING_SQL.match(statement):
        is_partial = "partition" in statement.partition("select")[0] and statement[0] == "i"
        return WriteMode.APPEND if is_partial else WriteMode.REPLACE
    return WriteMode.APPEND if _APPENDING_SQL.match(statement) else WriteMode.UNKNOWN
