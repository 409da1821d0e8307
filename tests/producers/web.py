"""Small feeds, and a web server on loopback to serve them."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def rss(*items):
    return (
        '<rss version="2.0"><channel><link>http://news.example/</link>\n'
        + "\n".join(items)
        + "\n</channel></rss>"
    )


def rss_item(name, more=""):
    return f"<item><guid>urn:{name}</guid><title>{name}</title>{more}</item>"


def atom(text, updated):
    entry = f"<id>urn:1</id><title>a &lt; b</title><updated>{updated}</updated><content>{text}</content>"
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><entry>{entry}</entry></feed>'


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        page = self.server.pages[self.path]
        if callable(page):
            return page(self)
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        if "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]:
            status, body = 304, ""
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(body if isinstance(body, bytes) else body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def web_server(tls=None):
    """Its `pages` map a path to a body, to (status, headers, body), or to a function of the handler."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.pages, server.requests = {}, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
