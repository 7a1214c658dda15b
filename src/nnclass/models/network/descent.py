"""One run of an optimiser, with its schedule, loss curve, early stopping and divergence check."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from nnclass.config.models import NetworkSpec
from nnclass.engine.network import Evaluator, Network, NetworkInputs
from nnclass.engine.trainer import Settings, TablePlan, Trainer
from nnclass.errors import FitError
from nnclass.models.fitted import Records
from nnclass.progress import Progress

_CURVE_POINTS = 100
_MOST_STEPS_UNCHECKED = 400
_STEPS_BETWEEN_SHRINKS = 12
_CURVE_PULL = 0.3  # A curve's values are sums of rises, which partly cancel.
_MEASURED_STEPS = 32
_MEASURED_ROWS = 1_000_000  # At most, when it takes a pass for each step.
_WORK_PER_CALL = 4e8  # Multiply-adds: some hundredths of a second, so that Ctrl-C is prompt.
_MOST_STEPS_PER_CALL = 5000

# Whether a run had settled is judged on its last steps, and never on one alone.
_FEWEST_JUDGED_STEPS = 8
_MOST_JUDGED_STEPS = 10_000
_SETTLED_FALL = 0.001  # As a share of the loss.
# The mean rise in a step that counts as oscillation: as a share of the loss, and at the least.
_EXACT_RISE = 0.01, 0.002
_NOISY_RISE = 0.05, 0.02


class RowSets(NamedTuple):
    """The rows whose losses make up the curve."""

    train: NetworkInputs
    validation: NetworkInputs | None
    test: NetworkInputs | None


class Descent:
    """One run of training, which leaves the chosen weights in `network`.

    Its `score`, by which restarts are compared, never uses test rows.
    """

    def __init__(
        self, spec: NetworkSpec, network: Network, rows: RowSets, progress: Progress
    ) -> None:
        self.network = network
        self.curve: Records = []
        self.score = math.inf
        self._spec = spec
        self._rows = rows
        self._progress = progress
        self._evaluators = {
            name: Evaluator(network, part)
            for name, part in rows._asdict().items()
            if part is not None
        }
        self._best_weights = network.parameters.copy()
        self._checks_since_best = 0
        self._starting_loss = self._evaluators["train"].loss(network.parameters)
        self._too_high = 1.5 * self._starting_loss + 0.25
        self._first_too_high = 0
        self._converged = False
        # The loss on all the training rows, after each of the last steps.
        self._step_losses: deque[float] = deque(maxlen=_MOST_JUDGED_STEPS)
        self._is_noisy = bool(spec.dropout or (spec.embedding and spec.embedding.exact_dropout))

    def run(self, random: np.random.Generator, table_plan: TablePlan, threads: int) -> None:
        """Train to the end, or raise FitError if the loss diverges."""
        spec = self._spec
        settings = Settings(
            optimizer=spec.optimizer,
            batch_size=spec.batch_size,
            l2=spec.l2,
            weight_decay=spec.weight_decay,
            momentum=spec.momentum,
            averaging=spec.averaging,
            dropout=spec.dropout,
            value_dropout=spec.embedding.exact_dropout if spec.embedding else 0.0,
        )
        self._check(0, self._starting_loss, self.network.parameters)
        with Trainer(
            self.network, self._rows.train, settings, random, table_plan, threads
        ) as trainer:
            if spec.optimizer == "lbfgs":
                self._minimise(trainer)
            else:
                self._descend(trainer, table_plan)
        ends_too_high = self.curve[-1]["train"] > self._too_high
        if ends_too_high or _keeps_passing(self._last_losses, self._too_high):
            raise self._diverged(self._first_too_high or self.curve[-1]["iteration"])
        self.network.parameters[:] = self._best_weights
        self._progress.reach(1.0)

    @property
    def _last_losses(self) -> np.ndarray:
        """The losses to judge the run by. A schedule may calm a run only at its very end."""
        total = self.curve[-1]["iteration"]
        steps = total // 4 if self._spec.schedule == "constant" else total // 50
        steps = min(max(_FEWEST_JUDGED_STEPS, steps), _MOST_JUDGED_STEPS, max(1, total // 2))
        return np.array(self._step_losses or [self.curve[-1]["train"]])[-steps:]

    @property
    def oscillation(self) -> tuple[float, float] | None:
        """The lowest and highest training loss of the last steps, if it kept going up and down."""
        losses = self._last_losses
        if not _oscillates(losses, self._is_noisy):
            return None
        return float(losses.min()), float(losses.max())

    @property
    def last_fall(self) -> float:
        """The share by which the loss fell in the last quarter of training; 0 if it settled."""
        stopping = self._spec.early_stopping
        last = self.curve[-1]
        has_stopped_early = stopping and self._checks_since_best >= stopping.patience
        if has_stopped_early or self._converged:
            return 0.0
        before = [point for point in self.curve if point["iteration"] <= 0.75 * last["iteration"]]
        earlier = before[-1]
        if stopping:
            loss = earlier["validation"]
            fall = loss - last["validation"]
        else:
            loss = earlier["train"]
            fall = self._training_fall_since(earlier)
        # Minibatches' losses are noisy, and one near 0 can fall by any share without mattering.
        least_share = 5 * _SETTLED_FALL if self._spec.batch_size else _SETTLED_FALL
        return fall / loss if fall > max(least_share * loss, 1e-4) else 0.0

    def _training_fall_since(self, earlier: dict[str, Any]) -> float:
        """Return the fall since a point of the curve, undisturbed by a slight oscillation."""
        last = self.curve[-1]
        steps = last["iteration"] - earlier["iteration"]
        is_exact = not self._is_noisy and not self._spec.averaging
        if is_exact and 0 < steps < len(self._step_losses):
            return _fall_over(np.array(self._step_losses), steps)
        if self._spec.batch_size and _oscillates(self._last_losses, is_noisy=False):
            return float(earlier["train"] - self._last_losses.mean())
        return float(earlier["train"] - last["train"])

    def _descend(self, trainer: Trainer, table_plan: TablePlan) -> None:
        """Take a first-order optimiser's steps, with a check after each interval."""
        spec = self._spec
        total = spec.iterations or (spec.epochs or 1) * trainer.batches
        interval = self._steps_between_checks(total, trainer.batches)
        per_call = self._steps_per_call(trainer.batches)
        shrinker = None
        if spec.selection:
            shrinker = _InputShrinker(self.network, table_plan, spec.selection, trainer.batches)
        weights = self.network.parameters if trainer.average is None else trainer.average
        is_full_batch = trainer.batches == 1
        if not is_full_batch:
            self._is_noisy = True
        # Only a full batch's own loss is that of the model, and averaged weights are not its.
        steps_give_loss = is_full_batch and trainer.average is None
        first_measured = total
        if not steps_give_loss and not spec.early_stopping:
            first_measured -= min(_MEASURED_STEPS, _MEASURED_ROWS // len(self._rows.train))

        for start in range(0, total, interval):
            end = min(start + interval, total)
            summed_loss = 0.0
            for first in range(start, end, per_call):
                steps = np.arange(first, min(first + per_call, end))
                sizes = (spec.step_size or 0) * schedule(spec.schedule, steps, total)
                measured = int(np.count_nonzero(steps >= first_measured))
                losses = self._advance(trainer, sizes, measured, weights)
                if steps_give_loss:
                    self._step_losses.extend(losses.tolist())
                if shrinker:
                    shrinker.shrink(sizes.sum())
                self._watch_for_divergence(first, losses)
                summed_loss += losses.sum()
                self._progress.reach((steps[-1] + 1) / total, losses[-1])
            if is_full_batch or (end == total and not spec.early_stopping):
                loss = self._evaluators["train"].loss(weights)
            else:  # Minibatches have measured the training loss already, on their way.
                loss = summed_loss / (end - start)
            if self._check(end, loss, weights):
                break
        if steps_give_loss:  # Each step gave the loss from before it.
            self._step_losses.append(self.curve[-1]["train"])

    def _steps_between_checks(self, total: int, batches: int) -> int:
        if batches == 1:
            return max(min(10, total // 10), total // _CURVE_POINTS, 1)
        if self._spec.early_stopping:
            checks_in_epoch = math.ceil(batches / _MOST_STEPS_UNCHECKED)
            return math.ceil(batches / checks_in_epoch)
        return max(total // _CURVE_POINTS, min(batches, _MOST_STEPS_UNCHECKED))

    def _steps_per_call(self, batches: int) -> int:
        """Return how many steps the engine takes before Python has a turn."""
        batch_rows = len(self._rows.train) / batches
        work = batch_rows * self.network.work_per_row + len(self.network.parameters)
        most = _STEPS_BETWEEN_SHRINKS if self._spec.selection else _MOST_STEPS_PER_CALL
        return int(np.clip(_WORK_PER_CALL // work, 1, most))

    def _advance(
        self, trainer: Trainer, sizes: np.ndarray, measured: int, weights: np.ndarray
    ) -> np.ndarray:
        """Take the steps and give their batches' losses. The last `measured` are each scored."""
        unmeasured = len(sizes) - measured
        losses = [trainer.advance(sizes[:unmeasured]).copy()] if unmeasured else []
        for step in range(unmeasured, len(sizes)):
            losses.append(trainer.advance(sizes[step : step + 1]).copy())
            self._step_losses.append(self._evaluators["train"].loss(weights))
        return np.concatenate(losses)

    def _minimise(self, trainer: Trainer) -> None:
        """Run L-BFGS, with a check after each iteration."""
        spec = self._spec
        network = self.network
        total = spec.iterations or 1
        penalised = np.ones(len(network.parameters))
        penalised[network.bias_start : network.table_start] = 0

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            network.parameters[:] = point
            loss, gradient = trainer.loss_and_gradient()
            return loss + spec.l2 / 2 * (penalised * point) @ point, gradient.astype(np.float64)

        def after_iteration(point: np.ndarray) -> None:
            network.parameters[:] = point
            loss = self._evaluators["train"].loss(network.parameters)
            self._progress.reach(len(self.curve) / total, loss)
            if self._check(len(self.curve), loss, network.parameters):
                raise StopIteration

        options = {"maxiter": total, "maxfun": 20 * total, "ftol": 0, "gtol": 1e-7}
        start = network.parameters.astype(np.float64)
        result = minimize(
            objective, start, jac=True, method="L-BFGS-B", callback=after_iteration, options=options
        )
        self._converged = result.nit < total

    def _check(self, iteration: int, loss: float, weights: np.ndarray) -> bool:
        """Add a point to the curve, keep the best weights, and say whether to stop."""
        if not math.isfinite(loss):
            raise self._diverged(iteration)
        point: dict[str, Any] = {"part": "", "iteration": iteration, "train": loss}
        for name, evaluator in self._evaluators.items():
            if name != "train":
                point[name] = evaluator.loss(weights)
        self.curve.append(point)
        stopping = self._spec.early_stopping
        if not stopping or point["validation"] < self.score:
            self.score = point["validation"] if stopping else loss
            self._best_weights[:] = weights
            self._checks_since_best = 0
            return False
        self._checks_since_best += 1
        return self._checks_since_best >= stopping.patience

    def _watch_for_divergence(self, first: int, losses: np.ndarray) -> None:
        """`losses` come from before each step. A high one may pass, but a huge one does not."""
        worst = losses.max()
        if worst <= self._too_high:
            self._first_too_high = 0
            return
        if not self._first_too_high:
            self._first_too_high = first + int(np.argmin(losses <= self._too_high))
        if not worst < 1e4 * self._too_high:
            raise self._diverged(self._first_too_high)

    def _diverged(self, iteration: int) -> FitError:
        spec = self._spec
        step_size = spec.step_size or 0
        remedy = f"It is {step_size:g} now; try a tenth of that."
        if step_size * max(spec.l2, spec.weight_decay) > 1:
            remedy += " Its product with `l2` or `weight_decay` should be well below 1."
        elif spec.input_gain > 1:
            remedy += f" Or lower `input_gain`, which is {spec.input_gain:g}."
        else:
            remedy += " Inputs on large scales also need a `scaling` other than none."
        return FitError(
            f"Training diverged at iteration {max(iteration, 1)}; lower step_size.", remedy
        )


def schedule(name: str, steps: np.ndarray, total: int) -> np.ndarray:
    """Return the fraction of `step_size` at each step, counting from 0."""
    if name == "constant":
        return np.ones(len(steps))
    done = steps / total
    if name == "linear":
        return 1 - done
    if name == "cosine":
        return (1 + np.cos(np.pi * done)) / 2
    warming_up = (steps + 1) / total / 0.1
    cooling_down = (1 - done) / 0.9
    return np.minimum(warming_up, cooling_down).clip(max=1)


def _keeps_passing(losses: np.ndarray, limit: float) -> bool:
    """Whether the losses go above the limit more than once, or are mostly above it."""
    is_above = losses > limit
    was_above = np.append(False, is_above[:-1])
    excursions = np.count_nonzero(is_above & ~was_above)
    return bool(excursions > 1 or is_above.mean() > 0.5)


def _fall_over(losses: np.ndarray, steps: int) -> float:
    """Return how far the loss fell in its last `steps`, by the lowest of a few at each end."""
    before = losses[:-steps][-_FEWEST_JUDGED_STEPS:]
    after = losses[-_FEWEST_JUDGED_STEPS:]
    return float(before.min() - after.min())


def _oscillates(losses: np.ndarray, is_noisy: bool) -> bool:
    """Whether the losses keep going back up, by more than minibatches or dropout would explain."""
    changes = np.diff(losses)
    rises = changes.clip(min=0)
    if np.count_nonzero(rises) < 2 or not (changes < 0).any():
        return False
    share, least = _NOISY_RISE if is_noisy else _EXACT_RISE
    return bool(rises.mean() > max(share * losses.mean(), least))


class _InputShrinker:
    """A group lasso on each input's first-layer weights, so that a network can ignore it.

    `strength` is in standard errors: about how strong an input's evidence must be to last.
    """

    def __init__(self, network: Network, plan: TablePlan, strength: float, batches: int) -> None:
        arrays = network.arrays()
        self._dense = arrays["weights0"]
        self._table = arrays.get("table")
        # Adam moves a weight by its gradient over that gradient's noise in one batch.
        self._pull = strength / np.sqrt(batches)
        # Each curve and each column of levels is one group of the table's rows.
        self._sizes = np.array([*plan.knots, *plan.level_counts], int)
        self._starts = self._sizes.cumsum() - self._sizes
        curves = slice(len(plan.knots))
        knot_rates = plan.knot_rates[self._starts[curves]]
        curve_rates = knot_rates * np.sqrt(self._sizes[curves]) * _CURVE_PULL
        _, level_rate = plan.groups[0] if plan.groups else (0, 0)
        self._rates = np.append(curve_rates, np.full(len(plan.level_counts), level_rate))

    def shrink(self, distance: float) -> None:
        """Shrink every group. `distance` is the sum of the step sizes since the last call."""
        pull = self._pull * distance
        self._dense *= _share_left(np.sqrt(np.square(self._dense).mean(axis=0)), pull)
        if self._table is not None and len(self._sizes):
            rows = self._table[: self._sizes.sum()]
            squares = np.add.reduceat(np.square(rows).mean(axis=1), self._starts) / self._sizes
            rows *= _share_left(np.sqrt(squares), pull * self._rates).repeat(self._sizes)[:, None]


def _share_left(norms: np.ndarray, pull: np.ndarray | float) -> np.ndarray:
    return np.maximum(0, 1 - pull / (norms + 1e-30)).astype(np.float32)
