"""Setting runs beside a baseline: pairing their rows, the verdicts, and the gate."""
