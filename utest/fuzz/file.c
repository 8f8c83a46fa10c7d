// SPDX-License-Identifier: MIT
/*
 * The reader of files, and all that is made of what it reads. An input is a trace.dat, and then a
 * byte for the command and two for its options.
 */
#include <fcntl.h>
#include <sched.h>

#include "format/rewrite.h"
#include "fuzz.h"
#include "output/counts/counts.h"
#include "output/diff/diff.h"
#include "output/dump/dump.h"
#include "output/explain/explain.h"
#include "output/export/export.h"
#include "output/profile/profile.h"
#include "output/report/listings.h"
#include "output/report/report.h"
#include "output/summary/summary.h"

#define TRAILER_SIZE 3
/* A small file can stand for gigabytes of text. Past this, writing fails. */
#define MOST_OUTPUT (2 * MiB)

enum choice {
	TWO_FILES = 1 << 0,
	WINDOW = 1 << 1,
	ALIGN = 1 << 2,
	ONE_CPU = 1 << 3,
	FILTER = 1 << 4,
	RAW_TIMES = 1 << 5,
	TICKS = 1 << 6,
	TERMINAL = 1 << 7,
	/* For the report. */
	NANOSECONDS = 1 << 8,
	LATENCY_FORMAT = 1 << 9,
	RAW_FIELDS = 1 << 10,
	WAKEUPS = 1 << 11,
	DELTAS = 1 << 12,
	NO_PLUGINS = 1 << 13,
	FORM_OPTIONS = 1 << 14,
};

struct job {
	unsigned int choices;
	struct trace *traces[2];
	size_t count;
	struct timeline *timeline;
	struct scan scan;
	struct text_output output;
};

static void receive(void *context, enum notice_level level, const char *message)
{
	(void)context, (void)level;
	REQUIRE(*message);
}

/* With none, no message would be formatted. */
static const struct notifier notifier = { receive };

static struct error *merge(struct job *job)
{
	struct timeline_options options = { .align = job->choices & ALIGN, .window = ALL_TIME };
	struct filter_request filter = { ".*: common_pid != 2 || COMM == \"one\"", false,
					 EVERY_TRACE };
	struct selection_options selection = { .hide_hardirq = job->choices & FILTER };
	struct cpu_set cpus = { 0 };

	if (job->choices & WINDOW)
		options.window = (struct time_window){ 20000, 60000 };
	if (job->choices & ONE_CPU) {
		cpu_set_add(&cpus, 1);
		options.cpus = &cpus;
	}
	selection.filters.items = &filter;
	selection.filters.count = !!(job->choices & FILTER);
	TRY(timeline_create(job->traces, job->count, &options, &job->timeline));
	return scan_start(&job->scan, job->traces, job->count, job->timeline, &selection);
}

static struct error *report(struct job *job)
{
	static const char *const form_options[] = { "parent", "offset", "tailprint", "depth" };
	const unsigned int choices = job->choices;
	const struct report_options options = {
		.nanoseconds = choices & NANOSECONDS,
		.latency_format = choices & LATENCY_FORMAT,
		.raw = choices & RAW_FIELDS,
		.wakeups = choices & WAKEUPS,
		.show_deltas = choices & DELTAS,
		.check_order = choices & DELTAS,
		.plugins = choices & NO_PLUGINS ? PLUGINS_NONE : PLUGINS_ALL,
		.plugin_options = { form_options,
				    choices & FORM_OPTIONS ? ARRAY_SIZE(form_options) : 0 },
		.notifier = &notifier,
	};

	if (job->traces[0]->file->latency.offset && !trace_file_has_events(job->traces[0]->file))
		return report_latency_text(job->traces[0], &job->output);
	TRY(merge(job));
	return report_events(&job->scan, &options, &job->output);
}

static struct error *list(struct job *job)
{
	struct trace *trace = job->traces[0];
	struct unprintable_counts counts = { 0 };
	auto_buf struct buf text = { 0 };

	list_byte_order(trace, &text);
	list_uname(trace, &text);
	list_recorder_version(trace, &text);
	TRY(list_symbols(trace, &text));
	TRY(list_kernel_strings(trace, &text));
	TRY(list_event_names(trace, &text));
	TRY(list_formats(trace, NULL, &text));
	TRY(list_unprintable_events(trace->catalog, trace_is_flyrecs(trace), &counts, &text));
	TRY(list_statistics(trace, &text));
	TRY(merge(job));
	TRY(list_cpus(trace, job->timeline, (struct cpu_listing){ true, true }, &text));
	return text_output_flush(&job->output, &text);
}

static struct error *dump(struct job *job)
{
	struct dump_options all;

	memset(&all, true, sizeof(all));
	return dump_file(job->traces[0]->file, &all, &job->output);
}

static struct error *convert(struct job *job)
{
	struct temp_watch watch = { NULL };
	const struct rewrite_target target = { "/dev/null",
					       { job->choices & ALIGN ? 6 : 7, COMPRESSION_NONE },
					       .notifier = &notifier,
					       .watch = &watch };

	return trace_file_convert(job->traces[0]->file, &target);
}

static struct error *compare_with_itself(const struct summary *summary, struct buf *text)
{
	static const struct diff_options options;
	scoped(diff) struct diff *diff = NULL;

	TRY(diff_make(summary, summary, &options, &diff));
	diff_put_text(diff, 200, text);
	diff_put_json(diff, SIZE_MAX, text);
	diff_put_page(diff, 200, text);
	return NULL;
}

static struct error *explain(struct job *job)
{
	struct explain_options options = { job->choices & ONE_CPU ? "read" : NULL,
					   .window = ALL_TIME, job->choices & ALIGN,
					   .input_options = "" };
	scoped(explanation) struct explanation *explanation = NULL;
	auto_buf struct buf text = { 0 };

	TRY(explanation_make(job->traces, job->count, &options, &explanation));
	explanation_put_text(explanation, &text);
	explanation_put_json(explanation, &text);
	explanation_put_page(explanation, &text);
	return buf_check(&text);
}

static struct error *summarize(struct job *job)
{
	scoped(summary) struct summary *summary = NULL;
	auto_buf struct buf text = { 0 };
	struct cpu_set cpus = { 0 };
	struct summary_options options = { job->choices & ONE_CPU ? &cpus : NULL,
					   .wants_pictures = true, "report", &notifier, "explain" };

	cpu_set_add(&cpus, 1);
	job->choices &= ~ONE_CPU;
	options.tree.is_wanted = job->choices & ALIGN;
	TRY(merge(job));
	TRY(summary_make(&job->scan, &options, &summary));
	TRY(summary_write_text(summary, 0, 60, &job->output));
	TRY(summary_write_json(summary, SIZE_MAX, &job->output));
	TRY(summary_write_csv(summary, SIZE_MAX, &job->output));
	summary_put_page(summary, 200, &text);
	TRY(compare_with_itself(summary, &text));
	return buf_check(&text);
}

static struct error *count_events(struct job *job)
{
	struct count_job counting = { &job->scan, NULL, job->choices & ALIGN, job->output,
				      &notifier };

	TRY(merge(job));
	return job->choices & TICKS ? mem_write(&counting) : hist_write(&counting);
}

static struct error *make_profile(struct job *job)
{
	scoped(task_profile) struct task_profile *profile = NULL;
	const struct task_profile_options options = { job->choices & WAKEUPS, job->choices & DELTAS,
						      .notifier = &notifier };

	TRY(merge(job));
	TRY(task_profile_create(&job->scan, &options, &profile));
	TRY(task_profile_read(profile));
	TRY(task_profile_finish(profile));
	return task_profile_write(profile, &job->output);
}

static struct error *export(struct job *job, struct error *(*write)(const struct export_job *))
{
	TRY(merge(job));
	return write(&(struct export_job){ &job->scan, &notifier, job->output.fd, "the output" });
}

enum command {
	REPORT,
	LIST,
	DUMP,
	CONVERT,
	SUMMARY,
	PERFETTO,
	JSONL,
	CSV,
	FOLDED,
	EXPLAIN,
	PPROF,
	PROFILE,
	COMMAND_COUNT
};

static struct error *run(struct job *job, int fd, enum command command)
{
	const struct correction_options correction = { .raw = job->choices & RAW_TIMES,
						       .hertz = job->choices & TICKS ? 1000 : 0 };
	char path[sizeof("/proc/self/fd/2147483647")];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (; job->count < (job->choices & TWO_FILES ? 2 : 1); job->count++)
		TRY(trace_open(path, &correction, &notifier, &job->traces[job->count]));
	switch (command) {
	case REPORT:
		return report(job);
	case LIST:
		return list(job);
	case DUMP:
		TRY(dump(job));
		return count_events(job);
	case CONVERT:
		return convert(job);
	case SUMMARY:
		return summarize(job);
	case EXPLAIN:
		return explain(job);
	case PROFILE:
		return make_profile(job);
	case PERFETTO:
		return export(job, export_perfetto);
	case JSONL:
		return export(job, export_jsonl);
	case PPROF:
		return export(job, export_pprof);
	case CSV:
		return export(job, export_csv);
	default:
		return export(job, export_folded);
	}
}

static int open_output(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	REQUIRE(fd >= 0 && !ftruncate(fd, MOST_OUTPUT) && !fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < TRAILER_SIZE)
		return 0;

	const uint8_t *trailer = data + size - TRAILER_SIZE;
	auto_close int input = memfd_of(data, size - TRAILER_SIZE);
	auto_close int output = open_output();
	struct job job = { trailer[1] | trailer[2] << 8,
			   .output = { output, trailer[1] & TERMINAL } };
	cpu_set_t allowed, here;

	/* With one CPU there is one thread, and so an input always takes the same path. */
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	REQUIRE(!sched_getaffinity(0, sizeof(allowed), &allowed) &&
		!sched_setaffinity(0, sizeof(here), &here));
	succeeds(run(&job, input, trailer[0] % COMMAND_COUNT));
	REQUIRE(!sched_setaffinity(0, sizeof(allowed), &allowed));

	scan_release(&job.scan);
	timeline_free(job.timeline);
	while (job.count)
		trace_close(job.traces[--job.count]);
	return 0;
}
