#include "events/model_events.h"

#include <perfmon/pfmlib.h>
#include <string.h>

#include "os/library.h"

#define LIBRARY "libpfm.so.4"
#define FUNCTION(name) LIBRARY_FUNCTION(pfm, pfm_, name)

/* Its header for this redefines the kernel's types. */
struct perf_encoding {
	struct perf_event_attr *attributes;
	char **full_name;
	size_t size;
	int index, cpu, flags, padding;
};

static struct {
	typeof(pfm_initialize) *initialize;
	typeof(pfm_get_pmu_info) *get_pmu_info;
	typeof(pfm_get_event_info) *get_event_info;
	typeof(pfm_get_event_next) *get_event_next;
	typeof(pfm_get_event_attr_info) *get_event_attr_info;
	typeof(pfm_get_os_event_encoding) *get_os_event_encoding;
	typeof(pfm_strerror) *strerror;
} pfm;

/* Its tables take milliseconds to load, which most commands can do without. */
static void *load(void *unused)
{
	static const struct library_function functions[] = {
		FUNCTION(initialize),
		FUNCTION(get_pmu_info),
		FUNCTION(get_event_info),
		FUNCTION(get_event_next),
		FUNCTION(get_event_attr_info),
		FUNCTION(get_os_event_encoding),
		FUNCTION(strerror),
		{ 0 },
	};
	return library_load(LIBRARY, functions, NULL) && pfm.initialize() == PFM_SUCCESS ? &pfm
											 : NULL;
}

static bool is_loaded(void)
{
	static GOnce once = G_ONCE_INIT;
	return g_once(&once, load, NULL);
}

/* Moves `*unit` on to the next one that counts for a thread. Start with PFM_PMU_NONE. */
static bool next_core_unit(pfm_pmu_info_t *unit)
{
	for (int number = (int)unit->pmu + 1; is_loaded() && number < 2 * PFM_PMU_MAX; number++) {
		*unit = (pfm_pmu_info_t){ .size = sizeof(*unit) };
		if (pfm.get_pmu_info(number, unit) == PFM_SUCCESS && unit->is_present &&
		    unit->type == PFM_PMU_TYPE_CORE)
			return true;
	}
	return false;
}

const char *model_events_model(void)
{
	pfm_pmu_info_t unit = { 0 };
	return next_core_unit(&unit) ? unit.desc : NULL;
}

static int encode(const char *name, struct event_encoding *encoding)
{
	struct perf_event_attr attributes = { .size = sizeof(attributes) };
	struct perf_encoding request = { &attributes, .size = sizeof(request) };
	int result =
		pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
	*encoding = (struct event_encoding){ EVENT_KIND_MODEL,
					     attributes.type,
					     { attributes.config, attributes.config1,
					       attributes.config2 } };
	return result;
}

bool model_events_find(const char *name, struct event_encoding *encoding, GError **error)
{
	int result = is_loaded() ? encode(name, encoding) : PFM_ERR_NOTFOUND;
	if (result != PFM_SUCCESS && result != PFM_ERR_NOTFOUND && result != PFM_ERR_INVAL)
		error_set(error, 0, "%s; tally events %.*s shows its unit masks",
			  pfm.strerror(result), (int)strcspn(name, ":."), name);
	return result == PFM_SUCCESS;
}

static GArray *list_unit_masks(const pfm_event_info_t *event)
{
	GArray *masks = g_array_new(false, false, sizeof(struct unit_mask));
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t attribute = { .size = sizeof(attribute) };
		if (pfm.get_event_attr_info(event->idx, i, PFM_OS_NONE, &attribute) ==
			    PFM_SUCCESS &&
		    attribute.type == PFM_ATTR_UMASK)
			g_array_append_vals(masks,
					    &(struct unit_mask){ attribute.name, attribute.desc,
								 attribute.code, attribute.is_dfl },
					    1);
	}
	return masks;
}

void model_events_list(struct catalog *catalog)
{
	bool is_first = true;
	for (pfm_pmu_info_t unit = { 0 }; next_core_unit(&unit); is_first = false) {
		for (int index = unit.first_event; index != -1; index = pfm.get_event_next(index)) {
			pfm_event_info_t event = { .size = sizeof(event) };
			if (pfm.get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
				continue;
			g_autofree char *name =
				is_first ? g_strdup(event.name)
					 : g_strconcat(unit.name, "::", event.name, NULL);
			catalog_add(catalog, (struct catalog_entry){
						     name, .description = event.desc,
						     EVENT_KIND_MODEL, list_unit_masks(&event) });
		}
	}
}
