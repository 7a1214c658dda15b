"""A fitted model's size, as metrics.json states it."""

from nnclass.models.fitted import FittedModel
from nnclass.store.format import ModelSummary


def summarise_model(fitted: FittedModel, rows: int) -> ModelSummary:
    return {
        "description": fitted.description,
        "parameters": fitted.parameters,
        "rows_per_parameter": rows / fitted.parameters if fitted.parameters else None,
        "parts": [
            {
                "part": size.part,
                "model": size.model,
                "rows": size.rows,
                "parameters": size.parameters,
                "rows_per_parameter": size.rows / size.parameters if size.parameters else None,
                "regularised": size.guideline is None,
            }
            for size in fitted.sizes
        ],
    }
