"""Hosts in network namespaces, which reach nothing but an nginx that speaks TLS.

nginx has a namespace of its own, and passes requests on through a Unix socket. So this machine's
own network is never changed, and no host has any way to Redis or MongoDB.
"""

import os
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import tool, wait_for

SERVER = "10.77.0.1"
_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log nginx.log;
events {{ worker_connections 4096; }}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp;
  fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  upstream lazarus {{ {upstreams} keepalive 64; keepalive_timeout 4s; }}
  server {{
    listen {listen} ssl;
    ssl_certificate server.pem;
    ssl_certificate_key server.pem;
    client_max_body_size 16m;
    location /hosts/ {{
      proxy_pass http://lazarus;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
    }}
  }}
}}
"""


def write_certificates(folder, address):
    """A private CA in ca.pem, and in server.pem what it has signed, with the key."""
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca, own = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Test CA", "lazarus"))

    def signed(subject, public, extension):
        span = (now - timedelta(days=1), now + timedelta(days=7))
        builder = x509.CertificateBuilder(ca, subject, public, x509.random_serial_number(), *span)
        made = builder.add_extension(extension, False).sign(ca_key, hashes.SHA256())
        return made.public_bytes(pem)

    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(signed(own, key.public_key(), names) + secret)
    root = signed(ca, ca_key.public_key(), x509.BasicConstraints(ca=True, path_length=None))
    (folder / "ca.pem").write_bytes(root)
    return folder / "ca.pem"


def start_nginx(folder, listen, upstreams, prefix=()):
    servers = " ".join(f"server {upstream};" for upstream in upstreams)
    (folder / "nginx.conf").write_text(_NGINX.format(listen=listen, upstreams=servers))
    command = [*prefix, tool("nginx"), "-p", f"{folder}/", "-c", "nginx.conf", "-e", "nginx.log"]
    nginx = subprocess.Popen(command)
    wait_for((folder / "nginx.pid").exists, what="nginx")
    return nginx


class Network:
    """Use it as a context manager. `upstream` is the path of a Unix socket that speaks HTTP."""

    url = f"https://{SERVER}"

    def __init__(self, folder, upstream):
        self._ip, self._folder, self._upstream = tool("ip"), Path(folder), upstream
        self._prefix = f"lazarus-{os.getpid()}-{os.urandom(2).hex()}"
        self._numbers, self._undo = {}, ExitStack()

    def __enter__(self):
        self._folder.mkdir(parents=True, exist_ok=True)
        self.ca = write_certificates(self._folder, SERVER)
        with ExitStack() as self._undo:
            try:
                self._add_namespace("edge")
            except subprocess.CalledProcessError:
                pytest.skip("making network namespaces takes root")
            self._run("edge", f"address add {SERVER}/32 dev lo")
            upstreams = [f"unix:{self._upstream}"]
            nginx = start_nginx(self._folder, f"{SERVER}:443", upstreams, self.inside("edge"))
            self._undo.callback(nginx.wait)
            self._undo.callback(nginx.kill)
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def add(self, name):
        self._numbers[name] = number = len(self._numbers) + 1
        self._add_namespace(name)
        self._run(
            "edge",
            f"link add to{number} type veth peer name eth0 netns {self._prefix}-{name}",
            f"address add 10.77.{number}.1/24 dev to{number}",
            f"link set to{number} up",
        )
        self._run(
            name,
            f"address add 10.77.{number}.2/24 dev eth0",
            "link set eth0 up",
            f"route add {SERVER}/32 via 10.77.{number}.1",
        )

    def inside(self, name):
        """What to put before a command. The command keeps the process's id."""
        return [self._ip, "netns", "exec", f"{self._prefix}-{name}"]

    def cut(self, name):
        """Packets are lost both ways, and no connection is closed."""
        self._run("edge", f"link set to{self._numbers[name]} down")

    def mend(self, name):
        self._run("edge", f"link set to{self._numbers[name]} up")

    def _add_namespace(self, name):
        space = f"{self._prefix}-{name}"
        subprocess.run([self._ip, "netns", "add", space], check=True)
        self._undo.callback(subprocess.run, [self._ip, "netns", "delete", space], check=True)
        self._run(name, "link set lo up")

    def _run(self, name, *commands):
        batch = [self._ip, "-n", f"{self._prefix}-{name}", "-batch", "-"]
        subprocess.run(batch, input="\n".join(commands), text=True, check=True)
