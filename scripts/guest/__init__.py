"""An emulated arm64 machine with Debian's kernel and userland, and no network.

machine.py starts qemu. Inside, runner.c starts the processes that process.py asks for.
"""
