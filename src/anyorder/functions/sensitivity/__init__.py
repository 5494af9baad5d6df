"""The study of a noisy or costly function."""
