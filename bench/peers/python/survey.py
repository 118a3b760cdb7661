"""Runs the survey's cases with the library that its argument names. survey/sides.ts has the requests."""

import importlib
import inspect
import sys
from statistics import median
from time import perf_counter
from typing import Any

from answering import answer_requests

MODULES = {"PyTorch": "survey_torch", "CuPy": "survey_cupy", "NumPy": "survey_numpy", "Numba": "survey_numba"}
LONG_SECONDS = 0.02  # as in children/survey.ts


class Server:
    def __init__(self, name: str) -> None:
        self.name = name
        self.libraries: dict[str, Any] = {}
        self.library: Any = None
        self.task: dict[str, Any] = {}
        self.given: dict[str, Any] = {}
        self.forms: list[Any] = []
        self.checked: Any = None

    def library_for(self, device: str) -> Any:
        if device not in self.libraries:
            self.libraries[device] = getattr(importlib.import_module(MODULES[self.name]), self.name)(device)
        return self.libraries[device]

    def start(self, device: str) -> dict[str, str]:
        try:
            return {"version": self.library_for(device).version}
        except ImportError as error:
            return {"absent": f"{error}."}

    def prepare(self, task: dict[str, Any]) -> bool:
        self.release()
        self.task, self.library = task, self.library_for(task["device"])
        if not hasattr(self.library, task["work"]):
            return False
        try:
            self.open(getattr(self.library, task["work"]))
        except (ImportError, NotImplementedError):
            return False
        except RuntimeError as error:
            if "not implemented for" in str(error):  # how PyTorch refuses a type
                return False
            raise
        return True

    @property
    def is_new(self) -> bool:
        """Whether the case has this process to itself."""
        return self.task["via"] in ("early", "first")

    def open(self, work: Any) -> None:
        library, task, is_new = self.library, self.task, self.is_new
        inputs = {name: library.input(spec, at, is_new) for at, (name, spec) in enumerate(task["inputs"].items())}
        self.given = inputs | task.get("args", {})
        forms = work(**{name: self.given[name] for name in inspect.signature(work).parameters})
        self.checked = getattr(forms, "checked", None)
        self.forms = forms[:1] if is_new else list(forms)
        for form in [] if is_new else self.forms:
            form()
        if task["via"] == "recorded":
            self.forms = [each for form in self.forms for each in library.recorded(form, task["calls"], task["work"])]
        library.wait()

    def time(self, form: Any, seconds: float) -> float:
        wait, times, started = self.library.wait, list[float](), perf_counter()
        while not times or perf_counter() - started < seconds or (len(times) < 2 and times[0] < LONG_SECONDS):
            before = perf_counter()
            form()
            wait()
            times.append(perf_counter() - before)
        return median(times[len(times) // 2 :])

    def warmUp(self, microseconds: float) -> float:
        times = [self.time(form, microseconds / 1e6 / len(self.forms)) for form in self.forms]
        self.forms = [self.forms[times.index(min(times))]]
        return min(times) * 1e6 / int(self.task["calls"])

    def sample(self, microseconds: float) -> float:
        form, wait, calls = self.forms[0], self.library.wait, int(self.task["calls"])
        if not self.is_new:
            return self.time(form, microseconds / 1e6) * 1e6 / calls
        if self.task["via"] == "early":
            form()
            wait()
        is_queued, started = self.given.get("queued"), perf_counter()
        for _ in range(calls):
            form()
            if not is_queued:
                wait()
        if is_queued:
            wait()
        return (perf_counter() - started) * 1e6 / calls

    def finish(self) -> Any:
        """The result is what the work returns. If that is None, it is the input `out`."""
        result = (self.checked or self.forms[0])()
        digest = self.library.digest(self.given["out"] if result is None else result, self.is_new)
        del result
        self.release()
        return digest

    def release(self) -> None:
        self.given, self.forms, self.checked = {}, [], None
        if self.library:
            self.library.release()


if __name__ == "__main__":
    answer_requests(Server(sys.argv[1]))
