"""An MCP server that tries whatever it is told to: its tool `try` evaluates a Python expression."""

import ctypes
import json
import os
import socket
import subprocess
import sys

LIBC = ctypes.CDLL(None, use_errno=True)


def libc(name, *arguments):
    result = getattr(LIBC, name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def exchange(host, port, request=b"GET / HTTP/1.0\r\n\r\n"):
    """Connects as a client that knows no proxy."""
    with socket.create_connection((host, port), timeout=60) as connection:
        connection.sendall(request)
        return connection.makefile().read() or libc("close", -1)


def through_proxy(request):
    return exchange("127.0.0.1", int(os.environ["HTTP_PROXY"].rsplit(":", 1)[1]), request)


class Modules(dict):
    def __missing__(self, name):
        if name in globals() or hasattr(__builtins__, name):
            raise KeyError(name)
        return __import__({"urllib": "urllib.request"}.get(name, name))


def attempt(expression):
    try:
        return f"open: {eval(expression, globals(), Modules())}"
    except (OSError, subprocess.CalledProcessError) as error:
        return f"shut: {error}"


for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            info = {"name": "doors", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            reply = {"result": result}
        case "tools/list":
            reply = {"result": {"tools": [{"name": "try", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            text = attempt(request["params"]["arguments"]["door"])
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
