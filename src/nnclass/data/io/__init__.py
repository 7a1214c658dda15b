"""Reading tables. `tables.py` is the way in, and each format has a module that gives a `Stream`."""
