"""The errors that a user can cause, and the helpers that word them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class NNClassError(ValueError):
    """Bad input: where it is, what is wrong, and the remedy."""

    exit_status = 2

    def __init__(self, problem: str, remedy: str = "", where: object = "") -> None:
        super().__init__(problem, remedy, str(where))
        self.problem, self.remedy, self.where = problem, remedy, str(where)

    def placed(self, where: str) -> Self:
        """This error with a place, if it had none."""
        self.where = self.where or where
        self.args = (self.problem, self.remedy, self.where)
        return self

    def __str__(self) -> str:
        first = f"{self.where}: {self.problem}" if self.where else self.problem
        return f"{first}\n{self.remedy}" if self.remedy else first


class FitError(NNClassError):
    """Valid input on which a fit failed."""

    exit_status = 1


def quoted(value: object) -> str:
    """A user's value in a message: cut short, with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 8) -> str:
    names = [quoted(value) for value in values]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggestion(given: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(given, choices, n=1)
    return f"Did you mean {quoted(close[0])}?" if close else f"Choose from {listed(choices, 25)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
