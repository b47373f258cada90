"""How an attempt to reach another service fails."""


class DeliveryError(Exception):
    """Its text is logged, so it holds no secret."""

    def __init__(self, reason: str, transient: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.transient = transient
        self.retry_after = retry_after
