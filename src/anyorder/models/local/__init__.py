"""Hugging Face models on this machine. The only package that imports torch."""
