"""An independent QPACK codec as a filter: encode|decode CAPACITY.

A list of fields is a line of NAME=VALUE pairs, and its encoding a line of INSTRUCTIONS,SECTION, all in hexadecimal.
"""

import sys

from pylsqpack import Decoder, Encoder

BLOCKED_STREAMS = 16


def main(mode: str, capacity: int) -> None:
    encoder, decoder = Encoder(), Decoder(capacity, BLOCKED_STREAMS)
    opening = encoder.apply_settings(capacity, BLOCKED_STREAMS)
    for number, line in enumerate(sys.stdin):
        stream = 4 * number
        if mode == "encode":
            pairs = [pair.partition("=") for pair in line.split()]
            instructions, section = encoder.encode(stream, [(bytes.fromhex(n), bytes.fromhex(v)) for n, _, v in pairs])
            instructions, opening = opening + instructions, b""
        else:
            instructions, section = map(bytes.fromhex, line.split(","))
        decoder.feed_encoder(instructions)
        feedback, fields = decoder.feed_header(stream, section)
        if mode == "encode":
            encoder.feed_decoder(feedback)
            print(f"{instructions.hex()},{section.hex()}")
        else:
            print(" ".join(f"{name.hex()}={value.hex()}" for name, value in fields))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
