"""fit, check, batch, compare, predict and init: what the commands and the Python API call."""
