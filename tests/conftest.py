"""Configuration for all tests."""

import signal
import sys
import traceback

import pytest

from cogarch.common.build import list_source_paths
from cogarch.kernel.backend import COMPILED

MONITORING_TOOL_ID = 4  # Not reserved by sys.monitoring.

# A background job starts with SIGINT ignored, which would make the tests that send it hang.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=not COMPILED)
def detect_invalid_record_access():
    """Fail a test in which the uncompiled kernel accessed a freed or NULL record.

    The compiled kernel could crash there, so the exception counts even if something caught it.
    """
    paths = {str(path) for path in list_source_paths()}
    tracebacks = []

    def record_exception(code, _offset, exception):
        is_raised_here = exception.__traceback__ and not exception.__traceback__.tb_next
        is_null_access = isinstance(exception, AttributeError) and "'NoneType'" in str(exception)
        if code.co_filename in paths and (
            isinstance(exception, ReferenceError) or (is_null_access and is_raised_here)
        ):
            tracebacks.append("".join([*traceback.format_stack(limit=12)[:-1], repr(exception)]))

    monitoring = sys.monitoring
    monitoring.use_tool_id(MONITORING_TOOL_ID, "record access")
    monitoring.register_callback(MONITORING_TOOL_ID, monitoring.events.RAISE, record_exception)
    monitoring.set_events(MONITORING_TOOL_ID, monitoring.events.RAISE)
    yield
    monitoring.free_tool_id(MONITORING_TOOL_ID)
    assert not tracebacks, tracebacks[0]
