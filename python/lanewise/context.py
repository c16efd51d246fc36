"""What sessions and operators compute with."""

from typing import NamedTuple, Self

from . import _native


class Settings(NamedTuple):
    """In the order of _native.Options and of a session's pickle, so new ones go at the end."""

    threads: int | None = None
    isa: str | None = None
    optimize: bool = True
    flush_to_zero: bool = False
    memory_limit: int | None = None
    winograd: bool = True
    confine_external_data: bool = False
    cpu_features: bool = True
    precision: str | None = None

    def resolved(self) -> Self:
        """With the environment's precision filled in, so that a pickle keeps it."""
        if self.precision is not None:
            return self
        return self._replace(precision=_native.default_precision())


class Context(_native.Context):
    """Shares its threads, its idle buffers, its memory limit and one copy of each weight among the
    sessions and operators that are made with it. The settings are those of InferenceSession."""

    def __init__(
        self,
        threads: int | None = None,
        isa: str | None = None,
        optimize: bool = True,
        *,
        flush_to_zero: bool = False,
        memory_limit: int | None = None,
        winograd: bool = True,
        confine_external_data: bool = False,
        cpu_features: bool = True,
        precision: str | None = None,
    ) -> None:
        self._settings = Settings(
            threads,
            isa,
            optimize,
            flush_to_zero,
            memory_limit,
            winograd,
            confine_external_data,
            cpu_features,
            precision,
        ).resolved()
        super().__init__(_native.Options(*self._settings))
