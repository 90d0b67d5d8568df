"""The structs of modelc/runtime.h and of DLPack, field for field."""

import ctypes as c

VERSION = 1
INPUT, OUTPUT, STATE = 0, 1, 2
CPU, CUDA, CUDA_MANAGED = 1, 2, 13
INVALID_TENSOR, INDEX_OUT_OF_RANGE = 2, 3
CUDA_UNAVAILABLE, CUDA_FAILED, STOPPED, BAD_WEIGHTS = 6, 7, 8, 10
Message = c.c_char * 1024


class ModelError(RuntimeError):
    """A failure that the library reported. `status` is its ModelcStatus."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type, tuple[int, str]]:
        """Lets a worker process send it to its parent."""
        return type(self), (self.status, str(self))


class ModelTimeoutError(ModelError, TimeoutError):
    """A run was ended by its timeout."""


class DataType(c.Structure):
    _fields_ = (("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16))


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("dtype", DataType),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Port(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("dtype", DataType),
        ("device_type", c.c_int32),
        ("rank", c.c_int64),
        ("owned_by_context", c.c_int64),
        # Older libraries leave this as it is.
        ("is_string", c.c_int64),
    )


class Axis(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("extent", c.c_int64),
        ("text", c.c_char_p),
        ("min", c.c_int64),
        ("max", c.c_int64),
    )


class ModelOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("cuda_device", c.c_int64),
        ("weights_file", c.c_char_p),
        ("cpu_level", c.c_char_p),
    )


class ContextOptions(c.Structure):
    _fields_ = (("size", c.c_size_t), ("threads", c.c_int64))


_pointer, _size, _int = c.c_void_p, c.c_size_t, c.c_int32

# A ModelcPoll or a ModelcObserver that ignores its arguments.
Callback = c.CFUNCTYPE(_int)


class RunOptions(c.Structure):
    _fields_ = (
        ("size", _size),
        ("cuda_stream", _pointer),
        ("host_workspace", _size * 2),
        ("cuda_workspace", _size * 2),
        ("observer", Callback),
        ("observer_data", _pointer),
        ("cancel", _pointer),
        ("timeout_seconds", c.c_double),
        ("poll", Callback),
        ("poll_data", _pointer),
        ("seed", c.c_uint64),
    )


class Api(c.Structure):
    _fields_ = (
        ("size", _size),
        ("version", c.c_uint64),
        ("name", c.CFUNCTYPE(c.c_char_p)),
        ("graph_json", c.CFUNCTYPE(c.c_char_p)),
        ("port_count", c.CFUNCTYPE(_size, _int)),
        ("describe_port", c.CFUNCTYPE(_int, _int, _size, _pointer, _pointer)),
        ("describe_axis", c.CFUNCTYPE(_int, _int, _size, _size, _pointer, _pointer)),
        ("create_model", c.CFUNCTYPE(_int, _pointer, _pointer, _pointer)),
        ("release_model", c.CFUNCTYPE(None, _pointer)),
        ("create_context", c.CFUNCTYPE(_int, _pointer, _pointer, _pointer, _pointer)),
        ("release_context", c.CFUNCTYPE(None, _pointer)),
        ("output_shape", c.CFUNCTYPE(_int, _pointer, _pointer, _size, _size, _pointer, _pointer)),
        ("workspace_size", _pointer),
        # Its arguments come typed already: converting them takes as long as a small model.
        ("run", c.CFUNCTYPE(_int)),
        ("wait", _pointer),
        ("owned_output", c.CFUNCTYPE(_int, _pointer, _size, _pointer, _pointer)),
        # Older libraries end here.
        ("run_options_size", c.CFUNCTYPE(_size)),
        # Or here.
        ("reset_state", c.CFUNCTYPE(_int, _pointer, _pointer)),
        ("truncate_state", c.CFUNCTYPE(_int, _pointer, c.c_int64, _pointer)),
        ("state_length", c.CFUNCTYPE(_int, _pointer, _pointer, _pointer)),
        ("state_shape", c.CFUNCTYPE(_int, _pointer, c.c_char_p, _pointer, _pointer)),
        ("get_state", c.CFUNCTYPE(_int, _pointer, c.c_char_p, _pointer, _pointer)),
        ("set_state", c.CFUNCTYPE(_int, _pointer, c.c_char_p, _pointer, _pointer)),
        # Or here.
        ("best_cpu_level", c.CFUNCTYPE(c.c_char_p)),
    )
