"""The errors that users are meant to see."""


class Refusal(Exception):
    """Input that Beamwright will not work on. The message names the cause and the cure."""


class Damaged(Refusal):
    """A file that is cut off or corrupt."""


class CannotWrite(Refusal):
    """The input is sound, but the disk is not, so the same work may succeed later."""
