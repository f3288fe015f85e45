"""Serves one page on $MARGAY_HOST with picoquic: PORT CERT KEY FOLDER plain|retry.

picoquic's own HTTP/3 server answers h3, and this file answers hq-interop.
"""

# aiopquic publishes no types.
# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any

import asyncio
import ctypes
import socket
import sys
from pathlib import Path

from aiopquic.asyncio.protocol import QuicConnectionProtocol
from aiopquic.quic.configuration import QuicConfiguration
from aiopquic.quic.connection import _EVT_CNX_STACK, QuicConnection, QuicEngine, drain_and_route
from aiopquic.quic.events import QuicEvent, StopSendingReceived, StreamDataReceived, StreamReset

REQUEST_INCOMPLETE = 0x10D

# Its kind, stream, data, flag, error code, connection, and two contexts.
RawEvent = tuple[int, int, object, bool, int, int, int, int]


class PageServer(QuicConnectionProtocol):
    """Answers every hq-interop request with the same page."""

    page = b""

    def __init__(self, quic: QuicConnection, stream_handler: None = None) -> None:
        super().__init__(quic, stream_handler)
        self.answered: set[int] = set()

    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, StreamDataReceived):
            if (event.end_stream or b"\n" in bytes(event.data)) and self.claim(event.stream_id):
                self._quic.send_stream_data(event.stream_id, self.page, end_stream=True)
        elif isinstance(event, StopSendingReceived):
            # picoquic leaves this reset to the application.
            self.claim(event.stream_id)
            self._quic.reset_stream(event.stream_id, event.error_code)
        elif isinstance(event, StreamReset) and self.claim(event.stream_id):
            self._quic.reset_stream(event.stream_id, REQUEST_INCOMPLETE)

    def claim(self, stream_id: int) -> bool:
        """True once for each of the client's bidirectional streams."""
        first = stream_id % 4 == 0 and stream_id not in self.answered
        self.answered.add(stream_id)
        return first


class Engine(QuicEngine):
    """Serves both protocols on one port, which aiopquic's own functions do only without Retry or a folder."""

    def start(self, port: int, folder: str, retry: bool) -> None:
        self.speaks_hq: dict[int, bool] = {}
        # The HTTP/3 server comes only with a WebTransport path, which nothing uses.
        self._start_transport(port=port, retry=retry, dual=True, wt_path="/webtransport", web_folder=folder)
        asyncio.get_running_loop().add_reader(self.eventfd, drain_and_route, self._transport, self.route)

    def route(self, event: RawEvent) -> None:
        kind, _, _, is_h3, _, connection, _, _ = event
        if kind == _EVT_CNX_STACK:
            # A connection is named by its address in memory, so a new one replaces the entry of an old one.
            self.speaks_hq[connection] = not is_h3
        elif self.speaks_hq.get(connection):
            self.route_event(event)


async def main(port: str, cert: str, key: str, folder: str, variant: str) -> None:
    if not hasattr(ctypes.CDLL(None), "margay_binds_loopback"):
        sys.exit("picoquic would listen on every address; run this with picoquic-python, which prevents that")
    PageServer.page = (Path(folder) / "index.html").read_bytes()
    configuration = QuicConfiguration(
        is_client=False,
        alpn_protocols=["h3", "hq-interop"],
        certificate_file=cert,
        private_key_file=key,
        ip_family=socket.AF_INET,
        max_connections=4096,
        max_datagram_frame_size=1000,
        # The binding allocates each stream's whole window and send buffer, which are megabytes by default.
        max_data=1 << 20,
        max_stream_data=256 << 10,
        stream_ring_cap=max(64 << 10, 2 * len(PageServer.page)),
    )
    Engine(configuration=configuration, create_protocol=PageServer).start(int(port), folder, variant == "retry")
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
