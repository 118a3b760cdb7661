"""The answers to cases of matmul and nearest, in float64. An input is its shape, and its values are in a file."""

import numpy as np


def product(a, b, bias=0):
    """Gives the result, and the same for the magnitudes, which bounds the rounding of its sums."""
    return [a @ b + bias, abs(a) @ abs(b) + abs(bias)]


def scores_of(query, rows, metric):
    if metric == "l2":
        return ((rows - query) ** 2).sum(1)
    dots = (rows * query).sum(1)
    if metric == "dot":
        return dots
    return np.where(dots == 0, 0, dots / (np.sqrt((query * query).sum()) * np.sqrt((rows * rows).sum(1)))).clip(-1, 1)


def neighbours(case, queries, rows, mask=None):
    k, sign = case["k"], 1 if case["metric"] == "l2" else -1
    counted = np.arange(len(rows)) if mask is None else np.flatnonzero(mask[: len(rows)])
    limits = np.iinfo(np.int32)
    worst = (limits.max if sign > 0 else limits.min) if case["dtype"] == "int32" else sign * np.inf
    scores, indices = np.full((len(queries), k), worst, float), np.full((len(queries), k), 2.0**32 - 1)
    for at, query in enumerate(queries):
        own = scores_of(query, rows[counted], case["metric"]).astype(case["dtype"]).astype(float)
        order = np.argsort(sign * own, kind="stable")[:k]
        scores[at, : len(order)], indices[at, : len(order)] = own[order], counted[order]
    return [scores, indices]


def answer(cases):
    shapes = []
    for number, case in enumerate(cases):
        inputs = [np.fromfile(f"{number}.in{at}").reshape(shape) for at, shape in enumerate(case["shapes"])]
        with np.errstate(all="ignore"):
            results = product(*inputs) if case["op"] == "matmul" else neighbours(case, *inputs)
        for at, result in enumerate(results):
            np.asarray(result).tofile(f"{number}.out{at}")
        shapes.append(np.shape(results[0]))
    return shapes
