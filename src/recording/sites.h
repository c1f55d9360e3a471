/*
 * The places in the code that stacks pass through. Each is worked out once: its location in the
 * profile, whose name is then asked for, and the rule that leads to its caller.
 */
#pragma once

#include "recording/address_space.h"
#include "symbols/namer.h"
#include "unwind/walk.h"

struct site {
	uint64_t offset; /* in the module's file */
	uint32_t module;
	uint32_t is_return; /* 1 for a return address, 0 for an instruction that was about to run */
	/* not in the key */
	uint32_t location;
	uint16_t flags;	      /* enum frame_flags */
	bool is_call_checked; /* FRAME_FOLLOWS_CALL is known */
	struct unwind_rule rule;
};

struct sites;
struct sites *sites_new(struct profile *profile, struct modules *modules, struct namer *namer);
void sites_free(struct sites *sites);

/* `mapping` is NULL for an address in none. The result is valid until the next call. */
struct site *sites_get(struct sites *sites, const struct mapping *mapping, uint64_t pc,
		       bool is_return);

/* Changes nothing, so threads may call it side by side. NULL if the site is not known yet. */
const struct site *sites_find(struct sites *sites, const struct mapping *mapping, uint64_t pc,
			      bool is_return);

/* The location of an instruction, by its offset in the module's file, where no rule is needed. */
uint32_t sites_locate(struct sites *sites, struct module *module, uint64_t offset);

/* Finds out whether a return address could be a true one, which only guesses need to know. */
void site_check_call(struct site *site, const struct module *module);

/* The location of an address in the kernel. */
uint32_t sites_in_kernel(struct sites *sites, uint64_t address);

/* Whether there were sites in the kernel, and it hides its addresses from this user. */
bool sites_lack_kernel_names(const struct sites *sites);

/* Gives "function" or "function [module]" as the kernel prints them, "0x..." if none, or NULL. */
typedef const char *kernel_symbol_lookup(void *context, uint64_t address);

/* Spares reading all of the kernel's symbols, which takes a tenth of a second. */
void sites_set_kernel_lookup(struct sites *sites, kernel_symbol_lookup *lookup, void *context);

/* Takes the kernel's lines and code from this file, which must be the running kernel's. */
bool sites_set_vmlinux(struct sites *sites, const char *path, const struct debug_search *search,
		       GError **error);
