/* Control flow is read from the encodings, and Capstone only supplies the text. */
#include <capstone.h>
#include <inttypes.h>
#include <string.h>

#include "os/library.h"
#include "query/annotate/disassembler.h"
#include "query/annotate/extensions_aarch64.h"
#include "symbols/encodings_aarch64.h"

#define CAPSTONE_NAME "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)

static struct {
	typeof(cs_open) *open;
	typeof(cs_disasm) *disasm;
	typeof(cs_free) *free;
	csh handle; /* 0 until it is loaded */
	GMutex lock;
} capstone;

static bool load(GError **error)
{
	static const struct library_function functions[] = {
		LIBRARY_FUNCTION(capstone, cs_, open),
		LIBRARY_FUNCTION(capstone, cs_, disasm),
		LIBRARY_FUNCTION(capstone, cs_, free),
		{ 0 },
	};
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capstone.lock);
	if (capstone.handle)
		return true;
	return library_load(CAPSTONE_NAME, functions, error) &&
	       (capstone.open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle) ==
			CS_ERR_OK ||
		error_set(error, 0, CAPSTONE_NAME " was built without AArch64"));
}

static uint32_t word_of(const uint8_t *bytes)
{
	uint32_t word;
	memcpy(&word, bytes, sizeof(word));
	return word;
}

static void decode(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
	static const uint8_t flows[] = {
		[A64_NEXT] = FLOW_NEXT, [A64_BRANCH] = FLOW_BRANCH, [A64_JUMP] = FLOW_JUMP,
		[A64_CALL] = FLOW_CALL, [A64_RETURN] = FLOW_STOP,   [A64_TRAP] = FLOW_STOP,
	};
	if (size < A64_SIZE || instruction->address % A64_SIZE)
		return;
	uint32_t word = word_of(bytes);
	struct a64_control control = a64_control_of(word, instruction->address);
	instruction->size = A64_SIZE;
	instruction->flow = word == A64_NOP || !word ? FLOW_PADDING : flows[control.flow];
	instruction->target = control.destination;
}

/* NULL if it does not know the instruction. */
static char *ask_capstone(const uint8_t *bytes, uint64_t address)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&capstone.lock);
	cs_insn *found;
	if (!capstone.disasm(capstone.handle, bytes, A64_SIZE, address, 1, &found))
		return NULL;
	char *text = g_strconcat(found->mnemonic, " ", found->op_str, NULL);
	capstone.free(found, 1);
	return text;
}

/* Capstone writes an address as it does a constant. Assemblers and debuggers do not. */
static void end_in_address(GString *text, uint64_t address)
{
	const char *last = strrchr(text->str, ' ');
	g_string_truncate(text, last ? (size_t)(last - text->str) : text->len);
	g_string_append_printf(text, " 0x%" PRIx64, address);
}

static char *format(const struct instruction *instruction, const uint8_t *bytes,
		    enum assembly_syntax syntax, uint64_t *operand)
{
	if (instruction->size != A64_SIZE)
		return NULL;
	uint32_t word = word_of(bytes);
	g_autofree char *known =
		extensions_aarch64_format(word) ?: ask_capstone(bytes, instruction->address);
	if (!known)
		return g_strdup_printf(".inst  0x%08x%s", word, extensions_aarch64_remark(word));
	GString *text = g_string_new(known);
	uint64_t place = instruction->target;
	if (place || a64_takes_address(word, instruction->address, &place) ||
	    a64_loads_literal(word, instruction->address, &place)) {
		end_in_address(text, place);
		/* What adrp gives is only the start of the page. */
		*operand = g_str_has_prefix(known, "adrp") ? 0 : place;
	}
	for (size_t end = strcspn(text->str, " "); end < MNEMONIC_WIDTH; end++)
		g_string_insert_c(text, (gssize)end, ' ');
	return g_strchomp(g_string_free(text, false));
}

const struct disassembler disassembler_aarch64 = { .load = load,
						   .decode = decode,
						   .format = format };
