"""Stands in for ONNX Runtime's SessionOptions, in a program that no longer has that package."""

from dataclasses import dataclass, field


@dataclass
class SessionOptions:
    """Any other attribute of ONNX Runtime's, such as `inter_op_num_threads`, may be set too, and
    has no effect."""

    # 0 for all that the process may use.
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    fixed_dimensions: dict[str, int] = field(default_factory=dict)
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        """Compiles the model for that extent only."""
        self.fixed_dimensions[name] = extent

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Kept only to be read back: these steer ONNX Runtime's own optimizer and threads."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the session options have no entry '{key}'")
        return self._entries[key]
