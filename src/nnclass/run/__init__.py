"""The one path from a plan to a results folder, which `fit`, `batch`, `study` and `evaluate` share."""
