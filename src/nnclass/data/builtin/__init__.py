"""The datasets that need no table of the user's."""
