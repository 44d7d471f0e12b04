"""Answers SERVICE.NAMESPACE.svc with the service's first endpoint, in place of CoreDNS and kube-proxy.

A program of its own, run in the cluster's folder and network namespace, with the address to listen on.
"""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import sys
from pathlib import Path

HEADER_SIZE = 12
TYPE_A = b"\0\1"
FOUND, NO_SUCH_NAME = 0x8180, 0x8183
# A pointer to the question's name, type A, class IN, one second to live, four bytes of address.
RECORD = struct.pack(">HHHIH", 0xC000 | HEADER_SIZE, 1, 1, 1, 4)


def look_up(name: str) -> bytes | None:
    state = json.loads(Path("cluster.json").read_text())
    tls = ssl.create_default_context(cafile="tls.crt")
    api = http.client.HTTPSConnection("127.0.0.1", state["api_port"], context=tls, timeout=5)
    try:
        service, namespace = name.removesuffix(".cluster.local").removesuffix(".svc").split(".")
        path = f"/api/v1/namespaces/{namespace}/endpoints/{service}"
        api.request("GET", path, headers={"Authorization": f"Bearer {state['token']}"})
        return socket.inet_aton(json.load(api.getresponse())["subsets"][0]["addresses"][0]["ip"])
    except (ValueError, LookupError, OSError, http.client.HTTPException):
        return None
    finally:
        api.close()


def reply(query: bytes) -> bytes:
    labels, at = [], HEADER_SIZE
    while size := query[at]:
        labels.append(query[at + 1 : at + 1 + size].decode())
        at += size + 1
    address = look_up(".".join(labels))
    answer = RECORD + address if address and query[at + 1 : at + 3] == TYPE_A else b""
    header = struct.pack(">5H", FOUND if address else NO_SUCH_NAME, 1, bool(answer), 0, 0)
    return query[:2] + header + query[HEADER_SIZE : at + 5] + answer


def serve(address: str) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((address, 53))
        print("listening", flush=True)
        while True:
            query, client = server.recvfrom(512)
            # Neither a garbled query nor a pod that has gone may take DNS from the others.
            with contextlib.suppress(IndexError, UnicodeDecodeError, OSError):
                server.sendto(reply(query), client)


if __name__ == "__main__":
    serve(sys.argv[1])
