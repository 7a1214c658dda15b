"""The additive model: a curve for each number, shrunk effects for each category, and pairs."""
