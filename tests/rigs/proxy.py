"""A proxy on loopback in front of Gitea, to count requests and to meddle with them."""

import http.client
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Call:
    method: str
    target: str
    headers: dict
    body: bytes
    upstream: str

    @property
    def path(self):
        return urlsplit(self.target).path

    def forward(self):
        connection = http.client.HTTPConnection(urlsplit(self.upstream).netloc, timeout=60)
        try:
            connection.request(self.method, self.target, self.body, self.headers)
            reply = connection.getresponse()
            return reply.status, reply.getheaders(), reply.read()
        finally:
            connection.close()


def reply(status, body=None, **headers):
    named = [(name.replace("_", "-"), str(value)) for name, value in headers.items()]
    return status, named, b"" if body is None else json.dumps(body).encode()


class Proxy(ThreadingHTTPServer):
    """`meddle(call)` may return a reply of its own. If it returns None, the call goes through.

    If it raises a `ConnectionError`, the caller gets no reply at all.
    """

    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}"
        self.calls = []
        self.meddle = lambda call: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError, http.client.IncompleteRead):
            super().handle()

    def relay(self):
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionAbortedError  # The caller was killed.
        call = Call(self.command, self.path, dict(self.headers), body, self.server.upstream)
        self.server.calls.append(call)
        status, headers, content = self.server.meddle(call) or call.forward()
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
