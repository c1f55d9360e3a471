/* What an address is called: the result of naming, before it enters a profile. */
#pragma once

#include <stdint.h>

/* The text belongs to whoever did the naming. Whatever is unknown is NULL or 0. */
struct source_frame {
	const char *function;
	const char *symbol;  /* that the function's name was made of */
	const char *aliases; /* as in struct function */
	const char *source;  /* of the address, or of the call if another frame is inlined here */
	const char *definition_source;
	uint32_t line;
	uint32_t discriminator; /* tells apart the places in one line; see debug_info.h */
	uint32_t definition_line;
};
