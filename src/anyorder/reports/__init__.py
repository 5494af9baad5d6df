"""The shared look: page shell, plots, tables and progress."""
