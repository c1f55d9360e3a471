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
# In a program's text or its flags.
X86_CODE = re.compile(r'%[re]([a-d]x|[sb]p|[sd]i|ip)\b|"=?[re][a-d]x"|"\+?[DS]"|\bREG_RIP\b|'
                      r"intrin\.h|\b(hlt|int3|syscall\n|ud2)|-m32|-mno-red-zone|-fcf-protection")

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
def building(source, flags):
    try:
        yield
    except AssertionError:
        require_x86_64(X86_CODE.search(f"{source.read_text(errors='replace')} {flags}"))
        raise
