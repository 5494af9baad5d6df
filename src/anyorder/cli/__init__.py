"""The command line: parse, call, present. Heavy imports wait until a command runs."""
