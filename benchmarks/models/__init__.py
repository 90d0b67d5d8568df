"""Exports the models, and says what is expected of each."""
