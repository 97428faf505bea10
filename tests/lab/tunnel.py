"""An HTTP CONNECT proxy that sends every tunnel to the same port on loopback, whatever host was asked for.

It stands in for the pod network, so that the API server's service proxy can reach a test's Prometheus.
"""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        target = self.rfile.readline().split()[1].decode()
        while self.rfile.readline().strip():
            pass
        self.server.targets.append(target)
        with suppress(OSError), socket.create_connection(("127.0.0.1", int(target.rpartition(":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {self.connection: far, far: self.connection}
            while data := (source := select.select(list(ends), [], [])[0][0]).recv(2**16):
                ends[source].sendall(data)


@contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def tunnel(socket_path=None):
    if socket_path:
        server = socketserver.ThreadingUnixStreamServer(str(socket_path), _Handler)
    else:
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
    server.targets = []
    return serving(server)
