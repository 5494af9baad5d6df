"""Does the order of an agent's tools decide its call?"""
