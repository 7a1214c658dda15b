"""The one path from a plan to a results folder, for every command that scores a model."""
