"""From LightGBM's text form of a model to a TreesModel."""

import re

import numpy as np

from nnclass.models.trees.model import TreesModel

_ON_LEVELS = 1
_BLANK_GOES_LEFT = 2
_KNOWS_BLANKS = 8  # The bits of a `decision_type`.


def convert(
    text: str, variables: np.ndarray, centres: np.ndarray, level_counts: np.ndarray, outputs: int
) -> TreesModel:
    """The three arrays describe the columns that LightGBM was given."""

    def lines(key: str) -> list[str]:
        return re.findall(rf"\n{key}=(.*)", text)

    def numbers(key: str, kind: type = np.int64) -> np.ndarray:
        return np.fromstring(" ".join(filter(None, lines(key))), kind, sep=" ")

    leaves = numbers("num_leaves")
    splits = leaves - 1
    first_split = splits.cumsum() - splits
    first_leaf = splits.sum() + leaves.cumsum() - leaves
    tree_of = np.arange(len(leaves)).repeat(splits)[:, None]
    local = np.column_stack([numbers("left_child"), numbers("right_child")])
    children = np.where(local >= 0, first_split[tree_of] + local, first_leaf[tree_of] + ~local)

    features = numbers("split_feature")
    types = numbers("decision_type")
    exact = numbers("threshold", np.float64)
    on_levels = (types & _ON_LEVELS) > 0
    thresholds = exact.clip(-1e38, 1e38).astype(np.float32)
    thresholds = np.where(
        thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds
    )

    # A column is read once for each way that its blanks go, so that no split need ask.
    blank_as = np.where(types & _BLANK_GOES_LEFT, -1, 1) * (
        (types & _KNOWS_BLANKS > 0) & ~on_levels
    )
    keys, columns = np.unique(np.append(3 * features + blank_as + 1, 1), return_inverse=True)
    read = keys // 3

    # Each split on levels has a run of 32-bit words, whose set bits go left.
    words = np.unpackbits(numbers("cat_threshold").astype("<u4").view(np.uint8), bitorder="little")
    runs = [np.diff(np.fromstring(line, np.int64, sep=" ")) for line in lines("cat_boundaries")]
    lengths = 32 * np.concatenate([np.zeros(0, int), *runs])
    counts = level_counts[features[on_levels]]
    level = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    listed = level < lengths.repeat(counts)
    goes_left = listed & (words[((lengths.cumsum() - lengths).repeat(counts) + level) * listed] > 0)

    return TreesModel(
        variables[read],
        centres[read],
        keys % 3 - 1,
        level_counts[read],
        outputs,
        np.where(splits > 0, first_split, first_leaf).astype(np.int32),
        columns[:-1].astype(np.uint16),
        thresholds,
        on_levels,
        np.packbits(~goes_left),
        children.astype(np.int32),
        numbers("leaf_value", np.float64).astype(np.float32),
    )
