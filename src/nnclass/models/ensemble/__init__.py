"""Models made of several, and `auto`."""
