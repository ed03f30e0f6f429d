"""How deep and how repetitive a YAML or JSON document may be."""

MAX_DEPTH = 64
MAX_YAML_VALUES = 2_000_000  # with aliases written out, which is what any reader of the data pays for
TOO_DEEP = f"found nesting more than {MAX_DEPTH} levels deep, which is the limit"
