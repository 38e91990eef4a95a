"""The machine's own Firefox, driven by Marionette, its built-in WebDriver protocol.

Playwright drives only its own patched Firefox, or one that is newer than Debian's.
"""

import json
import socket
import subprocess
from contextlib import contextmanager

from servers import require, wait_for

# Port 0 has Firefox pick one, and write it to the profile. Without DNS it reaches nothing but addresses given to it.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
ENTER = "\ue007"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.command("NewSession", timeouts={"implicit": 90_000})

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1).strip(b":"), b""))
        return json.loads(self._stream.read(int(length)))

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def find(self, xpath):
        """Waits for the element, and fails if it does not come."""
        return self.command("FindElement", using="xpath", value=xpath)["value"][ELEMENT]

    def click(self, xpath):
        self.command("ElementClick", id=self.find(xpath))

    def type(self, xpath, text):
        self.command("ElementSendKeys", id=self.find(xpath), text=text)

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[])["value"]


@contextmanager
def running_firefox(profile):
    require("firefox-esr")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
    port_file = profile / "MarionetteActivePort"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(wait_for(lambda: port_file.exists() and port_file.read_text()))
            with socket.create_connection(("127.0.0.1", port), 120) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
