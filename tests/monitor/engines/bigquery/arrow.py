"""Arrow schemas, as BigQuery's REST API writes them."""

import pyarrow as pa

_TYPES = {
    pa.date32(): "DATE",
    pa.timestamp("us", "UTC"): "TIMESTAMP",
    pa.timestamp("us"): "DATETIME",
    pa.string(): "STRING",
    pa.int64(): "INTEGER",
    pa.float64(): "FLOAT",
    pa.bool_(): "BOOLEAN",
    pa.binary(): "BYTES",
}


def fields_of(schema):
    return [{"name": field.name, **_described(field.type)} for field in schema]


def _described(type_):
    if pa.types.is_list(type_):
        return {**_described(type_.value_type), "mode": "REPEATED"}
    if pa.types.is_struct(type_):
        return {"type": "RECORD", "fields": fields_of(type_)}
    return {"type": "NUMERIC" if pa.types.is_decimal(type_) else _TYPES[type_]}
