"""Config files, read more strictly than YAML requires."""

from pathlib import Path
from typing import Any

import yaml

from waterorder.core.errors import InputError


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Refuse a repeated key, whose first value YAML would silently drop."""
        lines: dict[str, int] = {}
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise yaml.YAMLError(f"the key '{name}' is on lines {lines[name]} and {line}. Merge the two.")
            lines[name] = line
        return super().construct_mapping(node, deep)


def read_config(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            config = yaml.load(file, _Loader)
    except yaml.reader.ReaderError as error:
        raise InputError(f"The config {path} is not UTF-8 text, at byte {error.position}. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise InputError(f"The config {path} is not valid: {error}") from None
    if not isinstance(config, dict | None):
        raise InputError(f"The config {path} must hold keys and values, such as 'temperatures_k: [260, 300]'.")
    return config or {}
