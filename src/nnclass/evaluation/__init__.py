"""Scores, intervals, calibration, decisions and paired comparison, from predictions."""
