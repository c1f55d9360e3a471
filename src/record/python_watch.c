#include "record/python_watch.h"

#include "recording/python_gaps.h"

static void conclude(const struct python_watch *watch, struct live_process *process)
{
	python_gaps_conclude(watch->recording, process->row, process->python,
			     watch->handover ? handover_obstacle(watch->handover, process)
					     : watch->obstacle);
}

static void notice(void *context, struct live_process *process, bool has_come)
{
	const struct python_watch *watch = context;
	struct live_python *python = process->python;
	if (!has_come)
		conclude(watch, process);
	if (watch->handover)
		handover_notice(watch->handover, process, has_come);
	if (!watch->bpf || python->obstacle)
		return;
	struct python_runtime in_file = python_image_at(python->module->python, 0, 0);
	capture_bpf_set_python(watch->bpf, process->pid, has_come ? &python->runtime : NULL);
	if (has_come)
		capture_bpf_add_python_file(watch->bpf, &python->module->status, &in_file);
}

void python_watch_start(struct python_watch *watch)
{
	tasks_watch_pythons(watch->recording->tasks, notice, watch);
}

void python_watch_conclude(const struct python_watch *watch)
{
	g_autoptr(GList) processes = tasks_list_processes(watch->recording->tasks);
	for (GList *link = processes; link; link = link->next) {
		if (((struct live_process *)link->data)->python)
			conclude(watch, link->data);
	}
}
