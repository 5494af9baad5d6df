"""Fuzz our server on loopback with schemathesis, in the `fuzz` extra: python -m tests.fuzz.server

Further arguments go to `schemathesis run`.
"""

import subprocess
import sys

from tests.fuzz.targets import even
from tests.support.serving import served

if __name__ == "__main__":
    with served(even, api_key="a test key") as url:
        command = ["schemathesis", "run", f"{url}/openapi.json", "-H", "Authorization: Bearer a test key"]
        sys.exit(subprocess.call([*command, "--generation-database", "none", *sys.argv[1:]]))
