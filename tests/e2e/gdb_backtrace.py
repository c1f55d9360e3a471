"""Runs inside gdb: prints the stack at spin() as JSON, root first, as [name, source] pairs."""
import json

import gdb

gdb.execute("set backtrace past-main on")
gdb.execute("handle SIGUSR1 SIGILL nostop noprint pass")
gdb.execute("break spin")
gdb.execute("run")

frames = []
frame = gdb.newest_frame()
while frame:
    # gdb can infer tail calls from debug information; they are on no stack.
    if frame.type() != gdb.TAILCALL_FRAME:
        function = frame.function()
        frames.append([frame.name(), function.symtab.filename if function else ""])
    frame = frame.older()
print("stack:", json.dumps(frames[::-1]))
