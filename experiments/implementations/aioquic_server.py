"""Serves one page over h3 and hq-interop with aioquic: HOST PORT CERT KEY FOLDER [--retry]."""

import asyncio
import sys
from pathlib import Path

from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.asyncio.server import serve
from aioquic.h0.connection import H0Connection
from aioquic.h3.connection import H3Connection
from aioquic.h3.events import HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import ProtocolNegotiated, QuicEvent, StopSendingReceived


class PageServer(QuicConnectionProtocol):
    """Answers every request with the same page."""

    page = b""
    http: H0Connection | H3Connection | None = None
    stopped: frozenset[int] = frozenset()

    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, ProtocolNegotiated):
            self.http = H3Connection(self._quic) if event.alpn_protocol == "h3" else H0Connection(self._quic)
        elif isinstance(event, StopSendingReceived):
            self.stopped |= {event.stream_id}
        if self.http is None:
            return
        for message in self.http.handle_event(event):
            # aioquic resets a stopped stream by itself, and refuses writes to it.
            if isinstance(message, HeadersReceived) and message.stream_id not in self.stopped:
                self.http.send_headers(message.stream_id, [(b":status", b"200")])
                self.http.send_data(message.stream_id, self.page, end_stream=True)


async def main(host: str, port: str, cert: str, key: str, folder: str, *flags: str) -> None:
    PageServer.page = (Path(folder) / "index.html").read_bytes()
    configuration = QuicConfiguration(is_client=False, alpn_protocols=["h3", "hq-interop"])
    configuration.load_cert_chain(Path(cert), Path(key))
    await serve(host, int(port), configuration=configuration, create_protocol=PageServer, retry="--retry" in flags)
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
