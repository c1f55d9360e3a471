/* What no compiler makes: allocators that would take any amount of stack or time to look through. */
	.text
#ifdef THUNKS
/* Each is too short for a patch, and leads to the next. */
	.type malloc, @function
malloc:
	.fill 100000, 2, 0x00eb
#else
/* Each looks like a build of jemalloc, with a function that is too short for a patch. */
	.macro family
	.type prefix\@_sdallocx, @function
prefix\@_sdallocx:
	ret
	.endm
	.rept 20000
	family
	.endr
#endif
	.fill 8, 1, 0xc3

	.section .note.GNU-stack, "", @progbits
