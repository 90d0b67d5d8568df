"""Serves a compiled library over the Open Inference Protocol (KServe v2), on Ray Serve."""

import argparse
import contextlib
import dataclasses
import importlib.util
import signal
import sys
from pathlib import Path
from urllib.parse import quote

from modelc.serve import cluster
from modelc.serve.settings import Settings
from modelc.workers.shipping import ship


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m modelc.serve", description=__doc__)
    parser.add_argument("library", type=Path, metavar="NAME.so")
    parser.add_argument("--host", default="127.0.0.1", help="where to listen (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8000, help="(default: 8000)")
    parser.add_argument("--address", help="the Ray cluster to join, instead of starting one")
    parser.add_argument("--route-prefix", default="/", help="what precedes /v2 in a URL")
    for setting in dataclasses.fields(Settings)[1:]:
        option, meaning = "--" + setting.name.replace("_", "-"), setting.metadata["help"]
        if setting.type is bool:
            parser.add_argument(option, action="store_true", help=meaning)
        else:
            meaning += "" if setting.default == "" else " (default: %(default)s)"
            kind = type(setting.default)
            parser.add_argument(option, type=kind, default=setting.default, help=meaning)
    options = parser.parse_args()
    if not 0 < options.port < 65536:
        parser.error(f"--port must be from 1 to 65535, not {options.port}")
    if not options.route_prefix.startswith("/"):
        parser.error(f"--route-prefix must start with '/', unlike '{options.route_prefix}'")
    if quote(options.route_prefix) != options.route_prefix:
        parser.error(
            f"--route-prefix must need no escapes in a URL, unlike '{options.route_prefix}'"
        )
    return options


def connect(options: argparse.Namespace, settings: Settings, gpus: float) -> None:
    if importlib.util.find_spec("ray") is None:
        raise ImportError("serving needs Ray; install modelc with its extra, as in 'modelc[ray]'")
    if options.address:
        cluster.join_ray(options.address)
    else:
        cluster.check_port_is_free(options.host, options.port)
        cluster.start_local_ray(settings.replicas * settings.threads, gpus)


def serve(options: argparse.Namespace) -> None:
    names = [setting.name for setting in dataclasses.fields(Settings)]
    settings = Settings(**{name: getattr(options, name) for name in names})
    interface = settings.checked_interface()
    connect(options, settings, settings.replicas * settings.gpus if interface.uses_gpu else 0)
    from modelc.serve.app import application

    # Ray's own handler would exit with a status of 15.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # On a cluster the application would outlive the files that this process has shipped.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # The replicas of a local Ray can map the one weights file, and so share its pages.
    shipment = ship(settings.library, shared_weights=settings.shared_weights or not options.address)
    app, prefix = application(shipment.load, interface, settings), options.route_prefix.rstrip("/")
    # Ray never starts an application whose name is not ASCII.
    name = quote(settings.model_name)
    with (
        cluster.listening(options.host, options.port),
        cluster.deployed(app, name, prefix or "/"),
    ):
        host = f"[{options.host}]" if ":" in options.host else options.host
        url = f"http://{host}:{options.port}{prefix}/v2/models/{name}"
        print(f"Serving {url}", flush=True)
        while True:
            signal.pause()


def main() -> None:
    try:
        with contextlib.suppress(KeyboardInterrupt):
            serve(parse_options())
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
