"""The input and inference options that commands share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prov_belief.api.inputs import read_domain_variables
from prov_belief.api.options import configure_quads
from prov_belief.assessment import (
    PROFILES,
    Assessment,
    Name,
    assess_quads,
    create_compiler,
)
from prov_belief.cli.messages import notes_option
from prov_belief.cli.progress import show_progress
from prov_belief.errors import ReadError, UsageError
from prov_belief.forking import allow_forking
from prov_belief.formats import FORMATS, Limits, ReadOptions, read
from prov_belief.inference import ENGINES, DomainVariable, Settings
from prov_belief.instants import Instant, parse_cutoff
from prov_belief.network import NetworkCompiler
from prov_belief.quads import Quads

if TYPE_CHECKING:
    from prov_belief.learning import Learning
    from prov_belief.stores.remote.store import RemoteStore

Callback = Callable[..., None]

_MEGABYTE = 2**20
_FILE_LOCAL_NOTE_KINDS = ("invalid-value", "two-values", "unknown-term")


@dataclass(frozen=True)
class Inputs:
    """The inputs of a command, which are read lazily."""

    files: Sequence[str]
    options: ReadOptions
    profile: str | None
    domain_file: str | None
    store: str | None = None
    remote: "RemoteStore | None" = None
    as_of: Instant | None = None
    learn: bool = False
    needs_intervals: bool = True

    @property
    def paths(self) -> list[str]:
        """The files that are read, which no output may replace."""
        others = (self.domain_file, *self.options.contexts.values())
        return [*self.files, *(str(path) for path in others if path)]

    @property
    def is_plain_store(self) -> bool:
        """Whether a store is the only input, and no option connects its components."""
        return self.store is not None and not (
            self.files or self.remote or self.domain_file or self.learn or self.options.graph_facts
        )

    @property
    def quads(self) -> Quads:
        return self._quads_and_learning[0]

    @cached_property
    def _quads_and_learning(self) -> "tuple[Quads, Learning | None]":
        quads = self._read_store()
        try:
            with show_progress("reading"), allow_forking():
                if self.remote is None:
                    read(self.files, self.options, into=quads)
                else:
                    quads = self.remote.read(self.files, self.options)
        except ReadError as error:
            raise ReadError("\n".join([str(error), *self._list_other_errors(quads)])) from error
        self._apply_options(quads)
        if not self.learn:
            return quads, None
        from prov_belief.learning.applying import add_learned_ratings

        with show_progress("lineage") as update:
            learning = add_learned_ratings(
                quads, self.domain, update, needs_intervals=self.needs_intervals
            )
        # The fit takes as much memory as the assessment, and only its intervals are used later.
        return quads, learning if self.needs_intervals else None

    @cached_property
    def domain(self) -> Sequence[DomainVariable]:
        return read_domain_variables(self.domain_file)

    def create_compiler(self) -> NetworkCompiler:
        quads, domain = self.quads, self.domain
        with show_progress("lineage"):
            return create_compiler(quads, domain=domain)

    def assess(self, settings: Settings) -> Assessment:
        (quads, learning), domain = self._quads_and_learning, self.domain
        with show_progress("lineage") as update, allow_forking():
            result = assess_quads(quads, settings, domain=domain, progress=update)
        result.learning = learning
        return result

    def read_store_subgraph(self, names: Sequence[Name]) -> Quads | None:
        """Return the components that ``names`` concern, if a store is the only input."""
        if self.store is None or not self.is_plain_store:
            return None
        from prov_belief.stores import LiveStore, subgraphs

        with show_progress("reading"), LiveStore.open(self.store) as store:
            quads = subgraphs.read_store_subgraph(store, names)
        return None if quads is None else self._apply_options(quads)

    def _apply_options(self, quads: Quads) -> Quads:
        return configure_quads(
            quads, self.as_of, self.profile, graph_facts=self.options.graph_facts
        )

    def _read_store(self) -> Quads:
        if self.store is None:
            return Quads()
        if self.remote is not None:
            raise UsageError("Give --store or --endpoint, not both.")
        from prov_belief.stores import LiveStore

        with show_progress("reading"), LiveStore.open(self.store) as store:
            return store.dump_quads(with_results=False)

    def _list_other_errors(self, readable: Quads) -> Iterator[str]:
        """Yield the errors in ``readable`` that do not depend on the unreadable files."""
        try:
            read_domain_variables(self.domain_file)
        except ReadError as error:
            yield str(error)
        notes = create_compiler(readable).tables.graph.notes
        yield from (
            note.message
            for note in notes
            if note.is_problem and note.kind in _FILE_LOCAL_NOTE_KINDS
        )


def _parse_contexts(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, Path]:
    parts = [pair.rpartition("=") for pair in pairs]
    if not all(url and path for url, _, path in parts):
        raise click.BadParameter("write it as URL=FILE.")
    paths: dict[str, Path] = {}
    for url, _separator, path in parts:
        if paths.setdefault(url, Path(path)) != Path(path):
            raise click.BadParameter(f"{url} has two files, {paths[url]} and {path}.")
    return paths


_INPUT_OPTIONS = (
    click.argument("files", nargs=-1, metavar="FILE..."),
    click.option(
        "--store",
        metavar="DIR",
        help="A store on disk, read in place of files or beside them. Only load adds to it.",
    ),
    click.option(
        "--from",
        "from_format",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        metavar="FORMAT",
        help=f"The format, if extension and content do not identify it: {', '.join(FORMATS)}.",
    ),
    click.option(
        "--profile",
        type=click.Choice(list(PROFILES)),
        help="Add bundled default ratings. 'pipeline' suits software steps.",
    ),
    click.option(
        "--domain",
        metavar="FILE",
        help="Your own Bayesian network (XMLBIF or BIF); pb:variable binds claims to it.",
    ),
    click.option(
        "--as-of",
        metavar="TIME",
        help="Use only what was reported by this ISO 8601 time, or by the end of this date.",
    ),
    click.option(
        "--close-lists",
        is_flag=True,
        help="Give the questions of a table no answer 'none of these'.",
    ),
    click.option(
        "--graph-facts",
        is_flag=True,
        help="Each triple in a named graph that has provenance is a fact, and gets a belief.",
    ),
    click.option(
        "--context",
        "contexts",
        metavar="URL=FILE",
        multiple=True,
        callback=_parse_contexts,
        help="The local file that holds a remote JSON-LD context. Nothing is fetched.",
    ),
    click.option(
        "--max-depth",
        type=click.IntRange(min=1),
        metavar="N",
        default=Limits().depth,
        show_default=True,
        help="The maximum nesting depth of a file.",
    ),
    click.option(
        "--max-size",
        type=click.IntRange(min=1),
        metavar="MB",
        default=Limits().size // _MEGABYTE,
        show_default=True,
        help="The maximum size of a file, once unpacked.",
    ),
    notes_option,
)

_INFERENCE_OPTIONS = (
    click.option(
        "--learn",
        is_flag=True,
        help="First learn the ratings that the input does not state, as the learn command does.",
    ),
    click.option(
        "--engine",
        type=click.Choice(ENGINES),
        default=Settings().engine,
        show_default=True,
        help="The inference engine.",
    ),
    click.option(
        "--tolerance",
        type=float,
        metavar="X",
        default=Settings().tolerance,
        show_default=True,
        help="The target half-width of the 95% interval of a sampled result.",
    ),
    click.option(
        "--exact",
        is_flag=True,
        help="Never sample: a network too large to solve exactly is an error.",
    ),
)


def add_input_options(callback: Callback) -> Callback:
    """Add FILE... and the reading options to ``callback``, as its argument ``inputs``."""

    @wraps(callback)
    def call_with_inputs(**arguments: Any) -> None:
        pop = arguments.pop
        store = pop("store")
        if not (arguments["files"] or store or click.get_current_context().params.get("endpoint")):
            raise click.MissingParameter(param_type="argument", param_hint="'FILE...'")
        # A writable server reads the tables that are posted to it.
        if arguments["close_lists"] and not (arguments["files"] or arguments.get("writable")):
            raise UsageError("--close-lists applies to tables as they are read. Give it to load.")
        limits = Limits(pop("max_depth"), pop("max_size") * _MEGABYTE)
        options = ReadOptions(
            pop("from_format"),
            limits,
            pop("contexts"),
            pop("close_lists"),
            graph_facts=pop("graph_facts"),
        )
        inputs = Inputs(
            pop("files"),
            options,
            pop("profile"),
            pop("domain"),
            store,
            as_of=parse_cutoff(pop("as_of")),
        )
        callback(inputs=inputs, **arguments)

    return _add_options(call_with_inputs, _INPUT_OPTIONS)


def add_inference_options(callback: Callback) -> Callback:
    """Add the inference options to ``callback``, as ``settings``. Apply it below the inputs."""

    @wraps(callback)
    def call_with_settings(
        inputs: Inputs, learn: bool, engine: str, tolerance: float, exact: bool, **arguments: Any
    ) -> None:
        settings = Settings(engine, tolerance, exact)
        callback(inputs=replace(inputs, learn=learn), settings=settings, **arguments)

    return _add_options(call_with_settings, _INFERENCE_OPTIONS)


def _add_options(callback: Callback, options: Sequence[Callable[[Callback], Callback]]) -> Callback:
    for option in reversed(options):
        callback = option(callback)
    return callback
