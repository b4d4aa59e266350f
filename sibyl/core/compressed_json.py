"""A JSON column for the gate's findings, which are long and nearly the same for every order.

Each value is a zlib stream of JSON. Its preset dictionary, `compressed_json.dict`, has the text
that findings share. Stored values cannot be read without those exact bytes, so never edit it.
"""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from django.db import models

from sibyl.core.models import PlainEncoder

_Set = TypeVar("_Set", contravariant=True)
_Get = TypeVar("_Get", covariant=True)

DICTIONARY = Path(__file__).with_suffix(".dict").read_bytes()
ROWS_AT_ONCE = 500


class CompressedJSONField(models.Field[_Set, _Get]):
    """As JSONField, but SQL cannot look inside it."""

    _pyi_private_set_type: Any
    _pyi_private_get_type: Any
    _pyi_lookup_exact_type: Any
    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "BinaryField"

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return self.to_python(value)

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, bytes):
            return value
        return json.loads(zlib.decompressobj(zdict=DICTIONARY).decompress(value))

    def get_prep_value(self, value: Any) -> bytes | None:
        if value is None:
            return None
        text = json.dumps(value, cls=PlainEncoder, separators=(",", ":"))
        stream = zlib.compressobj(zdict=DICTIONARY)
        return stream.compress(text.encode()) + stream.flush()

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)


def copy_columns(model: Any, **sources: str) -> None:
    """For migrations: fill each named column from its source, in a few hundred rows at a time."""
    for rows in _in_batches(model.objects.order_by("pk").only(*sources.values())):
        for row in rows:
            for name, source in sources.items():
                setattr(row, name, getattr(row, source))
        model.objects.bulk_update(rows, list(sources))


def _in_batches(ordered: Any) -> Iterator[list[Any]]:
    rest = ordered
    while rows := list(rest[:ROWS_AT_ONCE]):
        yield rows
        rest = ordered.filter(pk__gt=rows[-1].pk)
