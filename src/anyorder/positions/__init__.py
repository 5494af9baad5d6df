"""Position bias in long prompts: where a model is blind, task by task."""
