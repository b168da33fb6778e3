"""The helper process of `render`. It ends when its input closes, so it never outlives a server."""

import os
import pickle
import sys
from contextlib import suppress

import vl_convert


def serve() -> None:
    # What Vega logs to standard output must not be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError, BrokenPipeError), answers:
        while True:
            function, arguments, options = pickle.load(sys.stdin.buffer)
            try:
                answer = getattr(vl_convert, function)(*arguments, **options)
            except ValueError as error:
                answer = error
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    serve()
