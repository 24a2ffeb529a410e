"""A small RTSP camera on loopback: JPEG over RTP (RFC 2435) in the TCP connection, with a login."""

import base64
import itertools
import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

import cv2

RATE_HZ, QUALITY = 25, 90
_DESCRIPTION = (
    "v=0\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 26\r\na=control:track\r\n"
)


def packets(picture, number, sequence):
    colour = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    file = cv2.imencode(".jpg", colour, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()
    # After the marker, the header of a scan of three planes takes 12 bytes.
    scan = file[file.index(b"\xff\xda") + 14 :]
    height, width = picture.shape
    for offset in range(0, len(scan), 1400):
        is_last = offset + 1400 >= len(scan)
        stamp = 90_000 // RATE_HZ * number
        rtp = struct.pack("!BBHII", 0x80, 26 | is_last << 7, next(sequence) % 2**16, stamp, 1)
        jpeg = struct.pack("!IBBBB", offset, 1, QUALITY, width // 8, height // 8)
        payload = rtp + jpeg + scan[offset : offset + 1400]
        yield struct.pack("!cBH", b"$", 0, len(payload)) + payload


class Session(socketserver.StreamRequestHandler):
    def handle(self):
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while self.server.is_on and (method := self.answer()):
                if method == "PLAY":
                    self.play()
                    return

    def answer(self):
        lines = [line.decode() for line in itertools.takewhile(bytes.strip, self.rfile)]
        if not lines:
            return None
        method = lines[0].split()[0]
        headers = dict(line.strip().split(": ", 1) for line in lines[1:])
        status, more, body = "200 OK", "Session: 1\r\n", ""
        if headers.get("Authorization") != f"Basic {self.server.login}":
            status, more = "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"\r\n'
        elif method == "DESCRIBE":
            body = _DESCRIPTION
            more = f"Content-Type: application/sdp\r\nContent-Length: {len(body)}\r\n"
        elif method == "SETUP":
            more += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
        self.wfile.write(
            f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{more}\r\n{body}".encode()
        )
        return method if status == "200 OK" else "refused"

    def play(self):
        sequence, start = itertools.count(), time.monotonic()
        for number in itertools.takewhile(lambda _: self.server.is_on, itertools.count()):
            time.sleep(max(0, start + number / RATE_HZ - time.monotonic()))
            self.wfile.write(b"".join(packets(self.server.picture, number, sequence)))


@contextmanager
def rtsp_camera(picture, login):
    """Give a server whose `picture` and `is_on` a test may change."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        server.daemon_threads = True
        server.picture, server.is_on = picture, True
        server.login = base64.b64encode(login.encode()).decode()
        server.host = "{}:{}".format(*server.server_address)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.is_on = False
            server.shutdown()
