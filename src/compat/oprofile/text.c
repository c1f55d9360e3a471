#include "compat/oprofile/text.h"

#include <inttypes.h>
#include <string.h>

#include "compat/oprofile/events.h"
#include "text/text.h"

#define LEAST_PLAIN_PERCENT 0.001

struct number_text op_text_percent(int64_t count, int64_t total)
{
	struct number_text number;
	double percent = total ? 100 * (double)count / (double)total : 0;
	if (percent > 0 && percent <= LEAST_PLAIN_PERCENT)
		snprintf(number.text, sizeof(number.text), "%7.1e", percent);
	else
		snprintf(number.text, sizeof(number.text), "%7.*f",
			 percent >= 99.99995 ? 3
			 : percent > 0	     ? 4
					     : 0,
			 percent);
	return number;
}

bool op_text_starts_event(const struct op_tables *tables, size_t index)
{
	const struct op_event *event = &tables->classes[index].event;
	return !index || event->name != tables->classes[index - 1].event.name ||
	       event->count != tables->classes[index - 1].event.count;
}

static void print_line(FILE *out, const char *margin, char *line)
{
	fputs(margin, out);
	op_text_cell(out, line, 0);
	fputc('\n', out);
	g_free(line);
}

void op_text_preamble(FILE *out, const struct op_tables *tables, const char *margin,
		      bool with_classes)
{
	print_line(out, margin, g_strconcat("CPU: ", tables->input->processor, NULL));
	for (size_t i = 0; i < tables->class_count; i++) {
		if (!op_text_starts_event(tables, i))
			continue;
		const struct op_event *event = &tables->classes[i].event;
		struct op_description about = op_event_describe(event->name);
		g_autofree char *name = op_event_name(event->name);
		print_line(out, margin,
			   g_strdup_printf("Counted %s events (%s) with a unit mask of 0x%02" PRIx64
					   " (%s) count %" PRId64,
					   name, about.text, about.mask, about.mask_text,
					   event->count));
	}
	for (size_t i = 0; with_classes && tables->class_count > 1 && i < tables->class_count;
	     i++) {
		const struct op_class *class = &tables->classes[i];
		if (class->tgid)
			fprintf(out, "%sProcesses with a thread %sID of %u%s", margin,
				class->tid ? "" : "group ", class->tid ?: class->tgid,
				class->cpu ? ": " : "\n");
		if (class->cpu)
			fprintf(out, "%sSamples on CPU %u\n", class->tgid ? "" : margin,
				class->cpu - 1);
	}
}

char *op_text_class_name(const struct op_tables *tables, size_t index)
{
	const struct op_class *class = &tables->classes[index];
	g_autofree char *event = op_event_name(class->event.name);
	if (tables->class_count == 1 || (!class->tgid && !class->cpu))
		return g_strdup_printf("%s:%" PRId64, event, class->event.count);
	GString *name = g_string_new(NULL);
	if (class->tgid)
		g_string_printf(name, "%s:%u", class->tid ? "tid" : "tgid",
				class->tid ?: class->tgid);
	if (class->cpu)
		g_string_append_printf(name, "%scpu:%u", class->tgid ? " " : "", class->cpu - 1);
	return g_string_free(name, false);
}

void op_text_cell(FILE *out, const char *text, int width)
{
	g_autofree char *printable = text_printable(text);
	fprintf(out, width ? "%-*s " : "%-*s", MAX(width - 1, 0), printable);
}

const char *op_text_path(const char *path, bool is_long)
{
	return is_long || !strrchr(path, '/') ? path : strrchr(path, '/') + 1;
}
