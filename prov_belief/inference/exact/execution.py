"""Execute a plan: its products forward, then the gradients that it requires backward."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from prov_belief.graph import jit
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    log,
)
from prov_belief.inference.exact.planning import ENTRIES_PER_BUDGET, EliminationPlan
from prov_belief.inference.kernels import executor
from prov_belief.inference.kernels.executor import (
    GATHER_CACHE_SLOTS,
    MAX_BLOCK_SIZE,
    MAX_LINEAR_VALUE,
    MIN_BLOCK_SIZE,
    MIN_LINEAR_VALUE,
    LoopNests,
    ProductSteps,
    TableArena,
)
from prov_belief.inference.kernels.planner import LOOP_FIELDS
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal

# Work is counted in multiplications.
_INTERPRETED_SECONDS_PER_WORK = 2.5e-7
_WORK_PER_CHUNK = 2**24
_OVERHEAD_PER_STEP = 32
_MIN_NUMPY_WORK, _MAX_NUMPY_WORK = 2**8, 2**22
_NUMPY_SPEEDUP = 32
_SIZE_CLASS_COUNT = 64
_MIN_LAZILY_CHECKED_ENTRIES = 2**18
_SCAN_BLOCK_SIZE = 2**15


class _StepChunk(NamedTuple):
    start: int
    stop: int
    slice_index: int
    slice_count: int


@dataclass(frozen=True, slots=True)
class PlanExecution:
    """The tables after executing the components in ``component_mask``.

    ``tables`` holds the nodes of the plan's tree, followed by the gradient of each node.
    """

    plan: EliminationPlan
    component_mask: BoolArray
    tables: TableArena

    def gather_logs(self, tables: IntArray, indices: IntArray) -> FloatArray:
        """Return the log of value ``indices[i]`` of each ``tables[i]``, without its scale."""
        entries, indices = self.tables.entries, self.tables.start[tables] + indices
        logs: FloatArray = self.tables.values.take(indices - len(entries), mode="clip")
        logs[indices < len(entries)] = entries[indices[indices < len(entries)]]
        is_linear = ~self.tables.is_log[tables]
        logs[is_linear] = log(logs[is_linear])
        return logs

    def gather_log_gradients(self, factors: IntArray) -> FloatArray:
        """Return the concatenated log-gradients of ``factors``, each up to an additive constant."""
        sizes = self.tables.size[factors]
        gradients = (factors + self.plan.node_count).repeat(sizes)
        return self.gather_logs(gradients, concatenate_ranges(np.zeros_like(sizes), sizes))

    def compute_log_evidence(self) -> FloatArray:
        """Return log P(evidence) by component label; 0 for a component that was not executed."""
        components = self.plan.node_components
        is_root = ~self.plan.tree.is_consumed[: len(components)] & self.component_mask[components]
        roots = is_root.nonzero()[0]
        logs = self.gather_logs(roots, np.zeros_like(roots)) + self.tables.log_scale[roots]
        return np.bincount(components[roots], logs, len(self.component_mask)).astype(float)


def execute_plan(
    plan: EliminationPlan, component_mask: BoolArray, budget: float, progress: ProgressRange
) -> PlanExecution | None:
    """Execute the components in ``component_mask``; None if none, or if memory is over budget."""
    if not component_mask[plan.query.components].any():
        return None
    steps = _schedule_steps(plan, component_mask)
    work = plan.tree.work[steps.product]
    if not jit.is_compiled(executor.run_steps):
        jit.announce_work(_estimate_interpreted_seconds(work))
    # Large factors are checked only if a product is outside the safe range, which saves a pass.
    is_large = len(plan.factors.values[0]) > _MIN_LAZILY_CHECKED_ENTRIES
    for is_lazy in (True, False) if is_large and jit.is_compiled(executor.run_steps) else (False,):
        if (tables := _allocate_tables(plan, steps, budget, is_lazy=is_lazy)) is None:
            return None
        if _run_steps(plan, steps, tables, progress):
            break
    assert tables is not None
    return PlanExecution(plan, component_mask, tables)


def _run_steps(
    plan: EliminationPlan, steps: ProductSteps, tables: TableArena, progress: ProgressRange
) -> bool:
    """Run all ``steps``; return False if an unchecked factor turns out to need log space."""
    loops = _allocate_loops(plan)
    max_start = plan.final_stage_start if plan.query.goal is Goal.JOINT_STATES else plan.node_count
    # Python handles Ctrl-C between chunks.
    for chunk, fraction in _iter_chunks(plan.tree.work[steps.product]):
        if jit.is_compiled(executor.run_steps) or chunk.slice_count > 1:
            if not executor.run_steps(steps, loops, tables, max_start, *chunk):
                return False
        else:
            _run_interpreted(steps, loops, tables, max_start, chunk.start, chunk.stop)
        progress.report(fraction)
    return True


def _find_extremes(values: FloatArray) -> BoolArray:
    """Return a mask of the positive ``values`` that are unsafe to multiply in linear space."""
    return (values > MAX_LINEAR_VALUE) | ((values < MIN_LINEAR_VALUE) & (values > 0))


def _has_extremes(values: FloatArray) -> bool:
    starts = range(0, len(values), _SCAN_BLOCK_SIZE)
    return any(_find_extremes(values[start : start + _SCAN_BLOCK_SIZE]).any() for start in starts)


def _should_use_numpy(work: IntArray) -> BoolArray:
    return (work >= _MIN_NUMPY_WORK) & (work <= _MAX_NUMPY_WORK)


def _estimate_interpreted_seconds(work: IntArray) -> float:
    numpy_work, kernel_work = _MIN_NUMPY_WORK + work / _NUMPY_SPEEDUP, _OVERHEAD_PER_STEP + work
    total_work = np.where(_should_use_numpy(work), numpy_work, kernel_work).sum()
    return _INTERPRETED_SECONDS_PER_WORK * float(total_work)


def _run_interpreted(
    steps: ProductSteps, loops: LoopNests, tables: TableArena, max_start: int, start: int, stop: int
) -> None:
    """Run the steps ``start:stop``, the long ones in NumPy, so a dense job needs no numba."""
    work = loops.work[steps.product[start:stop]]
    for step in (start + _should_use_numpy(work).nonzero()[0]).tolist():
        executor.run_steps(steps, loops, tables, max_start, start, step, 0, 1)
        start = step + 1
        if steps.product[step] >= max_start or not _try_numpy_step(steps, loops, tables, step):
            jit.announce_work(loops.work[steps.product[step]] * _INTERPRETED_SECONDS_PER_WORK)
            start = step
    executor.run_steps(steps, loops, tables, max_start, start, stop, 0, 1)


def _try_numpy_step(steps: ProductSteps, loops: LoopNests, tables: TableArena, step: int) -> bool:
    """Run ``step`` in NumPy and return True, unless it needs log space."""
    x, y, z, product, rotation = (int(column[step]) for column in steps)
    if tables.is_log[x] or tables.is_log[y]:
        return False
    start, stop = loops.offsets[product : product + 2]
    fields = loops.fields[start:stop].reshape(-1, LOOP_FIELDS)
    x_indices, y_indices, z_indices = (
        _list_indices(fields[:, 0].tolist(), fields[:, 1 + (rotation + operand) % 3].tolist())
        for operand in range(3)
    )
    terms = _get_values(tables, x)[x_indices] * _get_values(tables, y)[y_indices]
    result = np.asarray(np.bincount(z_indices, terms, tables.size[z]), float)
    log_scale = tables.log_scale[x] + tables.log_scale[y]
    if _has_extremes(result):
        if (maximum := result.max()) * MIN_LINEAR_VALUE > result[result > 0].min():
            return False
        result, log_scale = result / maximum, log_scale + np.log(maximum)
    _get_values(tables, z)[: len(result)] = result
    tables.log_scale[z] = log_scale
    return True


def _get_values(tables: TableArena, table: int) -> FloatArray:
    """Return a view that starts at the first value of ``table``."""
    start = tables.start[table] - len(tables.entries)
    return tables.entries[start:] if start < 0 else tables.values[start:]


def _list_indices(lengths: list[int], strides: list[int]) -> IntArray:
    """List the indices that nested loops visit, with the first loop innermost."""
    indices, size = np.empty(prod(lengths), np.int64), 1
    indices[0] = 0
    for length, stride in zip(lengths, strides, strict=True):
        rows = indices[size : size * length].reshape(length - 1, size)
        np.add(indices[:size], stride * np.arange(1, length)[:, np.newaxis], out=rows)
        size *= length
    return indices


def _iter_chunks(work: IntArray) -> Iterator[tuple[_StepChunk, float]]:
    """Yield runs of short steps or slices of a long one, with the fraction done after each."""
    totals = build_offsets(work + _OVERHEAD_PER_STEP)
    start = 0
    while start < len(work):
        limit = totals[start] + _WORK_PER_CHUNK
        stop = max(start + 1, int(totals.searchsorted(limit, "right")) - 1)
        slice_count = 1 + int(work[start]) // _WORK_PER_CHUNK
        for index in range(slice_count):
            done = totals[start] + (totals[stop] - totals[start]) * (index + 1) / slice_count
            yield _StepChunk(start, stop, index, slice_count), done / totals[-1]
        start = stop


def _schedule_steps(plan: EliminationPlan, component_mask: BoolArray) -> ProductSteps:
    tree, factor_count = plan.tree, len(plan.factors)
    forward = factor_count + component_mask[plan.node_components[factor_count:]].nonzero()[0]
    backward = forward[::-1]
    operands = np.stack([tree.left[backward], tree.right[backward]], axis=1)
    backward_indices, sides = tree.requires_gradient[operands].nonzero()
    products = np.concatenate([forward, backward[backward_indices]])
    rotations = np.concatenate([np.zeros_like(forward), sides + 1])
    # One component at a time, so that the next can reuse its memory.
    order = plan.node_components[products].argsort(kind="stable")
    products, rotations = products[order], rotations[order]
    left, right, gradients = tree.left[products], tree.right[products], plan.node_count + products
    return ProductSteps(
        x=rotations.choose([left, right, gradients]),
        y=rotations.choose([right, gradients, left]),
        z=rotations.choose([products, plan.node_count + left, plan.node_count + right]),
        product=products,
        rotation=rotations,
    )


def _allocate_loops(plan: EliminationPlan) -> LoopNests:
    capacity = max(MAX_BLOCK_SIZE, MIN_BLOCK_SIZE * int(plan.factors.state_counts.max()))
    x_indices, y_indices, z_indices = np.empty((3, capacity), np.uint32)
    return LoopNests(
        offsets=plan.tree.loop_offsets,
        fields=plan.tree.loops,
        work=plan.tree.work,
        x_indices=x_indices,
        y_indices=y_indices,
        z_indices=z_indices,
        gather_cache=np.empty(GATHER_CACHE_SLOTS * MAX_BLOCK_SIZE),
        gather_keys=np.empty(GATHER_CACHE_SLOTS, np.int64),
    )


def _allocate_tables(
    plan: EliminationPlan, steps: ProductSteps, budget: float, *, is_lazy: bool
) -> TableArena | None:
    """Allocate all tables and fill in the factors; None if the memory would exceed ``budget``."""
    factors, factor_count, table_count = plan.factors, len(plan.factors), 2 * plan.node_count
    sizes = np.tile(plan.tree.size[: plan.node_count], 2)
    # The gradient of a node that is no operand stays a table of ones.
    starts = np.full(table_count, factors.ones_start)
    starts[:factor_count] = plan.tree.start
    is_log = np.zeros(table_count, bool)
    is_log[:factor_count] = factors.is_log
    entries, constants = factors.values[0], np.concatenate(factors.values[1:], axis=None)
    is_unchecked = np.zeros(table_count, bool)
    is_unchecked[:factor_count] = is_lazy & ~factors.is_log
    if not is_lazy and (_has_extremes(entries) or _has_extremes(constants)):
        # Append the logarithms of all values, and redirect the affected factors to them.
        linear_values = np.concatenate([entries, constants])
        totals = build_offsets(_find_extremes(linear_values).astype(np.int64))
        has_extreme = totals[factors.starts + sizes[:factor_count]] > totals[factors.starts]
        redirected = (has_extreme & ~factors.is_log).nonzero()[0]
        starts[redirected] += len(linear_values)
        is_log[redirected] = True
        constants = np.concatenate([constants, log(linear_values.clip(0))])

    last_reads = np.full(table_count, -1)
    if plan.query.goal is not Goal.JOINT_STATES:
        for operands in (steps.x, steps.y):
            np.maximum.at(last_reads, operands, np.arange(len(operands)))
    free_lists = np.full(_SIZE_CLASS_COUNT, -1), np.empty_like(last_reads)
    arena_start = len(entries) + len(constants)
    arena_end = executor.allocate_results(
        steps, starts, sizes, last_reads, *free_lists, arena_start
    )
    if arena_end - arena_start > budget * ENTRIES_PER_BUDGET:
        return None
    values = np.empty(arena_end - len(entries))
    values[: len(constants)] = constants
    return TableArena(starts, sizes, is_log, is_unchecked, np.zeros(table_count), entries, values)
