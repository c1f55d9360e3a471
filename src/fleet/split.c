#include "fleet/split.h"

#include "fleet/failure.h"
#include "profile/series.h"
#include "profile/series_files.h"
#include "query/scan.h"

/* One of the files of a joined run. Times are by the clock of that run. */
struct piece {
	uint32_t run;
	int64_t start;
	int64_t first_sample; /* earlier samples are those of the piece before */
};

/* The copy of a process or a thread in a later piece. */
struct moved_task {
	uint32_t original;
	uint32_t run;
	/* not in the key */
	uint32_t id;
};

struct splitter {
	struct profile *profile;
	GPtrArray *pieces; /* by run: a GArray of struct piece, empty unless it is joined */
	struct table processes;
	struct table threads;
};

static void splitter_deinit(struct splitter *splitter)
{
	g_ptr_array_unref(splitter->pieces);
	table_deinit(&splitter->processes);
	table_deinit(&splitter->threads);
}

static bool check_files(const GArray *files, const struct run *run, GError **error)
{
	const char *trouble =
		files ? NULL : "it may join several of a daemon's files, and does not say which";
	for (size_t i = 1; !trouble && i < files->len; i++) {
		const struct series_file *file = series_files_at(files, i), *before = file - 1;
		if (file->labels_hash != before->labels_hash)
			trouble = "it joins files of a daemon that have different labels";
		if (!series_file_follows(series_file_end(before, run), series_file_start(file, run),
					 series_file_end(file, run)))
			trouble = "it joins files of a daemon that overlap or are out of order";
	}
	return !trouble ||
	       error_set(
		       error, FAILURE_OF_FILE,
		       "%s, so a store could count them twice; push the folder, or its files under their own names",
		       trouble);
}

/* The first piece keeps the row of the joined run. */
static void add_runs(struct profile *profile, uint32_t run, const GArray *files, GArray *pieces)
{
	const struct run joined = *profile_run(profile, run);
	for (size_t i = 0; i < files->len; i++) {
		const struct series_file *file = series_files_at(files, i);
		struct run row = joined;
		row.id = profile_string(profile, file->id);
		row.start_ns = file->start_ns;
		row.duration = file->duration;
		row.lost_samples = file->lost_samples;
		row.unsampled_ns = i ? 0 : joined.unsampled_ns;
		row.flags = file->flags;
		struct piece piece = { .run = i ? profile_add_run(profile, row) : run,
				       .start = series_file_start(file, &joined) };
		if (i)
			piece.first_sample =
				MAX(piece.start, series_file_end(file - 1, &joined) + 1);
		else
			*(struct run *)table_row(&profile->tables[PROFILE_RUNS], run) = row;
		g_array_append_val(pieces, piece);
	}
}

static const struct piece *piece_at(const GArray *pieces, size_t index)
{
	return &g_array_index(pieces, struct piece, index);
}

static const struct piece *find_piece(const GArray *pieces, int64_t time, bool is_sample)
{
	size_t low = 0, high = pieces->len;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		const struct piece *piece = piece_at(pieces, middle);
		*(time >= (is_sample ? piece->first_sample : piece->start) ? &low : &high) = middle;
	}
	return piece_at(pieces, low);
}

static uint32_t *moved_id(struct table *tasks, uint32_t original, uint32_t run)
{
	uint32_t row =
		table_intern(tasks, &(struct moved_task){ .original = original, .run = run });
	return &((struct moved_task *)table_row(tasks, row))->id;
}

static uint32_t move_process(struct splitter *splitter, uint32_t id, uint32_t run)
{
	struct process process = *profile_process(splitter->profile, id);
	if (!id || process.run == run)
		return id;
	uint32_t *moved = moved_id(&splitter->processes, id, run);
	process.run = run;
	return *moved = *moved ?: profile_add_process(splitter->profile, process);
}

static uint32_t move_thread(struct splitter *splitter, uint32_t id, uint32_t run)
{
	struct thread thread = *profile_thread(splitter->profile, id);
	if (profile_process(splitter->profile, thread.process)->run == run)
		return id;
	uint32_t *moved = moved_id(&splitter->threads, id, run);
	thread.process = move_process(splitter, thread.process, run);
	return *moved = *moved ?: profile_add_thread(splitter->profile, thread);
}

static void move_samples(struct splitter *splitter)
{
	struct profile *profile = splitter->profile;
	AUTO(query) query = query_new(profile, NULL, NULL, NULL);
	if (!query)
		return;
	AUTO(query_scan) scan = query_scan_new(query);
	size_t old_blocks = profile->sample_blocks->len;
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));) {
		uint32_t process = profile_thread(profile, sample.thread)->process;
		const GArray *pieces =
			splitter->pieces->pdata[profile_process(profile, process)->run];
		if (pieces->len) {
			const struct piece *piece = find_piece(pieces, sample.time, true);
			sample.thread = move_thread(splitter, sample.thread, piece->run);
			cost_subtract(&sample.time, piece->start);
		}
		samples_add(profile, &sample, values);
	}
	g_ptr_array_remove_range(profile->sample_blocks, 0, old_blocks);
}

static void move_gap(struct splitter *splitter, uint32_t id)
{
	struct profile *profile = splitter->profile;
	struct gap gap = *profile_gap(profile, id);
	const GArray *pieces = splitter->pieces->pdata[gap.run];
	if (!pieces->len)
		return;
	if (gap.kind == GAP_FILTERED) {
		for (size_t i = 1; i < pieces->len; i++)
			profile_add_gap(profile, (struct gap){ .kind = gap.kind,
							       .run = piece_at(pieces, i)->run,
							       .subject = gap.subject,
							       .reason = gap.reason });
		return;
	}
	const struct piece *piece = find_piece(pieces, gap.start, false);
	/* The flags of the runs tell which file was cut. */
	gap.run = gap.kind == GAP_FILE_CUT ? 0 : piece->run;
	gap.process = move_process(splitter, gap.process, piece->run);
	cost_subtract(&gap.start, piece->start);
	cost_subtract(&gap.end, gap.end ? piece->start : 0);
	*(struct gap *)table_row(&profile->tables[PROFILE_GAPS], id) = gap;
}

static void share_settings_and_notes(struct splitter *splitter)
{
	struct profile *profile = splitter->profile;
	for (uint32_t id = 1, end = profile_count(profile, PROFILE_SETTINGS); id < end; id++) {
		struct setting setting = *profile_setting(profile, id);
		const GArray *pieces = splitter->pieces->pdata[setting.run];
		for (size_t i = 1;
		     i < pieces->len && !g_str_equal(setting.name, SERIES_FILE_SETTING); i++) {
			setting.run = piece_at(pieces, i)->run;
			profile_add_setting(profile, setting);
		}
	}
	for (uint32_t id = 1, end = profile_count(profile, PROFILE_NOTES); id < end; id++) {
		struct note note = *profile_note(profile, id);
		const GArray *pieces = splitter->pieces->pdata[note.run];
		for (size_t i = 1; i < pieces->len; i++) {
			note.run = piece_at(pieces, i)->run;
			profile_add_note(profile, note);
		}
	}
}

bool split_joined_runs(struct profile *profile, GError **error)
{
	SCOPED(splitter)
	splitter = { .profile = profile,
		     .pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref) };
	table_init(&splitter.processes, sizeof(struct moved_task), offsetof(struct moved_task, id));
	table_init(&splitter.threads, sizeof(struct moved_task), offsetof(struct moved_task, id));
	uint32_t run_count = profile_count(profile, PROFILE_RUNS);
	for (uint32_t run = 0; run < run_count; run++) {
		GArray *pieces = g_array_new(false, false, sizeof(struct piece));
		g_ptr_array_add(splitter.pieces, pieces);
		if (!run || !profile_find_setting(profile, run, SERIES_SETTING))
			continue;
		g_autoptr(GArray) files = series_files_list(profile, run);
		if (!check_files(files, profile_run(profile, run), error))
			return false;
		if (files->len > 1)
			add_runs(profile, run, files, pieces);
	}
	if (profile_count(profile, PROFILE_RUNS) == run_count)
		return true;
	share_settings_and_notes(&splitter);
	for (uint32_t id = 1, end = profile_count(profile, PROFILE_GAPS); id < end; id++)
		move_gap(&splitter, id);
	move_samples(&splitter);
	return true;
}
