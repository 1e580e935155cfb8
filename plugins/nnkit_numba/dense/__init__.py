"""Networks of dense layers: a whole span in one call, skipping zeros. Written for numba."""
