"""The same prompts as each kind of request."""

from dataclasses import replace


def labelled(prompts, labels):
    return [replace(prompt, labels=list(labels)) for prompt in prompts]


def continued(prompts, texts):
    return [replace(prompt, continuations=texts) for prompt in prompts]


def at_once(prompts, max_tokens, expected=None):
    return [replace(prompt, at_once=True, max_tokens=max_tokens, expected=expected) for prompt in prompts]
