"""Checks the CUDA target without a GPU, and packs a check for a machine that has one."""
