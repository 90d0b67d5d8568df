"""Trees and linear models on tables: how they are made, checked and timed."""
