"""The config schema, which holds every default, and its loading from YAML."""
