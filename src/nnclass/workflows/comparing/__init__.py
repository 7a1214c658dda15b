"""The steps of a comparison."""
