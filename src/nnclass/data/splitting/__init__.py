"""Which rows are held out, for scoring and within training alike."""
