"""A webhook's receiver, on the loopback of a lab's host."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook:
    def __init__(self, host):
        self.events = []  # (event, address), as they arrive
        self.answering = threading.Event()  # while it is clear, requests hang
        self.answering.set()
        self._server = host.call(ThreadingHTTPServer, ("127.0.0.1", 0), _Handler)
        self._server.webhook = self
        self._server.handle_error = lambda *_: None  # a killed daemon leaves half a request

    def action(self, **settings):
        url = f"http://127.0.0.1:{self._server.server_port}/"
        return {"webhook": url, "on": ["ban", "unban"], "retries": 0} | settings

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.webhook.events.append((notice["event"], notice["address"]))
        self.server.webhook.answering.wait()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass
