"""sag's number of epochs, without running sag.

An epoch is n steps along an average gradient, so the weights follow dw/dt = −n·step·∇f(w), with t in
epochs. Exponential Euler integrates that in a dozen growing steps, each in a small Krylov space of the
Hessian, and sag's stopping rule is read off the path.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from fptc_tui.data.shape import evenly

_KRYLOV, _MOST_KRYLOV = 10, 80
_SUDDEN_FALL = 4  # of the stopping ratio, in one step
_AGREEING = 1.3
_ROUNDING = 1.002  # a loss that rises by less has not risen
_MOST_RETRIES = 8  # of one step
_SPARSE_BELOW = 0.12
_SPARSE_INTERCEPT_DECAY = 0.01  # sag slows the intercept by this on sparse input


class Design:
    """Products with X and a column for the intercept. Centred one-hot data is made sparse again."""

    def __init__(self, X: Any, density: float, intercept: bool, dtype: Any) -> None:
        self.rows, self.features = X.shape
        self.dtype, self._offset = dtype, np.zeros(self.features, dtype)
        self._ones = intercept * math.sqrt(_SPARSE_INTERCEPT_DECAY if sparse.issparse(X) else 1)
        if sparse.issparse(X):
            self._X = sparse.csr_matrix(X, dtype=dtype)
        elif density < _SPARSE_BELOW:
            usual = np.sort(X[evenly(self.rows, 15)], axis=0)[min(self.rows, 15) // 2]
            at = np.flatnonzero(usual != X)
            row, column = np.divmod(at, self.features)
            starts = np.searchsorted(row, np.arange(self.rows + 1))
            values = (X[row, column] - usual[column]).astype(dtype)
            self._X, self._offset = sparse.csr_matrix((values, column, starts), X.shape), usual.astype(dtype)
        else:
            self._X = np.asarray(X, dtype=dtype)
        self._transposed = self._X.T

    def times(self, weights: Any) -> Any:
        product = self._X @ weights[:-1]
        product += self._offset @ weights[:-1] + self._ones * weights[-1]
        return product

    def transposed_times(self, residuals: Any) -> Any:
        total = np.ones(self.rows, self.dtype) @ residuals
        return np.vstack([self._transposed @ residuals + np.outer(self._offset, total), self._ones * total])


@dataclass(frozen=True)
class Problem:
    design: Design
    targets: Any  # rows × weight vectors, of 0 and 1
    row_weights: Any  # rows × 1, summing to 1 for unweighted classes
    alpha: float
    rate: float  # n · step
    strides: Any  # step · ‖x‖² of each row

    def _chances(self, weights: Any) -> Any:
        scores = self.design.times(weights)
        if scores.shape[1] == 1:
            return expit(np.clip(scores, -30, 30))
        chances = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
        return chances / (chances @ np.ones((scores.shape[1], 1), scores.dtype))

    def loss(self, weights: Any) -> float:
        scores = self.design.times(weights)
        if scores.shape[1] == 1:
            totals = np.logaddexp(scores, 0)
        else:
            scores -= scores.max(axis=1, keepdims=True)
            totals = np.log(np.exp(np.maximum(scores, -30)).sum(axis=1, keepdims=True))
        each = totals - (scores * self.targets).sum(axis=1, keepdims=True)
        return float((self.row_weights * each).sum(dtype=float) + self.alpha / 2 * (weights[:-1] ** 2).sum())

    def stress(self, weights: Any) -> float:
        """Find how far a step overshoots on the typical curved row.

        sag's step keeps it below 1 for two classes.

        With more classes a row's curvature may be twice that bound, and sag's noise then feeds on itself.
        """
        chances = self._chances(weights).astype(float)
        if chances.shape[1] == 1:
            trace = (chances * (1 - chances)).ravel()
            squared = trace**2
        else:
            second, third = ((chances**power).sum(axis=1) for power in (2, 3))
            trace, squared = 1 - second, second - 2 * third + second**2
        weighed = self.row_weights.ravel() * self.strides
        return float(weighed @ (self.strides * squared) / max(weighed @ trace, 1e-300))

    def linearise(self, weights: Any) -> tuple[Any, Callable[[Any], Any]]:
        """Return the gradient, and the product with the Hessian."""
        design, chances = self.design, self._chances(weights)
        binary = chances.shape[1] == 1
        ones = np.ones((chances.shape[1], 1), design.dtype)  # a product sums short rows faster than sum does
        curvature = self.row_weights * chances * (1 - chances if binary else 1)

        def penalised(product: Any, direction: Any) -> Any:
            product[:-1] += self.alpha * direction[:-1]
            return product

        def hessian_times(direction: Any) -> Any:
            change = design.times(direction)
            if not binary:
                change -= (chances * change) @ ones
            change *= curvature
            return penalised(design.transposed_times(change), direction)

        gradient = design.transposed_times(self.row_weights * (chances - self.targets))
        return penalised(gradient, weights), hessian_times


def _modes(gradient: Any, hessian_times: Callable[[Any], Any], size: int) -> tuple[Any, Any]:
    """Write the gradient as a sum of the Hessian's eigenvectors, with their eigenvalues, by Lanczos."""
    length = float(np.linalg.norm(gradient)) or 1.0
    basis, projected = np.zeros((size, gradient.size), gradient.dtype), np.zeros((size, size))
    basis[0] = gradient.ravel() / length
    for i in range(size):
        vector = hessian_times(basis[i].reshape(gradient.shape)).ravel()
        projected[i, : i + 1] = overlaps = basis[: i + 1] @ vector
        vector -= overlaps @ basis[: i + 1]
        vector -= (basis[: i + 1] @ vector) @ basis[: i + 1]
        rest = np.linalg.norm(vector)
        if i + 1 == size or rest <= 1e-5 * abs(overlaps[-1]):
            break
        basis[i + 1] = vector / rest
    values, vectors = np.linalg.eigh(projected[: i + 1, : i + 1])
    return (length * vectors * vectors[0]).T @ basis[: i + 1], np.maximum(values, 1e-14)


@dataclass(frozen=True)
class _Stretch:
    """The path from `start`, were the loss quadratic: each mode relaxes at its own speed."""

    start: Any
    parts: Any
    values: Any
    rate: float

    def at(self, time: float) -> Any:
        moved = (-np.expm1(-self.rate * self.values * time) / self.values) @ self.parts
        return (self.start - moved.reshape(self.start.shape)).astype(self.start.dtype)

    def ratio(self, time: float) -> float:
        velocity = (self.rate * np.exp(-self.rate * self.values * time) @ self.parts).reshape(
            self.start.shape
        )
        return float(np.abs(velocity[:-1]).max() / max(float(np.abs(self.at(time)[:-1]).max()), 1e-300))


def _stretch(problem: Problem, start: Any, around: Any, size: int) -> _Stretch:
    gradient, hessian_times = problem.linearise(around)
    if around is not start:
        gradient += hessian_times(start - around)
    return _Stretch(start, *_modes(gradient, hessian_times, size), problem.rate)


def stopping_ratios(problem: Problem, tol: float) -> Iterator[tuple[float, float, Any]]:
    """Give epochs, each with the max|Δw| / max|w| that sag would see there, and the weights soon after."""
    weights = np.zeros((problem.design.features + 1, problem.targets.shape[1]), problem.design.dtype)
    middle, size, before = weights, _KRYLOV, 0.0
    stretch = _stretch(problem, weights, middle, size)
    now, span = 0.0, min(1.0, 20 / (problem.rate * stretch.values.max()))
    loss = problem.loss(weights)
    while True:
        # The true path only goes down. A step that climbs has outrun its curvature, as on long-tailed rows.
        for _ in range(_MOST_RETRIES):
            if (lower := problem.loss(stretch.at(span))) <= _ROUNDING * loss:
                break
            span, middle = span / 2, weights
            stretch = _stretch(problem, weights, middle, size)
        loss = lower
        # Mid-step, where the fast modes that the last step disturbed have died away again.
        ratio = stretch.ratio(span / 2)
        # Too small a space misses the slow modes, and the path then seems to have come to rest.
        while now > 1 and ratio < before / _SUDDEN_FALL and size < _MOST_KRYLOV:
            stretch, doubted = _stretch(problem, weights, middle, 2 * size), ratio
            ratio = stretch.ratio(span / 2)
            if ratio < max(_AGREEING * doubted, tol / 100):
                break
            size *= 2
        before, weights = ratio, stretch.at(span)
        yield now + span / 2, ratio, weights
        now += span
        following = now * (3 if now < 4 else 1 if ratio > 30 * tol else 0.5)
        # The loss flattens along the path, so curvature taken at a step's start would make it lag.
        middle = stretch.at(span + following / 2) if now > 1 else weights
        stretch, span = _stretch(problem, weights, middle, size), following


def crossing(before: tuple[float, float], after: tuple[float, float], tol: float) -> float:
    """Find where the ratio reaches tol, on the straight line between two points' logarithms."""
    (t0, r0), (t1, r1) = before, after
    fall = math.log(max(r0, 1e-300) / max(r1, 1e-300))
    if fall <= 0:
        return math.inf
    return t0 * (t1 / t0) ** min(math.log(max(r0, 1e-300) / tol) / fall, 50)
