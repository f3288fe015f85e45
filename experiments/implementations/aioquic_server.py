"""Serves one page over h3 and hq-interop with aioquic: HOST PORT CERT KEY FOLDER plain|retry."""

import asyncio
import sys
from functools import cached_property
from pathlib import Path

from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.asyncio.server import serve
from aioquic.h3.connection import H3Connection
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import ProtocolNegotiated, QuicEvent, StreamDataReceived, StreamReset
from aioquic.tls import SessionTicket

MAX_TICKETS = 10_000
H3_REQUEST_INCOMPLETE = 0x10D


def response(length: int) -> list[tuple[bytes, bytes]]:
    """Some of its fields are not in QPACK's static table, so that the encoder has a use for the dynamic one."""
    fields = {":status": "200", "server": "aioquic", "content-type": "text/html", "content-length": str(length)}
    return [(name.encode(), value.encode()) for name, value in fields.items()]


class PageServer(QuicConnectionProtocol):
    """Answers every request with the same page."""

    page = b""
    h3: H3Connection | None = None

    @cached_property
    def requests(self) -> dict[int, dict[bytes, bytes]]:
        """The header section of each request, by its stream."""
        return {}

    def quic_event_received(self, event: QuicEvent) -> None:
        if self._quic.is_closing():
            return
        if isinstance(event, ProtocolNegotiated) and event.alpn_protocol == "h3":
            self.h3 = H3Connection(self._quic)
        if self.h3 is not None:
            for message in self.h3.handle_event(event):
                if isinstance(message, HeadersReceived | DataReceived):
                    self.follow(self.h3, message)
        elif isinstance(event, StreamDataReceived):
            if (event.end_stream or b"\n" in event.data) and self.owes_answer(event.stream_id):
                self._quic.send_stream_data(event.stream_id, self.page, end_stream=True)
        if isinstance(event, StreamReset) and self.owes_answer(event.stream_id):
            self._quic.reset_stream(event.stream_id, H3_REQUEST_INCOMPLETE)

    def follow(self, h3: H3Connection, message: HeadersReceived | DataReceived) -> None:
        """Answers a POST at its end, and any other request at once."""
        if isinstance(message, HeadersReceived):
            self.requests.setdefault(message.stream_id, dict(message.headers))
        request = self.requests.get(message.stream_id)
        if request is None or not self.owes_answer(message.stream_id):
            return
        method = request.get(b":method")
        if method == b"POST" and not message.stream_ended:
            return
        h3.send_headers(message.stream_id, response(len(self.page)))
        h3.send_data(message.stream_id, b"" if method == b"HEAD" else self.page, end_stream=True)

    def owes_answer(self, stream_id: int) -> bool:
        """False once the stream is answered, or stopped by the client, which makes aioquic reset it."""
        return stream_id % 4 == 0 and not self._quic.is_closing() and self._quic.can_send_stream_data(stream_id)


class Tickets:
    """The latest session tickets, each good for one use."""

    def __init__(self) -> None:
        self.by_label: dict[bytes, SessionTicket] = {}

    def add(self, ticket: SessionTicket) -> None:
        self.by_label[ticket.ticket] = ticket
        if len(self.by_label) > MAX_TICKETS:
            del self.by_label[next(iter(self.by_label))]

    def take(self, label: bytes) -> SessionTicket | None:
        return self.by_label.pop(label, None)


async def main(host: str, port: str, cert: str, key: str, folder: str, variant: str) -> None:
    PageServer.page = (Path(folder) / "index.html").read_bytes()
    configuration = QuicConfiguration(
        is_client=False, alpn_protocols=["h3", "hq-interop"], max_datagram_frame_size=1000
    )
    configuration.load_cert_chain(Path(cert), Path(key))
    tickets = Tickets()
    await serve(
        host,
        int(port),
        configuration=configuration,
        create_protocol=PageServer,
        session_ticket_fetcher=tickets.take,
        session_ticket_handler=tickets.add,
        retry=variant == "retry",
    )
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
