"""Starts or joins Ray, and runs an application on it. Ray reads some of its variables when it is
imported, so each function here imports it late."""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any
from unittest import mock

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
# The store holds only the shipped library and large messages, and spills to disk when it is full.
# Ray's default is 30% of the memory.
_OBJECT_STORE_BYTES = 256 << 20


def configure_ray(*, loopback: bool) -> None:
    """Call it before Ray is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray gives its workers a low priority, and its proxy 15 s to start. A busy machine needs more.
    os.environ.setdefault("RAY_worker_niceness", "0")
    os.environ.setdefault("RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S", "60")
    if loopback:
        # Whatever its name says, this is how Ray keeps to loopback on Linux too. Otherwise it
        # swaps 127.0.0.1 for the machine's outside address, and listens on every interface.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def without_api_server() -> contextlib.AbstractContextManager[object]:
    """A head node that starts inside this has no API server. With the dashboard off, that process
    only gathers usage statistics, and it queries the clouds' metadata addresses even when those
    are off too. Ray has no option to leave it out."""
    return mock.patch("ray._private.node.Node.start_api_server")


def keep_replica_on_loopback() -> None:
    """Call it in a replica that is starting. Ray would then open a gRPC port for it on every
    interface, even in a cluster that keeps to loopback, and has no option for that."""
    import ray
    from ray.serve._private import replica

    if ray.util.get_node_ip_address() == "127.0.0.1":
        add_port = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, _: add_port(server, "127.0.0.1:0")


def start_local_ray(cpus: int, gpus: float = 0) -> None:
    configure_ray(loopback=True)
    import ray

    with without_api_server():
        ray.init(
            "local", num_cpus=cpus, include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES
        )
    # Ray would wait for ever for a node that has them.
    if gpus > (found := ray.cluster_resources().get("GPU", 0)):
        raise ValueError(f"the replicas need {gpus:g} GPUs, but this machine has {found:g}")


def join_ray(address: str) -> None:
    configure_ray(loopback=address.rpartition(":")[0] in _LOOPBACK_HOSTS)
    import ray

    ray.init(address)


def check_port_is_free(host: str, port: int) -> None:
    """Ray sets SO_REUSEPORT, so it would quietly share the port's clients with another Ray."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address[:2], family=family).close()
    except OSError as error:
        raise OSError(f"cannot listen on {host}:{port}: {error.strerror}") from None


@contextlib.contextmanager
def listening(host: str, port: int) -> Iterator[None]:
    """Starts Serve, unless the cluster has it already."""
    from ray import serve
    from ray.exceptions import RayError
    from ray.serve.context import _get_global_client

    if running := _get_global_client(raise_if_no_controller_running=False):
        # Ray would keep its address with only a warning, and that may not be loopback.
        current = running.http_config
        if (current.host, current.port) != (host, port):
            raise ValueError(
                f"Ray Serve already listens on {current.host}:{current.port} in this cluster; "
                "give those as --host and --port"
            )
        yield
        return
    try:
        serve.start(http_options={"host": host, "port": port})
    except RayError as error:
        raise RuntimeError(f"Ray Serve did not start: {error}") from None
    try:
        yield
    finally:
        if not serve.status().applications:
            serve.shutdown()


@contextlib.contextmanager
def deployed(application: Any, name: str, route_prefix: str) -> Iterator[None]:
    """Its replicas are ready inside this."""
    from ray import serve

    if name in serve.status().applications:
        raise ValueError(
            f"the cluster already has an application '{name}'; give another --name, "
            "or remove that one with ray.serve.delete"
        )
    try:
        serve.run(application, name=name, route_prefix=route_prefix)
        yield
    finally:
        serve.delete(name)
