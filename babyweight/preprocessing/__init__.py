"""Beam pipelines that run tf.Transform: the job of a run, and any function standalone."""
