"""Compares the CPU target with its peers, and holds it to a budget."""
