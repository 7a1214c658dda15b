"""Reading tables, labelling their rows, splitting and encoding."""
