"""Plug-ins for other tools. They use the public names of anyorder, and its reader of written answers."""
