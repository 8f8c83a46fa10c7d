#include "timeline/trace.h"

struct error *trace_open(const char *path, const struct correction_options *options,
			 const struct notifier *notifier, struct trace **out)
{
	scoped(trace) struct trace *trace = calloc(1, sizeof(*trace));
	auto_buf struct buf names = { 0 };

	if (!trace)
		return error_nomem();
	TRY(trace_file_open(path, notifier, &trace->file));
	trace->swap = trace->file->abi.swap;
	TRY(catalog_open(trace->file, &trace->catalog));
	TRY(correction_init(&trace->correction, trace->file, options));
	TRY(trace_file_flawed(trace->file,
			      trace_file_read_text(trace->file, PART_CMDLINES, &names)));
	TRY(tasks_parse(&trace->tasks, &names));
	*out = take_ptr(&trace);
	return NULL;
}

void trace_close(struct trace *trace)
{
	if (!trace)
		return;
	correction_release(&trace->correction);
	tasks_release(&trace->tasks);
	catalog_free(trace->catalog);
	trace_file_close(trace->file);
	free(trace);
}

struct error *trace_check_whole(const struct trace *trace)
{
	if (trace->file->incomplete)
		return error_new(ERR_DAMAGED,
				 "%s is cut short or damaged, so events may be missing",
				 trace->file->path);
	return NULL;
}
