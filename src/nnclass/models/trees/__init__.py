"""Gradient-boosted trees: grown by LightGBM, then stored and applied as plain arrays."""
