/* Stands for a kernel's file, when linked with its build id: all its text is one function. */
	.text
	.global _stext
	.type whole_kernel, %function
_stext:
whole_kernel:
	.space 24 << 20
	.size whole_kernel, . - whole_kernel
