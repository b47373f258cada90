"""The ways in which a ban can end before its time, in words for the operator."""

# Each of these says that somebody thought the ban wrong.
LIFTINGS = {
    "lifted": "lifted by hand",
    "allowed": "lifted on becoming protected",
    "revoked": "lifted by another host",
}
EARLY_ENDINGS = LIFTINGS | {
    "replaced": "replaced by a newer ban",
    "evicted": "ended to make room in a full table",
}
