# RUNNING PROCESSES

*-p* attaches to each process and its descendants. All figures are growth since then. Ctrl-C or
*--duration* detaches and restores the code, and you can attach again. *tally ctl* _PID_ *mark*
takes a snapshot meanwhile. *--fds* and *--with-cpu* cannot be used with *-p*.

Attaching needs the right to trace the process, and starting a static or musl program needs
*ptrace*(2). Where that is refused, one line gives the cause and the remedy.

# ALLOCATORS

The allocators of glibc and musl, jemalloc, mimalloc, tcmalloc, Rust's global allocator and a
program's own *malloc* are found by their symbols, whether shared or built in. *--allocator* names
the functions of another, joined by commas. Each is written as:

	\[_ROLE_*=*]_FUNCTION_[*:*_POSITION_...]

_ROLE_
	*malloc* (size), *free* (block), *realloc* (block, size) or *calloc* (count, size). Without
	roles, the functions are taken in this order.

_FUNCTION_
	A name, an address in the program such as *0x401136*, or one in a library such as
	*libpool.so+0x1a0*.

_POSITION_
	Which arguments hold those values, from 1 to 6, if they are not the first.

# SEE ALSO

*tally-report*(1), *tally-ctl*(1), _heap.md_ and _limits.md_ in @DOCS@
