"""Stands in for the npm registry and PyPI on loopback, with the real packages that bin/setup has installed.

Usage: package_index.py OUTSIDE EXTRA
Each folder in EXTRA is one more npm package. The first line of the output is the index's origin.
"""

import io
import json
import re
import sys
import tarfile
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

OUTSIDE, EXTRA = map(Path, sys.argv[1:])
LOCKED = json.loads((OUTSIDE / "package-lock.json").read_text())["packages"]


def npm_versions(name):
    folders = [OUTSIDE / path for path in LOCKED if path.endswith(f"node_modules/{name}")]
    files = [folder / "package.json" for folder in [*folders, *sorted(EXTRA.glob("*"))]]
    manifests = [(json.loads(file.read_text()), file.parent) for file in files if file.exists()]
    return {it["version"]: (it, folder) for it, folder in manifests if it["name"] == name}


def packument(origin, name):
    versions = {
        version: {**manifest, "dist": {"tarball": f"{origin}/tarball/{name}/{version}.tgz"}}
        for version, (manifest, _) in npm_versions(name).items()
    }
    return json.dumps({"name": name, "dist-tags": {"latest": list(versions)[-1]}, "versions": versions}).encode()


def tarball(name, version):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        folder = npm_versions(name)[version][1]
        archive.add(folder, "package", filter=lambda item: None if "/node_modules" in item.name else item)
    return packed.getvalue()


def wheel_name(name):
    installed = metadata.distribution(name)
    tag = re.findall(r"Tag: (\S+)", installed.read_text("WHEEL"))[-1]
    return f"{name.replace('-', '_')}-{installed.version}-{tag}.whl"


def wheel(name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        files = [it for it in metadata.distribution(name).files if it.suffix != ".pyc" and it.parts[0] != ".."]
        for file in files:
            if file.name == "RECORD":
                archive.writestr(str(file), "".join(f"{it},,\n" for it in files))
            else:
                archive.write(file.locate(), str(file))
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        match unquote(self.path).strip("/").split("/"):
            case ["simple", name]:
                return "text/html", f'<a href="/wheel/{name}/{wheel_name(name)}">{wheel_name(name)}</a>'.encode()
            case ["wheel", name, _]:
                return "application/zip", wheel(name)
            case ["tarball", *name, file]:
                return "application/gzip", tarball("/".join(name), file.removesuffix(".tgz"))
            case name:
                return "application/json", packument(f"http://{self.headers['host']}", "/".join(name))

    def do_GET(self):
        try:
            status, (kind, body) = 200, self.answer()
        except (LookupError, metadata.PackageNotFoundError):
            status, kind, body = 404, "application/json", b"{}"
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
