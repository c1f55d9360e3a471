#include "injected/agent/generated_code.h"

#include <sys/stat.h>

#include "injected/shared/member.h"

#define METHOD_TAG (UINT64_C(1) << 63) /* in process.interned */
/* Once a class is unloaded, another's method can come to lie at the same address. */
#define METHOD_LIFETIME_NS 50000000

struct method {
	uint32_t site; /* 0 if it has no name */
	uint32_t name; /* the recorder's number */
	int64_t asked_at;
};

/* 0 if it cannot be told, or is not needed: ticks are named by their times. */
static int64_t size_of_name_file(const struct agent_name_file *file)
{
	uint64_t inode = __atomic_load_n(&file->inode, __ATOMIC_ACQUIRE);
	struct stat status = { 0 };
	if (inode && process.settings.features & AGENT_HEAP)
		system_call(fstat, file->fd, &status);
	return status.st_ino == inode ? status.st_size : 0;
}

static bool may_have_replaced_sites(const struct agent_name_file *file, int64_t size)
{
	bool is_read = !size || size == __atomic_load_n(&file->size, __ATOMIC_ACQUIRE) ||
		       size == __atomic_load_n(&process.name_file_size, __ATOMIC_ACQUIRE);
	return !is_read || __atomic_load_n(&file->has_replaced_sites, __ATOMIC_ACQUIRE) ||
	       __atomic_load_n(&process.is_forgetting_sites, __ATOMIC_ACQUIRE);
}

/* Returns whether there may be more. */
static bool forget_some(void)
{
	struct link_reply reply;
	if (!member_ask(&(struct question){ .type = REQUEST_REPLACED }, &reply) || !reply.words[0])
		return false;
	for (size_t i = 0; i < LENGTH_OF(reply.words) && reply.words[i]; i++)
		site_forget_generated(reply.words[i]);
	/* A memo can hold sites from before the runtime had its file. */
	process_start_generation();
	return reply.words[LENGTH_OF(reply.words) - 1];
}

void generated_code_forget_replaced(void)
{
	const struct agent_name_file *file = &process.shared->name_file;
	int64_t size = size_of_name_file(file);
	if (!may_have_replaced_sites(file, size))
		return;
	process_lock();
	if (may_have_replaced_sites(file, size)) {
		__atomic_store_n(&process.is_forgetting_sites, true, __ATOMIC_SEQ_CST);
		while (forget_some())
			;
		__atomic_store_n(&process.name_file_size, size, __ATOMIC_RELEASE);
		__atomic_store_n(&process.is_forgetting_sites, false, __ATOMIC_RELEASE);
	}
	process_unlock();
}

static bool is_fresh(const struct method *method)
{
	if (!method)
		return false;
	int64_t asked_at = __atomic_load_n(&method->asked_at, __ATOMIC_ACQUIRE);
	bool is_named_by_time = method->site && !(process.settings.features & AGENT_HEAP);
	return is_named_by_time || system_now() - asked_at < METHOD_LIFETIME_NS;
}

static void ask_for_name(struct method *method, uint64_t address)
{
	struct link_reply reply;
	if (member_ask(&(struct question){ .type = REQUEST_METHOD, .words = { address } },
		       &reply) &&
	    reply.words[0] != method->name) {
		struct agent_site_record record = { .offset = address, .file = SITE_OF_METHOD };
		method->name = reply.words[0];
		method->site = process_log(RECORD_SITE, &record, sizeof(record), NULL);
	}
	__atomic_store_n(&method->asked_at, system_now(), __ATOMIC_RELEASE);
}

static struct method *find_known(uint64_t address)
{
	return (struct method *)key_map_find(&process.interned, address | METHOD_TAG);
}

/* With the lock held. */
static const struct method *renew(uint64_t address)
{
	struct method *method = find_known(address);
	if (is_fresh(method))
		return method;
	method = method ?: process_allocate(sizeof(*method));
	if (method) {
		ask_for_name(method, address);
		key_map_set(&process.interned, address | METHOD_TAG, (uint64_t)method);
	}
	return method;
}

uint32_t generated_code_find_method(const struct site *interpreter, const struct walk_frame *frame,
				    struct memory_view *stack)
{
	uint64_t address;
	if (!memory_read(stack, frame->registers.value[REGISTER_FP] + interpreter->method_slot,
			 &address) ||
	    address < PAGE_SIZE || address > SITE_MAX_ADDRESS || address % WORD_SIZE)
		return interpreter->id;
	const struct method *method = find_known(address);
	if (!is_fresh(method)) {
		process_lock();
		method = renew(address);
		process_unlock();
	}
	return method && method->site ? method->site : interpreter->id;
}
