"""Writes the softmax of one published tensor into another. Arguments: the socket and the device."""

import sys

import numpy
import torch
import uvec_client


def as_tensor(loan: uvec_client.Loan) -> torch.Tensor:
    return torch.as_tensor(numpy.asarray(loan) if loan.device == "cpu" else loan, device=loan.device)


def main(path: str, device: str) -> None:
    with (
        uvec_client.connect(path) as peer,
        peer.borrow("logits", "read", device=device) as logits,
        peer.borrow("probabilities", "overwrite", device=device) as probabilities,
    ):
        # This only queues the work on a GPU. Releasing the loans waits for it.
        torch.softmax(as_tensor(logits), dim=1, out=as_tensor(probabilities))


if __name__ == "__main__":
    main(*sys.argv[1:])
