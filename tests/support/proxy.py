"""A loopback proxy that counts round trips and connections, and can make the server seem far away.

python proxy.py TARGET_PORT LATENCY_SECONDS   prints its port, and serves until its input is closed
"""

import queue
import socket
import socketserver
import sys
import threading
import time
from contextlib import suppress

_CHUNK_BYTES = 1 << 18
_CHUNKS_IN_FLIGHT = 256
"""Like a TCP window: wide enough not to limit throughput, yet a slow reader still holds up the sender."""


class CountingProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target, latency=0):
        """`latency` is the seconds that it adds to each round trip."""
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.port, self.target, self.latency = self.server_address[1], target, latency
        self.lock, self.connections = threading.Lock(), 0
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reset(self):
        self.round_trips = self.most_connections = 0

    def count_connection(self, change):
        with self.lock:
            self.connections += change
            self.most_connections = max(self.most_connections, self.connections)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forwarder(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        self._last_sender = None
        time.sleep(proxy.latency)  # TCP's handshake is a round trip too
        with socket.create_connection(("127.0.0.1", proxy.target)) as server:
            proxy.count_connection(+1)
            requests, answers = queue.Queue(_CHUNKS_IN_FLIGHT), queue.Queue(_CHUNKS_IN_FLIGHT)
            threads = [
                threading.Thread(target=self._receive, args=[server, answers], daemon=True),
                threading.Thread(target=_deliver, args=[answers, client], daemon=True),
                threading.Thread(target=_deliver, args=[requests, server], daemon=True),
            ]
            for thread in threads:
                thread.start()
            self._receive(client, requests)
            proxy.count_connection(-1)
            for thread in threads:
                thread.join()

    def _receive(self, sender, chunks):
        """Queue each chunk with the time at which it is due. An empty one is the last."""
        proxy = self.server
        with suppress(OSError):
            while data := sender.recv(_CHUNK_BYTES):
                with proxy.lock:
                    proxy.round_trips += sender is not self.request and self._last_sender is self.request
                    self._last_sender = sender
                chunks.put((time.monotonic() + proxy.latency / 2, data))
        chunks.put((time.monotonic() + proxy.latency / 2, b""))


def _deliver(chunks, receiver):
    receiver.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    data = None
    while data != b"":
        due, data = chunks.get()
        if (early := due - time.monotonic()) > 0:
            time.sleep(early)
        with suppress(OSError):  # the queue is drained even if the receiver has gone, so that the sender's thread ends
            receiver.sendall(data) if data else receiver.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    with CountingProxy(int(sys.argv[1]), float(sys.argv[2])) as proxy:
        print(proxy.port, flush=True)
        sys.stdin.read()
