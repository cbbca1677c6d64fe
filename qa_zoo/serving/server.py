"""Listening, until SIGTERM or Ctrl-C. The requests in hand are finished first."""

import signal
import socket
from collections.abc import Sequence

import uvicorn

from qa_zoo.documents.index import Index
from qa_zoo.errors import InputError
from qa_zoo.serving.guards import is_loopback
from qa_zoo.serving.models import open_models
from qa_zoo.serving.routes import make_app
from qa_zoo.system import framework
from qa_zoo.system.console import say


def serve(
    run_dirs: Sequence[str], paths: Sequence[str], host: str, port: int, threads: int | None
) -> None:
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        models, index = open_models(run_dirs, threads), Index(paths) if paths else None
        app = make_app(models, index, is_loopback(address), threads or framework.cores())
        if not is_loopback(address):
            say("warning: there is no login, so anyone who can reach this port can ask and read.")
        # uvicorn's own logging set-up would close other libraries' handlers, and their streams.
        config = uvicorn.Config(app, log_config=None, log_level="warning", ws="none")
        server = uvicorn.Server(config)
        # uvicorn raises the signal again when it has finished. It then finds this handler.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        listener.listen()
        name = f"[{address}]" if ":" in address else address
        say(f"Serving {', '.join(models)} at http://{name}:{port}/")
        server.run([listener])


def _listener(host: str, port: int) -> socket.socket:
    """Bound before the models are loaded, so that a port in use is reported at once."""
    listener = None
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found)  # IPv4, where the name has both
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on --host={host} --port={port} ({cause})") from None
    return listener
