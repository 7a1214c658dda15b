"""Figures, HTML pages and terminal tables, drawn from stored results."""
