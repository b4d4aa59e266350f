"""An authenticator app, by RFC 6238, that shares no code with the server."""

import base64
import hmac
import time


def code_for(key, seconds_ahead=0):
    step = int(time.time() + seconds_ahead) // 30
    digest = hmac.digest(base64.b32decode(key.replace(" ", "")), step.to_bytes(8), "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 1_000_000:06}"
