"""The images' health check: passes once the model is loaded and warm."""

import os
import sys
from http.client import HTTPConnection

# Unlike urllib, this ignores the proxy variables that many containers are given.
connection = HTTPConnection("127.0.0.1", int(os.environ["MCKGC_PORT"]), timeout=4)
try:
    connection.request("GET", "/ready")
    status = connection.getresponse().status
except OSError as error:
    sys.exit(f"no answer: {error}")
if status != 200:
    sys.exit(f"not ready: HTTP {status}")
