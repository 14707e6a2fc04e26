"""Digests and Base64."""

from __future__ import annotations

import functools

from brine_bridge import native

md5_digest = functools.partial(native.call, "hashutil.md5_digest")
sha256_digest = functools.partial(native.call, "hashutil.sha256_digest")
sha512_digest = functools.partial(native.call, "hashutil.sha512_digest")
base64_b64encode = functools.partial(native.call, "hashutil.base64_b64encode")
base64_b64decode = functools.partial(native.call, "hashutil.base64_b64decode")
base64_encodestring = functools.partial(native.call, "hashutil.base64_encodestring")
base64_decodestring = functools.partial(native.call, "hashutil.base64_decodestring")
hmac_signature = functools.partial(native.call, "hashutil.hmac_signature")


def sha1_digest(instr: str | bytes) -> str:
    return str(native.call("hashutil.digest", instr, "sha1"))


def get_hash(path: str, form: str = "sha256", chunk_size: int | None = None) -> str:
    return str(native.call("hashutil.digest_file", path, form))
