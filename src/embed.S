/* Makes the file EMBED_FILE part of the program, from symbol EMBED_START to EMBED_END. */
	.section .rodata
	.balign 16
	.globl EMBED_START, EMBED_END
EMBED_START:
	.incbin EMBED_FILE
EMBED_END:
	.section .note.GNU-stack, "", @progbits
