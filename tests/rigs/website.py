"""A web server on loopback that says what it was asked."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Website(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.requests = self.server_address[1], []
        self.host = f"127.0.0.1:{self.port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append({"path": self.path, "size": len(body), **headers})
        reply = json.dumps(self.server.requests[-1]).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(reply)))
        self.send_header("set-cookie", "visitor=1")
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy, it is also the far end of the tunnel."""
        self.server.requests.append({"path": self.path, **self.headers})
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
