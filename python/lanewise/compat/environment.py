"""ONNX Runtime's providers, and its settings for the whole process."""

import warnings
from collections.abc import Sequence

from ..errors import InvalidArgumentError

Provider = str | tuple[str, object]

CPU = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    return [CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def check_providers(providers: Sequence[Provider], options: object) -> None:
    """Warn of any provider but the CPU's, whose own options only tune ONNX Runtime's memory."""
    if isinstance(options, Sequence) and options and len(options) != len(providers):
        raise InvalidArgumentError("providers and provider_options must have the same length")
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers]
    if others := [name for name in names if name != CPU]:
        warnings.warn(f"lanewise runs on the CPU, and ignores {', '.join(others)}", stacklevel=3)


def set_default_logger_severity(severity: int) -> None:
    """Has no effect, since lanewise logs nothing."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Has no effect, since lanewise logs nothing."""


def disable_telemetry_events() -> None:
    """Has no effect, since lanewise has no telemetry."""


enable_telemetry_events = disable_telemetry_events


def set_seed(seed: int) -> None:
    warnings.warn("lanewise ignores set_seed: give each random node a seed instead", stacklevel=2)
