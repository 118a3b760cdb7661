# The other end of python.ts.
import importlib
import itertools
from statistics import median

from answering import answer_requests

# A new value for every run, so that data left over from an earlier one cannot pass a check.
values = itertools.count(1)


def repeat(run, count):
    return [run(next(values)) for _ in range(count)]


def fastest(forms, count):
    """Warms up, and picks the best of a library's ways to do the work."""
    if len(forms) == 1:
        repeat(forms[0], count)
        return forms[0]
    for run in forms:
        repeat(run, 1)
    return min(forms, key=lambda run: median(repeat(run, max(1, count // len(forms)))))


class Server:
    def __init__(self):
        self.trials = {}
        self.ids = itertools.count()

    def start(self, module, gpu):
        try:
            peer = importlib.import_module(f"{module}_peer")
            self.kinds = importlib.import_module("works").KINDS | getattr(peer, "KINDS", {})
        except ImportError as error:
            return {"absent": f"{error}."}
        if not peer.has_gpu():
            return {"absent": "it finds no GPU."}
        self.library = peer.Library(gpu)
        # Kernels are compiled and loaded now, while nobody waits for this process.
        for kind in ("download", "uploadAndLaunch"):
            fastest(self.kinds[kind](self.library, length=16384), 1)
        return {"version": self.library.version, "kinds": list(self.kinds)}

    def open(self, work, pace):
        forms = self.kinds[work.pop("kind")](self.library, **work)
        trial = next(self.ids)
        self.trials[trial] = (fastest(forms, pace["warmUps"]), pace["skipped"], pace["kept"])
        return trial

    def sample(self, trial):
        run, skipped, kept = self.trials[trial]
        return median(repeat(run, skipped + kept)[skipped:]) * 1e6

    def close(self, trial):
        del self.trials[trial]


answer_requests(Server())
