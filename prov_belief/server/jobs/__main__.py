"""A worker process. The first message creates its state, and each later one calls a method."""

import os
import pickle
import shutil
import sys
import time
from contextlib import suppress
from http import HTTPStatus
from threading import Thread
from typing import Any

from prov_belief.errors import DataError, ProvBeliefError, ReadError, UsageError
from prov_belief.server.framing import HEADER_BYTES, encode_message
from prov_belief.server.responses import HttpError
from prov_belief.sparql import run_on_large_stack

_PARENT_POLL_SECONDS = 0.5
_STATUS_BY_ERROR = {
    UsageError: HTTPStatus.BAD_REQUEST,
    ReadError: HTTPStatus.BAD_REQUEST,
    DataError: HTTPStatus.UNPROCESSABLE_ENTITY,
}


def main(server_pid: int, directory: str) -> None:
    Thread(target=_exit_with_parent, args=(server_pid, directory), daemon=True).start()
    run_on_large_stack(_process_jobs)
    _exit_process(directory)


def _process_jobs() -> None:
    requests, responses = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's output must not be read as a response.
    state: list[Any] = []
    with suppress(BrokenPipeError):
        while header := requests.read(HEADER_BYTES):
            job, arguments = pickle.loads(requests.read(int.from_bytes(header)))
            try:
                result = job(*state, *arguments)
                if not state:
                    state, result = [result], None
            except HttpError as http_error:
                result = http_error.with_traceback(None)
            except ProvBeliefError as error:
                status = _STATUS_BY_ERROR.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)
                result = HttpError(status, str(error))
            responses.write(encode_message(result))
            responses.flush()


def _exit_with_parent(server_pid: int, directory: str) -> None:
    """Exit once the server is gone, so that killing it leaves no query running."""
    while os.getppid() == server_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    _exit_process(directory)


def _exit_process(directory: str) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
