"""A trained model: using it, scoring it, saving it and opening it."""
