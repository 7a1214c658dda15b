"""The results folder: writing it, swapping it in, and reading it back."""
