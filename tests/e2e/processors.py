"""Skips, on AArch64, each test at the point where it turns out to need x86-64.

The harness asks before it runs a command and after a compiler fails, so only a test that needs the
processor in some other way carries the mark `needs_x86_64`. On x86-64 nothing is ever skipped.
"""
import contextlib
import platform
import re

import pytest

REASON = "needs an x86-64 processor"
PROCESSOR = platform.machine()
TRIPLET = f"{PROCESSOR}-linux-gnu"
DEBIAN_NAME, LOADER = {"x86_64": ("amd64", "/lib64/ld-linux-x86-64.so.2"),
                       "aarch64": ("arm64", "/lib/ld-linux-aarch64.so.1")}[PROCESSOR]

# How tally refuses what is not ported.
REFUSAL = re.compile(r"^\w+: .*\bon AArch64\b", re.MULTILINE)
# How a compiler or its assembler fails on x86's instructions, registers, headers and flags.
X86_CODE = re.compile(r": Error: |mnemonic|unknown register name|constraint .*asm|\bREG_R|"
                      r"intrin\.h|option .-m|cf-protection.* supported")

needs_x86_64 = pytest.mark.skipif(PROCESSOR != "x86_64", reason=REASON)


def require_x86_64(condition=True):
    if condition and PROCESSOR != "x86_64":
        pytest.skip(REASON)


def before_tally(command, *arguments):
    """A test may wait for one of these to begin, and never look at its refusal."""
    attaches = "-p" in arguments[:arguments.index("--") if "--" in arguments else None]
    require_x86_64(command == "count" and "--help" not in arguments
                   or command == "heap" and attaches)


def after_command(errors):
    require_x86_64(REFUSAL.search(errors if isinstance(errors, str) else repr(errors)))


@contextlib.contextmanager
def building():
    try:
        yield
    except AssertionError as error:
        require_x86_64(X86_CODE.search(str(error)))
        raise
