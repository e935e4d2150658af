"""Anderson acceleration of a fixed-point iteration on a non-negative vector."""

from collections import deque

import numpy as np

from prov_belief.graph.arrays import FloatArray

_HISTORY_LENGTH = 9
# The first iterates are too far from the fixed point for the map to be nearly linear.
_PLAIN_ITERATION_COUNT = 2
# No extrapolation takes an entry below this fraction of its value.
_MIN_RETAINED_FRACTION = 0.2
_OSCILLATION_DAMPING = 0.5


class AndersonAccelerator:
    """Extrapolates to the affine combination of recent iterates that has the least residual."""

    def __init__(self) -> None:
        self._history: deque[tuple[FloatArray, FloatArray]] = deque(maxlen=_HISTORY_LENGTH)
        self._iteration_count, self._damping = 0, 1.0

    def compute_next_point(
        self, point: FloatArray, image: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, float]:
        """Return the next iterate, and the estimated distance from ``point`` to the fixed point.

        Args:
            image: The value of the map at ``point``.
            weights: The scale of each entry, for residuals and for the distance, a maximum norm.
        """
        residual = image - point
        self._history.append((point, residual))
        self._iteration_count += 1
        if self._iteration_count <= _PLAIN_ITERATION_COUNT:
            self._restart_history()
            return image, np.inf
        point_changes, residual_changes = np.diff(np.array(self._history), axis=0).swapaxes(0, 1)
        changes, target = residual_changes * weights, residual * weights
        coefficients = np.linalg.lstsq(changes @ changes.T, changes @ target, rcond=1e-9)[0]
        correction = -coefficients @ (point_changes + self._damping * residual_changes)
        plain_step = self._damping * target
        step = plain_step + correction * weights
        distance = float(np.abs([step, plain_step]).max(initial=0))
        if step @ target < 0:
            # A step against the map's own leads to a fixed point that repels: a saddle point.
            if (target - changes[-1]) @ target < 0:
                self._damping = _OSCILLATION_DAMPING
            self._restart_history()
            return point + self._damping * residual, distance
        base = point + self._damping * residual
        is_falling = (correction < 0) & (base > 0)
        limits = (1 - _MIN_RETAINED_FRACTION) * base[is_falling] / -correction[is_falling]
        return (base + limits.min(initial=1) * correction).clip(0), distance

    def _restart_history(self) -> None:
        self._history = deque([self._history[-1]], _HISTORY_LENGTH)
