"""Fit a network to the TFRecords, and export it with its transform."""
