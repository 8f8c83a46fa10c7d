// SPDX-License-Identifier: MIT
/* flyrec extract: saves what the kernel's buffers hold. */
#include "sources/extract.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/quantity.h"
#include "cli/dialect.h"
#include "cli/messages.h"
#include "commands/commands.h"
#include "commands/control.h"
#include "commands/extract-kept.h"
#include "options/buffer-choice.h"
#include "options/file.h"
#include "recording/stats-text.h"
#include "session/session.h"
#include "session/sinks/file-sink.h"

/* The formats of a distribution's kernel, with many modules loaded. */
#define ROOM_FOR_FORMATS (8 * MiB)
/* Pages shrink to a fifth or less, and formats to a twentieth. */
#define LEAST_PAGE_SHRINKAGE 2
#define LEAST_FORMAT_SHRINKAGE 8

struct extract_args {
	struct extract_config source;
	struct cli_strings text_options;
	struct file_args output;
	struct file_sink_config file;
	struct session_config session;
	struct verbosity verbosity;
	bool quiet;
	bool to_stderr;
};

struct extraction {
	struct extract_args *args;
	struct notifier notifier;
	struct tracing tracing;
	struct kept_choice kept;
	struct session *session;
	struct extract_findings findings;
	struct recording_stats stats;
};

#define FIELD(name) offsetof(struct extract_args, name)
#define REFUSED_CHOICE &cli_refused, 0, NULL, "choosing what is traced; give it to start"
#define REFUSED_RECORDING &cli_refused, 0, NULL, "extract only saves what the buffers hold"

static const struct cli_option options[] = {
	{ 's', NULL, &cli_flag, FIELD(source.snapshot), NULL,
	  "take the snapshot buffer, not the live one" },
	{ 'p', NULL, &cli_string, FIELD(source.tracer), "TRACER",
	  "not needed: a latency tracer is noticed" },
	{ 'O', NULL, &cli_strings, FIELD(text_options), "OPTION",
	  "print a latency trace with this option, such as sym-offset" },
	{ 0, "date", &cli_flag, FIELD(source.date), NULL, "have readers print the time of day" },
	{ 0, "ts-offset", &cli_offset, FIELD(session.ts_offset), "N",
	  "have readers add N to every timestamp" },
	{ 0, "lift-kptr-restrict", &cli_flag, FIELD(source.show_symbols), NULL,
	  "lift kernel.kptr_restrict for a moment, to store the symbols" },
	{ 0, "temp", &cli_string, FIELD(file.temp_directory), "DIR",
	  "where an uncompressed file's pages wait" },
	{ 'k', NULL, &cli_ignored_flag, 0, NULL, "not needed: the settings always stay" },
	{ 'q', "quiet", &cli_flag, FIELD(quiet), NULL, "say nothing unless something is wrong" },
	{ 0, "verbose", &cli_verbosity, FIELD(verbosity), "LEVEL", "how much to say on stderr" },
	{ 0, "stderr", &cli_flag, FIELD(to_stderr), NULL, "print the closing line on stderr" },
	{ 0, "debug", &cli_debug, FIELD(verbosity) },

	/* trace-cmd's extract takes these options of record, and they change nothing in the file.
	 */
	{ 'b', NULL, &cli_ignored_value, 0, "SIZE" },
	{ 'i', NULL, &cli_ignored_flag },
	{ 'r', NULL, &cli_ignored_value, 0, "PRIORITY" },
	{ 'T', NULL, &cli_ignored_flag },
	{ 0, "cmdlines-size", &cli_ignored_value, 0, "COUNT" },
	{ 0, "func-stack", &cli_ignored_flag },
	{ 0, "max-graph-depth", &cli_ignored_value, 0, "DEPTH" },
	{ 0, "no-filter", &cli_ignored_flag },
	{ 0, "nofifos", &cli_ignored_flag },
	{ 0, "nosplice", &cli_ignored_flag },
	{ 0, "notimeout", &cli_ignored_flag },
	{ 0, "poll", &cli_ignored_flag },
	{ 0, "subbuf-size", &cli_ignored_value, 0, "SIZE" },
	{ 0, "tsync-interval", &cli_ignored_value, 0, "TIME" },

	{ 'c', NULL, REFUSED_CHOICE },
	{ 'f', NULL, REFUSED_CHOICE },
	{ 'F', NULL, REFUSED_CHOICE },
	{ 'g', NULL, REFUSED_CHOICE },
	{ 'l', NULL, REFUSED_CHOICE },
	{ 'n', NULL, REFUSED_CHOICE },
	{ 'P', NULL, REFUSED_CHOICE },
	{ 0, "module", REFUSED_CHOICE },
	{ 'N', NULL, REFUSED_RECORDING },
	{ 0, "by-comm", REFUSED_RECORDING },
	{ 0, "daemonize", REFUSED_RECORDING },
	{ 0, "fork", REFUSED_RECORDING },
	{ 0, "name", REFUSED_RECORDING },
	{ 0, "proc-map", REFUSED_RECORDING },
	{ 0, "profile", REFUSED_RECORDING },
	{ 0, "proxy", REFUSED_RECORDING },
	{ 0, "tsc2nsec", REFUSED_RECORDING },
	{ 0, "user", REFUSED_RECORDING },
	{ 0 },
};

static const struct cli_group groups[] = {
	{ "Buffers", buffer_choice_options, FIELD(source.buffers) },
	{ "The file", file_options, FIELD(output) },
	{ "Options", options, 0 },
	{ 0 },
};

static struct error *measure_room(const struct file_sink_config *file, uint64_t *room)
{
	scoped(output_file) struct output_file *output = NULL;
	struct rlimit limit;

	*room = UINT64_MAX;
	TRY(output_file_open(file->path, file->owner, NULL, &output));
	if (output->discards)
		return NULL;
	*room = output_file_room(output);
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY)
		*room = MIN(*room, limit.rlim_cur);
	return NULL;
}

/* Reading consumes, so an event that turns out not to fit would be lost. */
static struct error *check_room(const struct extraction *x, uint64_t room)
{
	const struct file_sink_config *file = &x->args->file;
	uint64_t needed = file->format.compression == COMPRESSION_NONE || file->is_irreplaceable
				  ? x->findings.bytes + ROOM_FOR_FORMATS
				  : x->findings.bytes / LEAST_PAGE_SHRINKAGE +
					    ROOM_FOR_FORMATS / LEAST_FORMAT_SHRINKAGE;

	/* A previous boot's events are written twice. */
	if (file->is_irreplaceable)
		needed += x->findings.bytes / LEAST_PAGE_SHRINKAGE;
	if (needed <= room)
		return NULL;
	return error_new(ERR_LIMIT,
			 "%s may need %s, and there is room for %s; nothing was taken, so choose "
			 "another place with -o",
			 file->path, describe_size(needed).text, describe_size(room).text);
}

/* All that can fail. It consumes no event, and replaces no file. */
static struct error *prepare(struct extraction *x)
{
	struct extract_args *args = x->args;
	struct source *source;
	struct sink *sink;
	uint64_t room;

	args->session.notifier = &x->notifier;
	TRY(session_create(&args->session, &x->session));
	TRY(measure_room(&args->file, &room));
	TRY(extract_source_create(&args->source, &x->tracing, &x->findings, &source));
	TRY(session_add_source(x->session, source));
	args->file.is_irreplaceable = x->findings.is_previous_boot;
	TRY(file_sink_create(&args->file, &x->notifier, &sink));
	session_set_sink(x->session, sink);
	extract_source_set_sink(source, sink);
	TRY(session_setup(x->session));
	return check_room(x, room);
}

static bool is_interrupted(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1);
}

static void print_losses(const struct recording_stats *stats)
{
	auto_buf struct buf line = { 0 };
	const char *text;

	array_for_each(stream, &stats->streams) {
		if (!stream->counts.lost)
			continue;
		line.len = 0;
		stats_print_loss(stream, &line);
		print_message(buf_string(&line));
	}
	for (enum gap_cause cause = GAP_NONE; (text = counts_next_cause(&stats->counts, &cause));)
		print_message(text);
	if (stats->counts.lost > stats->counts.missing)
		print_message("to keep more, start the trace with a larger buffer, as with "
			      "'flyrec start -b 64M'");
}

static int closing_line_fd(const struct extract_args *args)
{
	return args->to_stderr || dialect()->reports_on_stderr ? STDERR_FILENO : STDOUT_FILENO;
}

static void print_closing_line(const struct extraction *x)
{
	auto_buf struct buf line = { 0 };

	stats_print_closing_line(&x->stats, x->args->file.path,
				 x->findings.is_previous_boot ? " of the previous boot" : "",
				 &line);
	print_line(closing_line_fd(x->args), buf_string(&line));
}

static struct error *extract_buffers(struct extraction *x)
{
	TRY(prepare(x));
	if (is_interrupted())
		return error_os(EINTR, "nothing was taken");
	TRY(session_publish(x->session));
	TRY(session_start(x->session));
	TRY(session_stop(x->session));
	TRY(session_count(x->session, &x->stats));
	if (!x->args->quiet)
		print_closing_line(x);
	print_losses(&x->stats);
	return NULL;
}

static struct error *extract(struct extraction *x)
{
	const struct extract_args *args = x->args;

	TRY(tracing_open(&x->tracing, &x->notifier));
	TRY(kept_choose(&x->tracing, &args->source, &x->kept));
	if (x->kept.takes_buffers)
		TRY(extract_buffers(x));
	if (x->kept.paths.names.count && (args->source.date || args->session.ts_offset))
		print_message(
			"--date and --ts-offset do not apply to the events of a killed recording");
	return kept_save(&x->kept, &args->output, &x->notifier, closing_line_fd(args), args->quiet);
}

/* Once events are taken, they exist only here: the file is finished whatever signal comes. */
static void hold_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
}

static struct error *run(void *argument, char **operands, int *status)
{
	struct extract_args *args = argument;
	struct extraction x = { args, stderr_notifier(&args->verbosity), .tracing.dir = -1 };

	(void)status;
	if (*operands)
		return error_new(ERR_USAGE, "extract takes no operand; to name the file, use -o %s",
				 *operands);
	TRY(file_args_validate(&args->output));
	args->file.path = args->output.path;
	args->file.format = args->output.format;
	args->file.owner = args->output.owner;
	args->source.text_options = args->text_options.list.items;
	args->source.text_option_count = args->text_options.list.count;
	args->source.buffers.top |=
		args->source.buffers.all_instances && dialect()->all_includes_top;
	TRY(occupy_standard_descriptors());
	hold_signals();

	struct error *err = extract(&x);

	free(x.stats.streams.items);
	string_list_release(&x.kept.paths);
	err = error_first(err, session_close(x.session));
	err = error_first(err, tracing_close(&x.tracing));
	if (!err && x.findings.is_killed)
		undo_killed_runs(&x.notifier);
	return err;
}

static void release(void *argument)
{
	struct extract_args *args = argument;

	buffer_choice_release(&args->source.buffers);
	free((void *)args->text_options.list.items);
}

const struct cli_command cmd_extract = {
	.name = "extract",
	.summary = "save what the kernel's buffers hold into a trace.dat",
	.operands = "",
	.groups = groups,
	.args_size = sizeof(struct extract_args),
	.run = run,
	.release = release,
};
