"""Say once, on a terminal, that a wait is the compiler's."""

from typing import Any

from numba.core import event

from skml_ext._core.progress import tell_a_person


class CompileNotice(event.Listener):
    def __init__(self) -> None:
        self._told = False

    def on_start(self, started: Any) -> None:
        if not self._told and started.data["dispatcher"].__module__.startswith("skml_ext."):
            self._told = True
            tell_a_person("skml_ext is compiling for this machine. Later runs start at once.")

    def on_end(self, ended: Any) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", CompileNotice())
