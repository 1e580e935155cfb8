"""Rows with their targets: what plugins load and transform, and how they are split."""
