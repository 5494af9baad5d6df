"""A System One server whose answers do not depend on the order of the options."""
