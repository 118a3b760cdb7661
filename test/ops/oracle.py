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


def promoted(dtypes):
    halves = {dtype for dtype in dtypes if dtype.endswith("float16")}
    found = np.result_type(*(dtype.removeprefix("b") for dtype in dtypes)).name
    if found == "float16":
        return halves.pop() if len(halves) == 1 else "float32"
    return found if "float" in found else "float64"


def mapped(op, inputs, options, dtypes):
    a, b, c = np.broadcast_arrays(*(x.astype("float64") for x in inputs))
    names = {"a": a, "b": b, "c": c, "k": options["k"], "i": np.arange(a.size).reshape(a.shape), "np": np}
    result = eval(options["expression"][1], names)
    usual = "uint8" if result.dtype == bool else promoted(dtypes)
    if op == "map":
        return convert(result, options.get("dtype", usual))
    result = convert(result, options.get("dtype", "float32" if usual.endswith("16") else usual))
    return result.sum(axis=-1, dtype=result.dtype.kind + "8")


def scatter(x, indices, source, reduce, dtype):
    if reduce is None:
        _, firsts_from_end = np.unique(indices[::-1], return_index=True)
        lasts = len(indices) - 1 - firsts_from_end
        x[indices[lasts]] = source[lasts]
        return x
    wide = x.astype("float32") if dtype == "float16" else x
    {"add": np.add, "min": np.minimum, "max": np.maximum}[reduce].at(wide, indices, source)
    return convert(wide, dtype) if "float" in dtype else wide


def unique(x, options, index):
    values, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    return [values, counts.astype(index), inverse.reshape(x.shape).astype(index)][: 2 + options["inverse"]]


def rescale(op, x, axis, dtype):
    if x.size == 0:
        return x
    wide = x.astype(np.longdouble)
    if op == "softmax":
        terms = np.exp(wide - wide.max(axis=axis, keepdims=True))
        return convert(terms / terms.sum(axis=axis, keepdims=True), dtype)
    norms = np.sqrt((wide * wide).sum(axis=axis, keepdims=True))
    return convert(wide / np.where(norms == 0, 1, norms), dtype)


def reduce(op, x, axis, options):
    how = {"axis": axis, "keepdims": options["keepDims"]}
    if op == "sum":
        return np.sum(x, dtype=x.dtype.kind + "8", **how)
    if op == "mean":
        return np.mean(x.astype(np.longdouble), **how).astype("float64")
    if op == "variance":
        return np.var(x.astype(np.longdouble), ddof=options["ddof"], **how).astype("float64")
    find = np.argmin if op.lower().endswith("min") else np.argmax
    if op.startswith("arg"):
        return np.asarray(find(x, **how)).astype(options["indexType"])
    # The first extreme element, which tells the zeros apart.
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int)
    rows = np.moveaxis(x, axes, range(x.ndim - len(axes), x.ndim))
    rows = rows.reshape(*rows.shape[: x.ndim - len(axes)], -1)
    return np.take_along_axis(rows, find(rows, axis=-1)[..., None], -1).reshape(np.max(x, **how).shape)


def compute(op, inputs, options, dtypes):
    x, dtype = inputs[0], dtypes[0]
    if op in ("map", "lazy"):
        return [mapped(op, inputs, options, dtypes)]
    if op == "convert":
        return [convert(x, options["to"])]
    if op == "select":
        return [x[inputs[1].ravel() != 0]]
    if op == "gather":
        return [x[inputs[1]]]
    if op == "scatter":
        source = np.full((len(inputs[1]), *x.shape[1:]), options["k"], x.dtype) if "k" in options else inputs[2]
        return [scatter(x, inputs[1], source, options.get("reduce"), dtype)]
    index = options.get("indexType", "uint32")
    if op == "nonzero":
        return [np.flatnonzero(x).astype(index)]
    if op == "unique":
        return unique(x, options, index)
    if op == "searchSorted":
        # NumPy's vector code can misplace elements of float16 among NaNs.
        ordered = np.sort(x.astype("float32")).astype(x.dtype) if dtype == "float16" else np.sort(x)
        return [np.searchsorted(ordered, inputs[1], options["side"]).astype(index)]
    axis = tuple(options["axis"]) if isinstance(options.get("axis"), list) else options.get("axis")
    if op in ("softmax", "normalize"):
        return [rescale(op, x, -1 if axis is None else axis, dtype)]
    if "keepDims" in options:
        return [reduce(op, x, axis, options)]
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    if op == "scan":
        usual = x.dtype.kind + "8" if x.dtype.kind != "f" and x.itemsize <= 2 else dtype
        return [scan(x, axis, options["exclusive"], options.get("dtype", usual))]
    found = order(x, axis, options["largest" if op == "topK" else "descending"])
    if op == "topK":
        found = found.take(np.arange(options["k"]), axis=axis)
    both = [np.take_along_axis(x, found, axis), found.astype(index)]
    return {"sort": both[:1], "argSort": both[1:], "topK": both}[op]


def answer(cases):
    """Gives the type and the shape of each result. A bfloat16 is written as the float32 of the same value."""
    answers = []
    for number, case in enumerate(cases):
        inputs = [load(f"{number}.in{at}", spec) for at, spec in enumerate(case["inputs"])]
        dtypes = [spec["dtype"] for spec in case["inputs"]]
        with np.errstate(all="ignore"):
            results = [np.asarray(each) for each in compute(case["op"], inputs, case["options"], dtypes)]
        for at, result in enumerate(results):
            result.tofile(f"{number}.out{at}")
        answers.append([{"dtype": result.dtype.name, "shape": result.shape} for result in results])
    return answers
