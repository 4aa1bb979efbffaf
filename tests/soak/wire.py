"""Just enough HTTP/1.1. The harness's own would take more of the machine than the gateways do."""

import asyncio
import re

BROKEN = (OSError, EOFError)


async def read_message(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """Gives the head and the body."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)\r\ncontent-length: *(\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


def message(first_line: str, headers: dict[str, object], body: bytes = b"") -> bytes:
    lines = [f"{name}: {value}" for name, value in {**headers, "Content-Length": len(body)}.items()]
    return "\r\n".join([first_line, *lines, "", ""]).encode() + body
