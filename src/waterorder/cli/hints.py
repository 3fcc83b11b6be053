"""The library's messages name parameters, as in `cell` or `length_unit=bohr`. A command names its own options."""

import re
from collections.abc import Collection, Mapping

_PARAMETER = re.compile(r"`([a-z_]+)(?:=([^`]*))?`")


def with_options(message: str, own: Mapping[str, str], known: Collection[str]) -> str:
    """`own` gives the option for each of this command's parameters. Advice that only other commands can take goes."""

    def applies(sentence: str) -> bool:
        names = {name for name, _ in _PARAMETER.findall(sentence) if name in known}
        return not names or not names.isdisjoint(own)

    def option(found: re.Match[str]) -> str:
        return " ".join(filter(None, [own[found[1]], found[2]])) if found[1] in own else found[0]

    first, *advice = re.split(r"(?<=[.?])(?= [A-Z`]|\n)", message)
    return _PARAMETER.sub(option, first + "".join(filter(applies, advice)))
