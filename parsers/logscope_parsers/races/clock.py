"""A vector clock, which says what work is sure to be done at some point of a program."""

Clock = dict[int, int]  # for each stream, the number of the last of its work that is done


def join(clock: Clock, other: Clock) -> None:
    """From here on, what is done for `other` is done for `clock` too."""
    for stream, tick in other.items():
        if clock.get(stream, 0) < tick:
            clock[stream] = tick
