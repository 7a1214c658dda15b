"""Reading tables, simulating, splitting, encoding and scaling."""
