"""What NumPy gives for the cases of numpy.test.ts. Each case has its inputs in files, and gets its results in files."""

import numpy as np


def load(name, spec):
    if spec["dtype"] == "bfloat16":
        flat = (np.fromfile(name, "uint16").astype("uint32") << 16).view("float32")
    else:
        flat = np.fromfile(name, spec["dtype"])
    strides = [stride * flat.itemsize for stride in spec["strides"]]
    return np.lib.stride_tricks.as_strided(flat[spec["offset"] :], spec["shape"], strides).copy()


def convert(x, dtype):
    wide = x.astype(np.longdouble)
    if "int" in dtype:
        limits = np.iinfo(dtype)
        whole = np.trunc(np.where(np.isnan(wide), 0, wide))
        return np.clip(whole, np.longdouble(limits.min), np.longdouble(limits.max)).astype(dtype)
    if dtype == "bfloat16":
        step = np.maximum(np.frexp(wide)[1], -125) - 8
        return np.ldexp(np.rint(np.ldexp(wide, -step)), step).astype("float32")
    return x.astype(dtype)


def order(x, axis, descending):
    """Stable in both directions. The ranks put NaN last and make the zeros equal."""
    ranks = np.searchsorted(np.sort(x, axis=None), x)
    return np.argsort(-ranks if descending else ranks, axis=axis, kind="stable")


def scan(x, axis, exclusive, dtype):
    sums = np.cumsum(x, axis=axis, dtype=x.dtype.kind + "8")
    if exclusive:
        sums = np.delete(np.insert(sums, 0, 0, axis=axis), -1, axis=axis)
    return convert(sums, dtype) if x.dtype.kind == "f" else sums.astype(dtype)


def compute(op, inputs, options, dtype):
    x = inputs[0]
    if op == "convert":
        return [convert(x, options["to"])]
    if op == "select":
        return [x[inputs[1].ravel() != 0]]
    if op == "gather":
        return [x[inputs[1]]]
    if op == "scatter":
        _, firsts_from_end = np.unique(inputs[1][::-1], return_index=True)
        lasts = len(inputs[1]) - 1 - firsts_from_end
        x[inputs[1][lasts]] = inputs[2][lasts]
        return [x]
    index = options.get("indexType", "uint32")
    if op == "nonzero":
        return [np.flatnonzero(x).astype(index)]
    x, axis = (x, options["axis"]) if "axis" in options else (x.ravel(), 0)
    if op == "sum":
        return [np.sum(x, axis=axis, dtype=x.dtype.kind + "8")]
    if op == "scan":
        usual = x.dtype.kind + "8" if x.dtype.kind != "f" and x.itemsize <= 2 else dtype
        return [scan(x, axis, options["exclusive"], options.get("dtype", usual))]
    if op in ("sort", "argSort", "topK"):
        found = order(x, axis, options["largest" if op == "topK" else "descending"])
        if op == "topK":
            found = found.take(np.arange(options["k"]), axis=axis)
        both = [np.take_along_axis(x, found, axis), found.astype(index)]
        return {"sort": both[:1], "argSort": both[1:], "topK": both}[op]
    found = (np.argmin if op.lower().endswith("min") else np.argmax)(x, axis=axis)
    if op.startswith("arg"):
        return [np.asarray(found).astype(index)]
    return [np.take_along_axis(x, np.expand_dims(found, axis), axis).squeeze(axis)]


def answer(cases):
    """Gives the type and the shape of each result. A bfloat16 is written as the float32 of the same value."""
    answers = []
    for number, case in enumerate(cases):
        inputs = [load(f"{number}.in{at}", spec) for at, spec in enumerate(case["inputs"])]
        with np.errstate(all="ignore"):
            results = [
                np.asarray(each) for each in compute(case["op"], inputs, case["options"], case["inputs"][0]["dtype"])
            ]
        for at, result in enumerate(results):
            result.tofile(f"{number}.out{at}")
        answers.append([{"dtype": result.dtype.name, "shape": result.shape} for result in results])
    return answers
