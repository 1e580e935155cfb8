"""Any network: each step is a list of calls to kernels that are made for its shapes."""
