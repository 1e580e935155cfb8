"""The textbook: layers, losses and optimizers on plain NumPy arrays, and their derivatives."""
