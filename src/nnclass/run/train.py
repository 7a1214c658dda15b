"""From labelled rows to a pipeline. Nothing here is shown a test row, except to draw its curve."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from nnclass.config.models import ModelSpec
from nnclass.config.recipe import Recipe
from nnclass.data.encoders.base import Roles, UnusualCells
from nnclass.data.encoders.encoder import TableEncoder
from nnclass.data.encoders.remarks import notices_on_cells, notices_on_columns
from nnclass.data.layout import Layout
from nnclass.data.sample import EncodedSample, Sample
from nnclass.data.splitting.ids import id_order
from nnclass.data.splitting.schemes import WithEveryClass
from nnclass.data.splitting.splitters import Splitter
from nnclass.errors import NNClassError
from nnclass.models.fitted import FittedModel
from nnclass.models.pipeline import Pipeline
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest, Inferred
from nnclass.notices import Notice, only_in_folds, serious
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.run.sweep import SweepChoice, choose_point

_LIGHT_WORK = 1_000_000


@dataclass(frozen=True)
class TrainedPipeline:
    pipeline: Pipeline
    fitted: FittedModel
    train: EncodedSample
    test: EncodedSample | None
    sweep: SweepChoice | None
    notices: list[Notice]
    extra: EncodedSample | None


@dataclass(frozen=True)
class Learner:
    """The whole procedure, which can be run on any rows of a table."""

    recipe: Recipe
    layout: Layout
    roles: Roles
    splitter: Splitter
    extra: Sample | None = None  # Rows that join any others.

    @property
    def is_logistic(self) -> bool:
        """A logistic regression or a chain of them, whichever sweep point wins."""
        return all(part.kind == "logistic" for part in self._parts)

    @property
    def _imputes_by_class(self) -> bool:
        return any(
            part.kind == "logistic" and (part.interactions or part.splines) for part in self._parts
        )

    @property
    def _parts(self) -> list[ModelSpec]:
        """The model or its chain's stages, under each sweep point."""
        points = self.recipe.sweep.points if self.recipe.sweep else []
        parts: list[ModelSpec] = []
        for model in self.recipe.model, *(point.model for point in points):
            parts += [stage.model for stage in model.stages] if model.kind == "chain" else [model]
        return parts

    def is_light(self, rows: int) -> bool:
        """Its fits are spent in Python, where threads only get in each other's way."""
        return self.is_logistic and rows * len(self.roles.predictors) ** 2 < _LIGHT_WORK

    def train(
        self,
        sample: Sample,
        test: Sample | None,
        workers: Workers,
        progress: Progress,
        *,
        fold: int = 0,
        is_watched: bool = True,
        sizes_only: bool = False,
        inference: Inferred = "all",
    ) -> TrainedPipeline:
        """`fold` is 0 for the final model. `test` is encoded first, so its errors come early.

        If `is_watched`, a network draws its loss curve on `test` too.
        """
        own = len(sample)
        splitter = WithEveryClass(self.splitter)
        if self.extra is not None:
            sample = sample.followed_by(self.extra)
        recipe = self.recipe
        in_training = UnusualCells()
        encoder, encoded = TableEncoder.learn(sample, self.roles, test, in_training, workers)
        unusual = UnusualCells() if fold else UnusualCells.of_new_rows()
        if self.roles.imputes:
            random = None if sizes_only else np.random.default_rng([recipe.seed, fold])
            encoded = encoder.learn_imputer(encoded, random, workers, self._imputes_by_class)
        encoded_test = None if test is None else encoder.encode(test, unusual)
        ordered = encoded
        if self.layout.id:  # So that sorting the file changes no minibatch and no inner fold.
            order = id_order(sample.rows.ids, sample.labels)
            sample = sample.take(order)
            ordered = encoded.take(order)
        request = FitRequest(
            ordered,
            self.layout.classes,
            recipe.scaling,
            splitter.within(sample.rows),
            (recipe.seed, fold),
            workers,
            progress.part(1 / recipe.model_fits),
            watched=encoded_test if is_watched else None,
            inference="nothing" if fold else inference,
            sizes_only=sizes_only,
        )
        if encoder.fills_blanks and not fold:
            request = replace(request, imputed=cache(partial(self._imputed, sample, workers)))
        spec = recipe.model
        choice = None
        try:
            if recipe.sweep:
                if not sizes_only:
                    choice = choose_point(recipe.sweep, sample, self.roles, splitter, request)
                point = choice.winner if choice else recipe.sweep.points[0]
                spec = point.model
                request = replace(request, scaling=point.scaling)
            fitted = fit_model(spec, request)
        except NNClassError as error:
            raise error.placed(recipe.where) from None
        notices = notices_on_columns(encoder) + serious(notices_on_cells(encoder, in_training))
        notices += [
            replace(n, text=f"In test rows, {n.text}") for n in notices_on_cells(encoder, unusual)
        ]
        notices += fitted.notices
        if choice:
            notices += only_in_folds(choice.notices_by_fold, notices, "sweep folds")
        pipeline = Pipeline(self.layout, encoder, fitted.model)
        extra = None
        if self.extra is not None:
            extra = encoded.take(np.arange(own, len(encoded)))
            encoded = encoded.take(np.arange(own))
            encoded = replace(encoded, rows=replace(encoded.rows, is_extra=None))
        return TrainedPipeline(pipeline, fitted, encoded, encoded_test, choice, notices, extra)

    def _imputed(self, sample: Sample, workers: Workers) -> EncodedSample:
        """These rows as `impute: multiple` would train on them."""
        roles = replace(self.roles, imputes=True)
        encoder, encoded = TableEncoder.learn(sample, roles, workers=workers)
        random = np.random.default_rng([self.recipe.seed, 0])
        return encoder.learn_imputer(encoded, random, workers, self._imputes_by_class)
