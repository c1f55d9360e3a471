/* The handlers of patch_layout.h that keep every register. Their stubs use x16 and x17. */
#include "injected/agent/saved_registers_aarch64.h"
#include "injected/shared/assembly_aarch64.h"

#define FLAGS_OFFSET (19 * 8)
#define DWARF_PC 32

.macro move_pair instruction, kind, first, second, offset, base
	\instruction \kind\first, \kind\second, [\base, #\offset]
.endm

/* All but x18 and the flags. */
.macro move_pairs instruction, base
	.altmacro
	.irp n, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
	move_pair \instruction, q, \n, %(\n + 1), %(SAVED_GENERAL_SIZE + 16 * \n), \base
	.endr
	.irp n, 0, 2, 4, 6, 8, 10, 12, 14, 16
	move_pair \instruction, x, \n, %(\n + 1), %(8 * \n), \base
	.endr
	.noaltmacro
.endm

.macro store_registers base
	move_pairs stp, \base
	mrs x16, nzcv
	stp x18, x16, [\base, #FLAGS_OFFSET - 8]
.endm

.macro load_registers base
	ldp x18, x16, [\base, #FLAGS_OFFSET - 8]
	msr nzcv, x16
	move_pairs ldp, \base
.endm

/* Its arguments are the registers, the stub's x17 and the frame. */
.macro call_with_registers function
	sub sp, sp, #SAVED_REGISTERS_SIZE
	store_registers sp
	mov x0, sp
	mov x1, x17
	mov x2, x29
	bl \function
	load_registers sp
.endm

	.text

/* x17 is the patch. */
function patched_careful_entry
	open_frame
	call_with_registers patched_careful
	close_frame
end_function patched_careful_entry

/* The function keeps the registers that the convention has it keep, and it borrows no epilogue. */
function saved_registers_call
	open_frame
	stp x19, x20, [sp, #-16]!
	.cfi_offset x19, -32
	.cfi_offset x20, -24
	mov x19, x0
	mov x20, x1
	ldp q0, q1, [x2, #16]
	stp q0, q1, [sp, #-32]!
	load_registers x19
	blr x20
	store_registers x19
	ldp x19, x20, [x29, #-16]
	.cfi_restore x19
	.cfi_restore x20
	close_frame
end_function saved_registers_call

#ifdef AGENT_IS_FREESTANDING
/*
 * x17 is the address past the system call. An unwinder takes the program to have been interrupted
 * there, with the x30 that the stub has kept, so the stub is in no stack.
 */
.macro system_call_entry name, function
function \name
	.cfi_signal_frame
	.cfi_return_column DWARF_PC
	.cfi_def_cfa_offset SAVED_STUB_FRAME
	.cfi_register DWARF_PC, x17
	.cfi_offset x30, 16 - SAVED_STUB_FRAME
	stp x29, x17, [sp, #-32]!
	.cfi_adjust_cfa_offset 32
	.cfi_offset x29, -32 - SAVED_STUB_FRAME
	.cfi_offset DWARF_PC, -24 - SAVED_STUB_FRAME
	str x30, [sp, #16]
	mov x29, sp
	.cfi_def_cfa_register x29
	call_with_registers \function
	mov sp, x29
	ldr x30, [sp, #16]
	ldp x29, x17, [sp], #32
	.cfi_def_cfa sp, SAVED_STUB_FRAME
	.cfi_restore x29
	.cfi_register DWARF_PC, x17
	ret
end_function \name
.endm

system_call_entry patched_system_call_entry, patched_system_call
system_call_entry patched_child_entry, patched_child

/* The recorder sends a new program here first. All but its stack pointer is still zero. */
function boot_entry
	.cfi_undefined x30
	bl boot_start_program
	mov x17, x0
	mov x0, #0
	mov x30, #0
	ret x17 /* which needs no landing pad */
end_function boot_entry
#endif
