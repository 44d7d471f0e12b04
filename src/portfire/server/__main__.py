"""The private server, as a client starts it: HOME LOCK_DESCRIPTOR SOCKET_DESCRIPTOR IDLE_SECONDS."""

import os
import socket
import sys
from pathlib import Path

from portfire.errors import PortfireError
from portfire.home import Home
from portfire.server.serving import serve

if __name__ == "__main__":
    folder, lock, listener, idle_seconds = sys.argv[1:]
    for descriptor in (lock, listener):
        os.set_inheritable(int(descriptor), False)
    try:
        serve(Home(Path(folder)), socket.socket(fileno=int(listener)), idle_seconds=float(idle_seconds))
    except PortfireError as error:
        sys.exit(str(error))  # clients quote the log's last line
