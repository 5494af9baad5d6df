"""Auditing a program in any language."""
