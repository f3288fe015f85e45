"""Fetches one page over h3 or hq-interop with aioquic: HOST PORT CA FOLDER.

The folder keeps a session ticket and an address validation token for the next run.
"""

import asyncio
import os
import pickle
import sys
from functools import cached_property
from pathlib import Path

from aioquic.asyncio.client import connect
from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.h3.connection import ErrorCode, H3Connection
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import ConnectionTerminated, ProtocolNegotiated, QuicEvent, StreamDataReceived, StreamReset
from aioquic.quic.packet import QuicErrorCode

REQUEST_STREAM = 0


class PageClient(QuicConnectionProtocol):
    """Sends one request, and closes the connection when the response ends."""

    authority = ""
    protocol: str | None = None
    h3: H3Connection | None = None

    @cached_property
    def failure(self) -> asyncio.Future[str | None]:
        """Resolves when the exchange is over: to why it failed, or to None."""
        return asyncio.get_running_loop().create_future()

    def request(self, protocol: str | None) -> None:
        self.protocol = protocol
        if protocol == "h3":
            self.h3 = H3Connection(self._quic)
            fields = {":method": "GET", ":scheme": "https", ":authority": self.authority, ":path": "/"}
            # Not in QPACK's static table, so that the encoder has a use for the dynamic one.
            fields["user-agent"] = "aioquic"
            headers = [(name.encode(), value.encode()) for name, value in fields.items()]
            self.h3.send_headers(REQUEST_STREAM, headers, end_stream=True)
        else:
            self._quic.send_stream_data(REQUEST_STREAM, b"GET /\r\n", end_stream=True)

    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, ConnectionTerminated):
            self.finish(f"closed with {event.error_code:#x}: {event.reason_phrase}")
        if self._quic.is_closing():
            return
        if isinstance(event, ProtocolNegotiated) and self.protocol is None:
            self.request(event.alpn_protocol)
        for message in [event] if self.h3 is None else self.h3.handle_event(event):
            match message:
                case HeadersReceived(stream_ended=True) | DataReceived(stream_ended=True):
                    self.stream_ended(message.stream_id, None)
                case StreamDataReceived(end_stream=True):
                    self.stream_ended(message.stream_id, None)
        if isinstance(event, StreamReset):
            self.stream_ended(event.stream_id, f"reset with {event.error_code:#x}")

    def stream_ended(self, stream_id: int, failure: str | None) -> None:
        if stream_id == REQUEST_STREAM and not self._quic.is_closing():
            self.finish(failure)

    def finish(self, failure: str | None) -> None:
        if not self.failure.done():
            self.failure.set_result(failure)


def take(path: Path) -> bytes:
    """Empty if there is no such file. A ticket or a token is for one use, so the file is removed."""
    content = path.read_bytes() if path.exists() else b""
    path.unlink(missing_ok=True)
    return content


def keep(path: Path, content: bytes) -> None:
    path.write_bytes(content)


async def main(host: str, port: str, ca: str, folder: str) -> str | None:
    PageClient.authority = f"{host}:{port}"
    ticket_file, token_file = Path(folder) / "ticket", Path(folder) / "token"
    saved, key_log = take(ticket_file), os.environ.get("SSLKEYLOGFILE")
    configuration = QuicConfiguration(
        alpn_protocols=["h3", "hq-interop"],
        cafile=ca,
        max_datagram_frame_size=1000,
        session_ticket=pickle.loads(saved) if saved else None,
        token=take(token_file),
        secrets_log_file=Path(key_log).open("a") if key_log else None,
    )
    async with connect(
        host,
        int(port),
        configuration=configuration,
        create_protocol=PageClient,
        session_ticket_handler=lambda ticket: keep(ticket_file, pickle.dumps(ticket)),
        token_handler=lambda token: keep(token_file, token),
        wait_connected=False,
    ) as client:
        assert isinstance(client, PageClient)
        if configuration.session_ticket is not None:
            client.request(configuration.session_ticket.alpn_protocol)
        client.transmit()
        failure = await client.failure
        client.close(QuicErrorCode.NO_ERROR if client.h3 is None else ErrorCode.H3_NO_ERROR)
    return failure


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
