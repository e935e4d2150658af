"""The weakest-member rule after a few options change, in time independent of the group's size."""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import build_index_map, factorize
from prov_belief.network.passes.weakest_member import Options, combine_options, rank_options
from prov_belief.network.scope import KEY_STRIDE


class EditedChannels(NamedTuple):
    """A channel for each edited (scenario, owner), in the layout of ``combine_options``."""

    scenarios: IntArray
    owners: IntArray
    values: FloatArray


class OptionIndex:
    """Merges the equal options of each owner into classes, and sorts those by ``rank_options``.

    The arguments are those of ``combine_options``.
    """

    def __init__(self, options: Options, values: FloatArray, widths: IntArray) -> None:
        self._options, self._values, self._widths = options, values, widths
        self.offsets = build_offsets(widths[options.owners])
        value_ids, _ = Csr(self.offsets, values.view(np.int64)).factorize_rows()
        gain_ids = np.unique(options.gains, return_inverse=True)[1]
        classes, firsts = factorize(
            options.owners, value_ids, gain_ids, options.is_capping, options.counts > 0
        )
        starts = self.offsets[firsts]
        ranks = rank_options(self._take_options(firsts), values[starts], values[starts + 1])
        keys = options.owners[firsts] * KEY_STRIDE + ranks
        order = keys.argsort(kind="stable")
        self._keys, self._examples = keys[order], firsts[order]
        self._classes = build_index_map(order, len(order))[classes]
        self._sizes = np.bincount(self._classes)
        self._counts = np.bincount(self._classes, options.counts).astype(np.int64)

    def combine_edits(
        self, scenarios: IntArray, edited: IntArray, is_kept: BoolArray, new_values: FloatArray
    ) -> EditedChannels:
        """Combine the options of each owner that a scenario edits. A selectable one must remain.

        Args:
            scenarios: The scenario of each edit, shape (e,) like the next two.
            edited: The option that it removes or changes.
            is_kept: Whether it changes the option.
            new_values: The concatenated vectors of the options that are changed.
        """
        options = self._options
        pairs, firsts = factorize(scenarios, options.owners[edited])
        owners = options.owners[edited[firsts]]
        starts = self._keys.searchsorted(owners * KEY_STRIDE)
        stops = self._keys.searchsorted(owners * KEY_STRIDE + np.bincount(pairs), "right")
        classes = Csr(build_offsets(stops - starts), concatenate_ranges(starts, stops - starts))

        is_listed = self._classes[edited] < stops[pairs]
        rows = (classes.offsets[pairs] + self._classes[edited] - starts[pairs])[is_listed]
        sizes, counts = self._sizes[classes.values], self._counts[classes.values]
        np.subtract.at(sizes, rows, 1)
        np.subtract.at(counts, rows, options.counts[edited[is_listed]])
        unchanged, changed = self._examples[classes.values[sizes > 0]], edited[is_kept]

        new_starts = len(self._values) + build_offsets(self._widths[options.owners[changed]])[:-1]
        numbers = np.concatenate((classes.row_indices[sizes > 0], pairs[is_kept]))
        order = numbers.argsort(kind="stable")
        selected = self._take_options(np.concatenate((unchanged, changed))[order])._replace(
            owners=numbers[order],
            counts=np.concatenate((counts[sizes > 0], options.counts[changed]))[order],
        )
        widths = self._widths[owners]
        entries = concatenate_ranges(
            np.concatenate((self.offsets[unchanged], new_starts))[order], widths[selected.owners]
        )
        values = np.concatenate((self._values, new_values))[entries]
        return EditedChannels(scenarios[firsts], owners, combine_options(selected, values, widths))

    def _take_options(self, indices: IntArray) -> Options:
        return Options(*(column[indices] for column in self._options))  # type: ignore[arg-type]
