"""Tables that are in memory already."""

from typing import TYPE_CHECKING, Any

from nnclass.errors import NNClassError

if TYPE_CHECKING:
    import pandas as pd


def as_frame(table: Any) -> "pd.DataFrame":
    """From pandas, Polars or Arrow, or whatever pandas can make a DataFrame of."""
    import pandas as pd

    try:
        return table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    except (TypeError, ValueError):
        problem = f"a {type(table).__name__} is not a table."
        raise NNClassError(problem, "Give a DataFrame.") from None
