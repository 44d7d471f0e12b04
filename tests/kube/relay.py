"""A loopback proxy before a real API server, which can hold, drop or answer chosen requests."""

import contextlib
import http.client
import re
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from json import dumps
from urllib.parse import unquote, urlsplit


@dataclass
class Trap:
    """What happens to the next `times` requests that match. `method path?query` is matched.

    - `hold request`, `hold reply`: nothing is answered; only the second reaches the API server.
    - `drop request`, `drop reply`: the same, and the connection is closed at once.
    - `go silent`: a stream's headers arrive, and nothing else ever does.
    - A number: that status is answered, with `message`.
    """

    pattern: str
    action: str | int
    times: float = 1
    message: str = "trapped"
    sprung: threading.Event = field(default_factory=threading.Event)

    def wait(self):
        assert self.sprung.wait(30), f"no request matched {self.pattern}"


class Relay:
    """Speaks plain HTTP to its clients, and acts as the cluster's administrator."""

    def __init__(self, cluster):
        self.requests = []
        self.cluster = cluster
        self.closed = threading.Event()
        self._traps = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.relay = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def trap(self, *args, **options):
        self._traps.append(Trap(*args, **options))
        return self._traps[-1]

    def disarm(self):
        self._traps.clear()

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def admit(self, request):
        with self._lock:
            self.requests.append(request)
            for trap in self._traps:
                if trap.times and re.search(trap.pattern, request):
                    trap.times -= 1
                    return trap
        return Trap("", "pass")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        relay = self.server.relay
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        trap = relay.admit(f"{self.command} {unquote(self.path)}")
        if isinstance(trap.action, int):
            self._answer(trap.action, [dumps({"message": trap.message, "code": trap.action}).encode()])
            trap.sprung.set()
        elif trap.action == "pass":
            with self._forward(body) as reply:
                self._answer(reply.status, iter(reply.read1, b""))
        else:
            if trap.action.endswith("reply"):
                with self._forward(body) as reply:
                    reply.read()
            elif trap.action == "go silent":
                self._begin(200)
            trap.sprung.set()
            if not trap.action.startswith("drop"):
                relay.closed.wait()
            self.close_connection = True

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    @contextlib.contextmanager
    def _forward(self, body):
        cluster = self.server.relay.cluster
        tls = ssl.create_default_context(cafile=cluster.ca_file)
        upstream = http.client.HTTPSConnection(urlsplit(cluster.server).netloc, context=tls)
        headers = {"Authorization": f"Bearer {cluster.token}", "Content-Type": self.headers["Content-Type"]}
        with contextlib.closing(upstream):
            upstream.request(self.command, self.path, body or None, headers)
            yield upstream.getresponse()

    def _begin(self, status):
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def _answer(self, status, chunks):
        self._begin(200 if status == 204 else status)
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
