"""Comparing a config's variants within their groups, and then over all of them."""

from dataclasses import replace

from nnclass.comparison.answer import study_answer
from nnclass.comparison.entries import Comparison, Entry, Group
from nnclass.comparison.groups import Member, grouping_of, keys_varied_in, title_of
from nnclass.comparison.learning_curve import learning_curve
from nnclass.comparison.over_tables import sentences_over_tables, verdicts_over_tables
from nnclass.comparison.pairing import compare_with_baseline

_NO_VERDICT_OVER_ALL = (
    "There is no verdict over all groups, since the runs that were fitted are all of one table."
)


def compare_with_the_first(entries: list[Entry]) -> None:
    """Fill in the entries against the first one that was fitted."""
    fitted = [entry for entry in entries if entry.cross_entropy is not None]
    if fitted:
        compare_with_baseline(fitted[0], fitted[1:])


def compare_in_groups(members: list[Member], keys: list[str]) -> Comparison:
    """Judge each member against the first of its group. `keys` are the varied ones."""
    grouping = grouping_of(members, keys)
    entries = [member.entry for group in grouping.groups for member in group]
    comparison = Comparison(entries, learning_curve=learning_curve(grouping))
    for group in grouping.groups:
        compare_with_the_first([member.entry for member in group])
    if len(grouping.groups) == 1:
        comparison.answer = study_answer(entries) if keys == ["model"] else []
        return comparison
    comparison.grouped_by = grouping.keys
    comparison.groups = [_group(group, grouping.keys) for group in grouping.groups]
    comparison.over_tables = verdicts_over_tables(grouping)
    opening = sentences_over_tables(comparison.over_tables)
    if len(grouping.by_rows) > 1 and not opening:
        opening = [_NO_VERDICT_OVER_ALL]
    comparison.answer = _answer(opening, comparison.groups)
    return comparison


def _group(members: list[Member], keys: list[str]) -> Group:
    entries = [member.entry for member in members]
    answer = []
    if keys_varied_in(members) == ["model"]:
        answer = study_answer([replace(each.entry, name=each.labels["model"]) for each in members])
    baseline = next((entry.name for entry in entries if entry.is_baseline), None)
    return Group(title_of(members, keys), [entry.name for entry in entries], baseline, answer)


def _answer(opening: list[str], groups: list[Group]) -> list[str]:
    """After the `opening`, each group's first sentence, and then those that hold for all."""
    answered = [group for group in groups if group.answer]
    if not answered:
        return opening
    opening = opening or ["Each share of the training rows has an answer of its own."]
    headlines = [f"{group.name}: {group.answer[0]}" for group in answered]
    shared = [text for text in answered[0].answer[1:] if all(text in g.answer for g in groups)]
    return [*opening, *headlines, *(f"In every group: {text}" for text in shared)]
