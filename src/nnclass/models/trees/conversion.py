"""From LightGBM's text form of a model to a TreesModel."""

import re

import numpy as np

from nnclass.models.trees.model import TreesModel

# The bits of a split's `decision_type`.
_ON_LEVELS = 1
_BLANK_GOES_LEFT = 2
_KNOWS_BLANKS = 8


def convert(
    text: str, variables: np.ndarray, centres: np.ndarray, level_counts: np.ndarray, outputs: int
) -> TreesModel:
    """Return the trees in `text`. The three arrays describe the columns that LightGBM was given."""
    roots, children = _structure(text)
    features = _numbers(text, "split_feature")
    decisions = _numbers(text, "decision_type")
    on_levels = (decisions & _ON_LEVELS) > 0
    places_blanks = ((decisions & _KNOWS_BLANKS) > 0) & ~on_levels
    blank_sides = np.where(decisions & _BLANK_GOES_LEFT, -1, 1)
    blank_as = np.where(places_blanks, blank_sides, 0)

    # A column is an input once for each way that its blanks go, so that no split need ask.
    # The first column is always one, for trees that have no split.
    split_keys = 3 * features + blank_as + 1
    input_keys = np.union1d(split_keys, [1])
    inputs, blank_codes = np.divmod(input_keys, 3)
    return TreesModel(
        variables=variables[inputs],
        centres=centres[inputs],
        blank_as=blank_codes - 1,
        level_counts=level_counts[inputs],
        outputs=outputs,
        roots=roots.astype(np.int32),
        columns=input_keys.searchsorted(split_keys).astype(np.uint16),
        thresholds=_rounded_down(_numbers(text, "threshold", np.float64)),
        on_levels=on_levels,
        side_bits=np.packbits(~_levels_going_left(text, level_counts[features[on_levels]])),
        children=children.astype(np.int32),
        values=_numbers(text, "leaf_value", np.float64).astype(np.float32),
    )


def _lines(text: str, key: str) -> list[str]:
    """Return the value of `key` in each tree that has one."""
    return re.findall(rf"\n{key}=(.*)", text)


def _numbers(text: str, key: str, kind: type = np.int64) -> np.ndarray:
    return np.fromstring(" ".join(filter(None, _lines(text, key))), kind, sep=" ")


def _starts(lengths: np.ndarray) -> np.ndarray:
    """Return where each run begins, if they are laid end to end."""
    return lengths.cumsum() - lengths


def _structure(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each tree's root and each split's children, numbering all splits and then leaves."""
    leaves = _numbers(text, "num_leaves")
    splits = leaves - 1
    first_split = _starts(splits)
    first_leaf = splits.sum() + _starts(leaves)
    tree = np.arange(len(leaves)).repeat(splits)[:, None]
    # Within a tree, LightGBM writes leaf i as ~i.
    local = np.column_stack([_numbers(text, "left_child"), _numbers(text, "right_child")])
    children = np.where(local >= 0, first_split[tree] + local, first_leaf[tree] + ~local)
    return np.where(splits > 0, first_split, first_leaf), children


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Return float32 thresholds that send every float32 the same way as these do."""
    nearest = thresholds.clip(-1e38, 1e38).astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _levels_going_left(text: str, level_counts: np.ndarray) -> np.ndarray:
    """Return a flag for each level of each split on levels, which have these numbers of them."""
    # Each split has a run of 32-bit words, whose set bits go left. Levels past its end go right.
    words = _numbers(text, "cat_threshold").astype("<u4")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    bounds = [np.fromstring(line, np.int64, sep=" ") for line in _lines(text, "cat_boundaries")]
    run_lengths = 32 * np.concatenate([np.zeros(0, int), *map(np.diff, bounds)])
    levels = np.arange(level_counts.sum()) - _starts(level_counts).repeat(level_counts)
    is_in_run = levels < run_lengths.repeat(level_counts)
    places = _starts(run_lengths).repeat(level_counts) + levels
    goes_left = np.zeros(len(levels), bool)
    goes_left[is_in_run] = bits[places[is_in_run]] > 0
    return goes_left
