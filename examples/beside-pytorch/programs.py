"""These are the PyTorch versions of kmeans.ts, search.ts and group-by.ts."""

import pyarrow as pa
import torch
import torch.nn.functional as F
from torch import Tensor


def kmeans(points: Tensor, initial: Tensor, iterations: int) -> tuple[Tensor, Tensor, float]:
    """Runs Lloyd's k-means, and returns the final centres with the labels and the inertia that they give."""
    centres = initial.clone()
    for _ in range(iterations):
        labels = torch.cdist(points, centres).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, labels, points)
        counts = labels.bincount(minlength=len(centres))[:, None]
        centres = torch.where(counts > 0, sums / counts, centres)
    distances, labels = torch.cdist(points, centres).min(1)
    return centres, labels, distances.square().sum().item()


def search(
    embeddings: Tensor, categories: Tensor, prices: Tensor, queries: Tensor, category: int, price_limit: float, k: int
) -> tuple[list[list[int]], list[list[float]]]:
    """Finds for each query up to k rows of the category that cost less than the limit, the most similar first."""
    rows = ((categories == category) & (prices < price_limit)).nonzero()[:, 0]
    similarities = F.normalize(queries) @ F.normalize(embeddings[rows]).T
    scores, best = similarities.topk(min(k, len(rows)))
    return rows[best].tolist(), scores.tolist()


def group_by(path: str, device: str) -> tuple[list[int], list[int], list[float], list[float]]:
    """Returns the stores in ascending order, and the count, the revenue and the highest price of each."""
    with pa.memory_map(path) as file:
        table = pa.ipc.open_file(file).read_all()
        store = torch.tensor(table["store"].to_numpy(), device=device)
        quantity = torch.tensor(table["quantity"].fill_null(0).to_numpy(), device=device)
        # NumPy has no nulls, so a missing price arrives as NaN.
        price = torch.tensor(table["price"].to_numpy(), device=device)
    keep = (quantity > 0) & ~price.isnan()
    stores, group, counts = store[keep].unique(return_inverse=True, return_counts=True)
    quantity, price = quantity[keep], price[keep].double()
    revenue = price.new_zeros(len(stores)).index_add_(0, group, quantity * price)
    highest = price.new_full((len(stores),), -torch.inf).scatter_reduce_(0, group, price, "amax")
    return stores.tolist(), counts.tolist(), revenue.tolist(), highest.tolist()
