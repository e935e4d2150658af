"""The message format between the server and its workers: length-prefixed pickles."""

import pickle

HEADER_BYTES = 8


def encode_message(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(HEADER_BYTES) + data
