"""Logistic regression, networks, chains, ensembles and auto; saving and loading."""
