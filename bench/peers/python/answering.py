"""The other end of request.ts: answers each line of JSON with {"result": ...} or {"error": ...}."""

import json
import os
import sys
import traceback


def answer_requests(server: object) -> None:
    """A request's "call" names the method that answers it."""
    # Whatever a library prints goes to stderr, and not among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        message = json.loads(line)
        try:
            answer = json.dumps({"result": getattr(server, message.pop("call"))(**message)}, allow_nan=False)
        except Exception:  # noqa: BLE001
            answer = json.dumps({"error": traceback.format_exc(limit=-2)})
        print(answer, file=answers, flush=True)
