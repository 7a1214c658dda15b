"""From columns to numbers, with one encoder for each kind of column."""
