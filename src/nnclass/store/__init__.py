"""The results folder: its format, its hashes, and writing and reading it."""
