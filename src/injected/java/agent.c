/*
 * Writes a perf map for the JVM, as its code is compiled. A line of size 0 gives a method's name a
 * number, and each range lists those of the calls that are inlined there; see runtimes/jit_names.c.
 * The JVM tells of new code only once it runs, so a range that is freed gets an empty list. What
 * runs there next then waits for its name, and does not take the old one.
 */
#include <fcntl.h>

#include "injected/java/jvmti.h"
#include "injected/shared/lock.h"

#define DEFINED_SLOTS (1 << 16)
#define CODE_SLOTS 65521

static uint32_t lock;
static long map = -1;
static char buffer[1 << 14];
static size_t length;
static void *defined[DEFINED_SLOTS]; /* a method that has lost its slot is defined again */

/* Code that has lost its slot keeps its name until another replaces it. */
static struct code {
	const char *start;
	int32_t size;
} loaded[CODE_SLOTS];

static struct code *slot_for(const char *start)
{
	return &loaded[(uint64_t)start % CODE_SLOTS];
}

static void flush(void)
{
	system_call(write, map, buffer, length);
	length = 0;
}

static void put(char character)
{
	if (length == sizeof(buffer))
		flush();
	buffer[length++] = character;
}

static void put_text(const char *text)
{
	for (; *text; text++)
		put(*text == '\n' ? ' ' : *text);
}

static void put_number(uint64_t number, unsigned base)
{
	if (number >= base)
		put_number(number / base, base);
	put("0123456789abcdef"[number % base]);
}

static void put_range(const void *start, uint64_t size)
{
	put_number((uint64_t)start, 16);
	put(' ');
	put_number(size, 16);
	put(' ');
}

static void define(interface *jvmti, void *method)
{
	void **slot = &defined[(uint64_t)method / sizeof(void *) % DEFINED_SLOTS];
	char *name = NULL, *signature = NULL;
	void *class = NULL;
	if (*slot != method && !JVMTI_CALL(jvmti, GET_METHOD_NAME, method, &name, NULL, NULL) &&
	    !JVMTI_CALL(jvmti, GET_METHOD_DECLARING_CLASS, method, &class) &&
	    !JVMTI_CALL(jvmti, GET_CLASS_SIGNATURE, class, &signature, NULL)) {
		put_range(method, 0);
		/* It is like "Ljava/lang/String;". */
		for (const char *at = signature + 1; *at; at++)
			put(*at == '/' || *at == ';' ? '.' : *at);
		put_text(name);
		put('\n');
		*slot = method;
	}
	if (name)
		JVMTI_CALL(jvmti, DEALLOCATE, name);
	if (signature)
		JVMTI_CALL(jvmti, DEALLOCATE, signature);
}

static void put_code(interface *jvmti, const char *start, const char *end, void *const *methods,
		     int32_t count)
{
	for (int32_t i = 0; i < count; i++)
		define(jvmti, methods[i]);
	put_range(start, end - start);
	put('\037');
	while (count--) {
		put_number((uint64_t)methods[count], 16);
		put(count ? ' ' : '\n');
	}
}

static bool are_same(const struct inlined_calls *one, const struct inlined_calls *other)
{
	bool is_same = one->count == other->count;
	for (int32_t i = 0; is_same && i < one->count; i++)
		is_same = one->methods[i] == other->methods[i];
	return is_same;
}

static void put_inlined_code(interface *jvmti, const char *start,
			     const struct compile_record *record)
{
	for (int32_t i = 0; i < record->count; i++) {
		const struct inlined_calls *place = &record->places[i];
		if (place->pc <= start || (i + 1 < record->count && are_same(place, place + 1)))
			continue;
		if (place->count > 1)
			put_code(jvmti, start, place->pc, place->methods, place->count);
		start = place->pc;
	}
}

static void take_method(interface *jvmti, void *method, int32_t size, const char *start,
			int32_t map_length, const void *address_map,
			const struct compile_record *record)
{
	lock_take(&lock);
	*slot_for(start) = (struct code){ .start = start, .size = size };
	put_code(jvmti, start, start + size, &method, 1);
	for (; record; record = record->next) {
		if (record->kind == INLINE_RECORD)
			put_inlined_code(jvmti, start, record);
	}
	flush();
	lock_release(&lock);
}

static void take_unloading(interface *jvmti, void *method, const char *start)
{
	lock_take(&lock);
	struct code *code = slot_for(start);
	if (code->start == start) {
		put_range(start, code->size);
		put('\037');
		put('\n');
		flush();
		code->start = NULL;
	}
	lock_release(&lock);
}

static void take_stub(interface *jvmti, const char *name, const void *start, int32_t size)
{
	if (size <= 0 || !name || !*name)
		return;
	lock_take(&lock);
	put_range(start, size);
	put_text(name);
	put('\n');
	flush();
	lock_release(&lock);
}

static void create_map(void)
{
	put_text("/tmp/perf-");
	put_number(system_call(getpid, 0), 10);
	put_text(".map");
	put('\0');
	length = 0;
	system_call(unlinkat, AT_FDCWD, buffer);
	map = system_call(openat, AT_FDCWD, buffer, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

__attribute__((visibility("default"))) int Agent_OnLoad(interface *machine, const char *options,
							void *reserved);

/* It never fails, which would end the program. */
int Agent_OnLoad(interface *machine, const char *options, void *reserved)
{
	static void *const callbacks[] = { [COMPILED_METHOD_LOAD - FIRST_EVENT] = take_method,
					   [COMPILED_METHOD_UNLOAD - FIRST_EVENT] = take_unloading,
					   [DYNAMIC_CODE_GENERATED - FIRST_EVENT] = take_stub };
	static const uint32_t capabilities[4] = { CAN_GENERATE_COMPILED_METHOD_LOAD_EVENTS };
	interface *jvmti;
	if (((int (*)(interface *, interface **, int32_t))(*machine)[JNI_GET_ENV])(
		    machine, &jvmti, JVMTI_VERSION_1_0))
		return 0;
	create_map();
	if (map < 0 || JVMTI_CALL(jvmti, ADD_CAPABILITIES, capabilities) ||
	    JVMTI_CALL(jvmti, SET_EVENT_CALLBACKS, callbacks, sizeof(callbacks)))
		return 0;
	JVMTI_CALL(jvmti, SET_EVENT_NOTIFICATION_MODE, true, COMPILED_METHOD_LOAD, NULL);
	JVMTI_CALL(jvmti, SET_EVENT_NOTIFICATION_MODE, true, COMPILED_METHOD_UNLOAD, NULL);
	JVMTI_CALL(jvmti, SET_EVENT_NOTIFICATION_MODE, true, DYNAMIC_CODE_GENERATED, NULL);
	return 0;
}
