"""The fields of pprof's profile.proto that are read. Text is an index into `string_table`."""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A field's name, number and type; `*` repeats it.
_MESSAGES = {
    "Profile": """sample_type 1 ValueType*, sample 2 Sample*, mapping 3 Mapping*,
        location 4 Location*, function 5 Function*, string_table 6 bytes*,
        period_type 11 ValueType, period 12 int64, default_sample_type 14 int64""",
    "ValueType": "type 1 int64, unit 2 int64",
    "Sample": "location_id 1 uint64*, value 2 int64*",
    "Mapping": "id 1 uint64, filename 5 int64",
    "Location": "id 1 uint64, mapping_id 2 uint64, address 3 uint64, line 4 Line*",
    "Line": "function_id 1 uint64, line 2 int64",
    "Function": """id 1 uint64, name 2 int64, system_name 3 int64, filename 4 int64,
        start_line 5 int64""",
}


@cache
def profile_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="pprof.proto", syntax="proto3")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields.split(",")):
            field = described.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            if (kind := kind.rstrip("*")) in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Profile"))
