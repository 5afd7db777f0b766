"""Delivers SIGINT at a chosen point of a call, deterministically."""

import inspect
import signal
import sys


def call_with_interrupt(action, event_index):
    """Call `action`, with SIGINT at the event numbered `event_index`, or none if that is None.

    The events are those at which Python runs signal handlers: the entry of a Python function and
    the return of a C function. Return the event count, and whether KeyboardInterrupt was raised.
    """
    event_count = 0

    def count_event(frame, event, argument):
        nonlocal event_count
        # Closing a generator is also a call event, but runs no signal handler.
        is_entry = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_entry or event == "c_return":
            event_count += 1
            if event_count - 1 == event_index:
                signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(count_event)
        try:
            action()
        finally:
            sys.setprofile(None)
    except KeyboardInterrupt:
        sys.setprofile(None)
        return event_count, True
    return event_count, False
