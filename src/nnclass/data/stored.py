"""The form in which a fitted thing hands itself over to be stored."""

from typing import Any

# JSON's types and NumPy arrays, under keys that are nnclass's own and never a user's text.
type Node = dict[str, Any]
