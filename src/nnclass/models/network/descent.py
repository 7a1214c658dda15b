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
from nnclass.models.network import settling
from nnclass.models.network.selection import InputShrinker
from nnclass.progress import Progress

_CURVE_POINTS = 100
_MOST_STEPS_UNCHECKED = 400
_STEPS_BETWEEN_SHRINKS = 12
_SETTLED = 0.001
_MEASURED_STEPS = 32
_MEASURED_ROWS = 1_000_000  # At most, when it takes a pass for each step.
_WORK_PER_CALL = 4e8  # Multiply-adds: some hundredths of a second, so that Ctrl-C is prompt.


class RowSets(NamedTuple):
    train: NetworkInputs
    validation: NetworkInputs | None
    test: NetworkInputs | None


class Descent:
    """Leaves the chosen weights in `network`. `score`, for restarts, never uses test rows."""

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
        self._chosen = network.parameters.copy()
        self._checks_since_best = 0
        self._start = self._evaluators["train"].loss(network.parameters)
        self._too_high = 1.5 * self._start + 0.25
        self._first_too_high = 0
        self._converged = False
        self._step_losses: deque[float] = deque(maxlen=settling.MOST_STEPS)  # On all training rows.
        self._is_noisy = bool(spec.dropout or (spec.embedding and spec.embedding.exact_dropout))

    def run(self, random: np.random.Generator, lookup: TablePlan, threads: int) -> None:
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
        self._check(0, self._start, self.network.parameters)
        with Trainer(self.network, self._rows.train, settings, random, lookup, threads) as trainer:
            if spec.optimizer == "lbfgs":
                self._minimise(trainer)
            else:
                self._descend(trainer, lookup)
        if self.curve[-1]["train"] > self._too_high or settling.keeps_passing(
            self._last_losses, self._too_high
        ):
            raise self._diverged(self._first_too_high or self.curve[-1]["iteration"])
        self.network.parameters[:] = self._chosen
        self._progress.reach(1.0)

    @property
    def _last_losses(self) -> np.ndarray:
        steps = settling.last_steps(self.curve[-1]["iteration"], self._spec.schedule != "constant")
        return np.array(self._step_losses or [self.curve[-1]["train"]])[-steps:]

    @property
    def oscillation(self) -> tuple[float, float] | None:
        """The lowest and highest training loss of the last steps, if it kept going up and down."""
        losses = self._last_losses
        if not settling.oscillates(losses, self._is_noisy):
            return None
        return float(losses.min()), float(losses.max())

    @property
    def last_fall(self) -> float:
        """The share by which the loss fell in the last quarter of training; 0 if it settled."""
        stopping = self._spec.early_stopping
        last = self.curve[-1]
        if stopping and self._checks_since_best >= stopping.patience:
            return 0.0
        key = "validation" if stopping else "train"
        earlier = [
            point[key] for point in self.curve if point["iteration"] <= 0.75 * last["iteration"]
        ]
        fall = earlier[-1] - last[key] if stopping else self._training_fall(len(earlier) - 1)
        # Minibatches' losses are noisy, and one near 0 can fall by any share without mattering.
        least = _SETTLED * (5 if self._spec.batch_size else 1)
        return (
            fall / earlier[-1]
            if fall > max(least * earlier[-1], 1e-4) and not self._converged
            else 0.0
        )

    def _training_fall(self, point: int) -> float:
        """Since this point of the curve. A slight oscillation must not decide it."""
        earlier = self.curve[point]
        last = self.curve[-1]
        steps = last["iteration"] - earlier["iteration"]
        is_exact = not self._is_noisy and not self._spec.averaging
        if is_exact and 0 < steps < len(self._step_losses):
            return settling.fall_over(np.array(self._step_losses), steps)
        if self._spec.batch_size and settling.oscillates(self._last_losses, is_noisy=False):
            return float(earlier["train"] - self._last_losses.mean())
        return float(earlier["train"] - last["train"])

    def _descend(self, trainer: Trainer, lookup: TablePlan) -> None:
        spec = self._spec
        network = self.network
        total = spec.iterations or (spec.epochs or 1) * trainer.batches
        if trainer.batches == 1:
            interval = max(min(10, total // 10), total // _CURVE_POINTS, 1)
        elif spec.early_stopping:  # Each epoch, and in long ones more often.
            interval = -(-trainer.batches // -(-trainer.batches // _MOST_STEPS_UNCHECKED))
        else:
            interval = max(total // _CURVE_POINTS, min(trainer.batches, _MOST_STEPS_UNCHECKED))
        work = len(self._rows.train) / trainer.batches * network.work_per_row + len(
            network.parameters
        )
        per_call = int(np.clip(_WORK_PER_CALL // work, 1, 5000))
        shrinker = None
        if spec.selection:
            shrinker = InputShrinker(network, lookup, spec.selection, trainer.batches)
            per_call = min(per_call, _STEPS_BETWEEN_SHRINKS)
        weights = network.parameters if trainer.average is None else trainer.average
        # Only a full batch's own loss is that of the model, and averaged weights are not its.
        is_measured = trainer.batches == 1 and trainer.average is None
        self._is_noisy |= trainer.batches > 1
        measured_steps = 0
        if not is_measured and not spec.early_stopping:
            measured_steps = min(_MEASURED_STEPS, _MEASURED_ROWS // len(self._rows.train))
        for start in range(0, total, interval):
            end = min(start + interval, total)
            summed = 0.0
            for first in range(start, end, per_call):
                steps = np.arange(first, min(first + per_call, end))
                sizes = (spec.step_size or 0) * schedule(spec.schedule, steps, total)
                measured = int((steps >= total - measured_steps).sum())
                losses = self._advance(trainer, sizes, measured, weights)
                if is_measured:
                    self._step_losses.extend(losses.tolist())
                if shrinker:
                    shrinker.shrink(sizes.sum())
                self._watch_for_divergence(first, losses)
                summed += losses.sum()
                self._progress.reach((steps[-1] + 1) / total, losses[-1])
            # Minibatches have measured the training loss already, on their way.
            exact = trainer.batches == 1 or (end == total and not spec.early_stopping)
            loss = self._evaluators["train"].loss(weights) if exact else summed / (end - start)
            if self._check(end, loss, weights):
                break
        if is_measured:  # Each step gave the loss from before it.
            self._step_losses.append(self.curve[-1]["train"])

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
        spec = self._spec
        network = self.network
        total = self._spec.iterations or 1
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
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", callback=after_iteration, options=options
        )
        self._converged = found.nit < total

    def _check(self, iteration: int, loss: float, weights: np.ndarray) -> bool:
        """Add a point to the curve, keep the best weights, and say whether to stop."""
        if not math.isfinite(loss):
            raise self._diverged(iteration)
        point: dict[str, Any] = {"part": "", "iteration": iteration, "train": loss}
        point |= {
            name: each.loss(weights) for name, each in self._evaluators.items() if name != "train"
        }
        self.curve.append(point)
        stopping = self._spec.early_stopping
        if not stopping or point["validation"] < self.score:
            self.score = point["validation"] if stopping else loss
            self._chosen[:] = weights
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
    """The fraction of `step_size` at each step, counting from 0."""
    if name == "constant":
        return np.ones(len(steps))
    done = steps / total
    if name == "linear":
        return 1 - done
    if name == "cosine":
        return (1 + np.cos(np.pi * done)) / 2
    return np.minimum((steps + 1) / total / 0.1, (1 - done) / 0.9).clip(max=1)
