"""The permutation audit: does a function care about the order of what should be a set?"""
