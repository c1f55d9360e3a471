/* The few parts of the JVM's tool interface that we use, so that building needs no JDK. */
#pragma once

#include <stdint.h>

#define JVMTI_VERSION_1_0 0x30010000
#define CAN_GENERATE_COMPILED_METHOD_LOAD_EVENTS (UINT32_C(1) << 27)
#define INLINE_RECORD 2

/* An interface points to a table of functions. */
typedef void *const *interface;

#define JNI_GET_ENV 6

/* As the specification numbers them, from 1. */
enum jvmti_function {
	SET_EVENT_NOTIFICATION_MODE = 2,
	DEALLOCATE = 47,
	GET_CLASS_SIGNATURE = 48,
	GET_METHOD_NAME = 64,
	GET_METHOD_DECLARING_CLASS = 65,
	SET_EVENT_CALLBACKS = 122,
	ADD_CAPABILITIES = 142,
};

enum jvmti_event {
	FIRST_EVENT = 50,
	COMPILED_METHOD_LOAD = 68,
	COMPILED_METHOD_UNLOAD = 69,
	DYNAMIC_CODE_GENERATED = 70,
};

/* Each returns 0 for success. */
#define JVMTI_CALL(jvmti, function, ...) \
	((int (*)(interface *, ...))(*(jvmti))[(function)-1])(jvmti, __VA_ARGS__)

/* The methods, from the innermost, of the code that ends at `pc`. */
struct inlined_calls {
	const char *pc;
	int32_t count;
	void *const *methods;
	const int32_t *indices;
};

struct compile_record {
	int32_t kind;
	int32_t major_version;
	int32_t minor_version;
	const struct compile_record *next;
	/* Only in an INLINE_RECORD. */
	int32_t count;
	const struct inlined_calls *places;
};
