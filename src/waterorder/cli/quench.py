def quench() -> None:
    raise NotImplementedError
