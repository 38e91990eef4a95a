"""Real nginx on loopback, with the shipped configuration and only its addresses changed."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

SHIPPED = Path(__file__).parents[1] / "docker" / "nginx.conf"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def loopback_config(port, replica_ports, prefix):
    def one_line_each(match):
        return "\n".join(f"server 127.0.0.1:{replica}{match[1]};" for replica in replica_ports)

    config, upstreams = re.subn(r"server replica:8000 resolve(.*);", one_line_each, SHIPPED.read_text())
    config, listeners = re.subn(r"listen 8080;", f"listen 127.0.0.1:{port};", config)
    assert upstreams == listeners == 1
    if prefix:
        config = config.replace("location / {", f"location {prefix}/ {{").replace("//replicas;", "//replicas/;")
    return config


@contextmanager
def balancer(folder, replica_ports, prefix=""):
    """Yields the URL of an nginx in front of the replicas, which serves them under the path `prefix`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = Path(folder, "nginx.conf").absolute()
    config.write_text(loopback_config(port, replica_ports, prefix))
    # Started by root, the workers would become `nobody`, who cannot enter a temporary folder.
    user = ["-g", "user root;"] if os.geteuid() == 0 else []
    with subprocess.Popen([NGINX, "-p", config.parent, "-c", config, "-e", "stderr", *user]) as process:
        try:
            # The pid file is written once the port is open.
            while not (config.parent / "nginx.pid").exists():
                assert process.poll() is None, "nginx did not start"
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}{prefix}"
        finally:
            process.terminate()
