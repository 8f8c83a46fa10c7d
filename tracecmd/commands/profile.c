// SPDX-License-Identifier: MIT
/*
 * flyrec profile: a recording that is added up as it goes, and stores no event.
 *
 * One thread reads the stream sink's batches into the profile until the last. The main thread
 * touches the profile only after it has joined that one.
 */
#include "options/profile.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "commands/commands.h"
#include "options/file.h"
#include "process/recorder.h"
#include "process/result-file.h"
#include "session/sinks/stream-sink.h"
#include "session/worker.h"

struct profile_args {
	struct record_args record;
	struct task_profile_options options;
	const char *path; /* of -o, or NULL */
	bool to_stderr;

	struct destination destination;
	struct stream_sink *stream_sink;
	struct worker reader;
	int stop_fd; /* ends the reader once no batch is left */
	atomic_bool has_failed;

	struct error *failure;
	struct trace *trace;
	struct scan scan;
	struct task_profile *profile;
	/* The scan keeps the catalog that it began with, and the latest has the best symbols. */
	struct catalog *other_catalog;
};

#define FIELD(f) offsetof(struct profile_args, f)

static const struct cli_option output_options[] = {
	{ 'o', NULL, &cli_output_path, FIELD(path), "FILE", "write the profile to FILE" },
	{ 0, "stderr", &cli_flag, FIELD(to_stderr), NULL,
	  "print it on stderr, so that stdout is the command's alone" },
	{ 0 },
};

static struct profile_args *args_of(struct destination *destination)
{
	return container_of(destination, struct profile_args, destination);
}

static struct error *read_batch(struct profile_args *args, bool *is_last)
{
	struct stream_batch batch;
	struct error *err = stream_sink_next_batch(args->stream_sink, &batch);

	if (batch.old_catalog) {
		catalog_free(args->other_catalog);
		args->other_catalog = batch.trace->catalog;
		batch.trace->catalog = batch.old_catalog;
	}
	TRY(err);
	if (!args->profile) {
		args->trace = batch.trace;
		TRY(scan_start(&args->scan, &args->trace, 1, batch.timeline, NULL));
		TRY(task_profile_create(&args->scan, &args->options, &args->profile));
	}
	*is_last = batch.is_last;
	return task_profile_read_more(args->profile);
}

static struct error *read_batches(struct profile_args *args)
{
	struct pollfd polls[] = { { stream_sink_fd(args->stream_sink), POLLIN },
				  { args->stop_fd, POLLIN } };

	for (bool is_last = false; !is_last;) {
		int ready = poll(polls, ARRAY_SIZE(polls), -1);

		if (ready < 0 && errno != EINTR)
			return error_os(errno, "poll");
		if (ready > 0 && !polls[0].revents)
			return error_new(ERR_LIMIT,
					 "the recording did not end in order, so there is "
					 "no profile");
		if (ready > 0)
			TRY(read_batch(args, &is_last));
	}
	return NULL;
}

static void read_recording(struct worker *reader)
{
	struct profile_args *args = container_of(reader, struct profile_args, reader);

	args->failure = read_batches(args);
	args->has_failed = args->failure != NULL;
}

static struct error *start_reader(struct destination *destination, struct session *session,
				  const struct notifier *notifier, struct sink **out)
{
	struct profile_args *args = args_of(destination);

	(void)session;
	args->options.notifier = notifier;
	args->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (args->stop_fd < 0)
		return error_os(errno, "eventfd");
	TRY(stream_sink_create(&args->stream_sink));
	TRY(worker_create(&args->reader, "flyrec-profile", read_recording));
	*out = stream_sink_base(args->stream_sink);
	(*out)->tid = args->reader.tid;
	worker_start(&args->reader);
	return NULL;
}

static void join_reader(struct profile_args *args)
{
	if (args->stop_fd >= 0)
		eventfd_write(args->stop_fd, 1);
	worker_join(&args->reader);
}

static bool reader_has_failed(struct destination *destination)
{
	return args_of(destination)->has_failed;
}

static struct error *write_profile(void *profile, int fd, const char *name)
{
	struct text_output output = text_output_to(fd);

	(void)name;
	return task_profile_write(profile, &output);
}

static struct error *print_profile(const struct profile_args *args)
{
	auto_error struct error *err =
		write_profile(args->profile, args->to_stderr ? STDERR_FILENO : STDOUT_FILENO, NULL);

	/* A reader that has seen enough is no failure. */
	return err && error_errno(err) == EPIPE ? NULL : take_ptr(&err);
}

static struct error *deliver(struct destination *destination)
{
	struct profile_args *args = args_of(destination);

	join_reader(args);
	TRY(take_ptr(&args->failure));
	if (stream_sink_was_full(args->stream_sink))
		destination->slowness = "the profile did not keep up; select fewer events, or use "
					"'flyrec record --profile'";
	TRY(task_profile_finish(args->profile));
	if (args->other_catalog)
		SWAP(args->trace->catalog, args->other_catalog);
	if (!args->path || !strcmp(args->path, "-"))
		return print_profile(args);

	struct error *err = write_result(
		args->path, &(struct inputs){ .traces = { &args->trace, 1 } },
		args->options.notifier, (struct result_writer){ write_profile, args->profile });

	/* The events are gone, so this is the only copy. */
	return err ? error_first(err, print_profile(args)) : NULL;
}

static struct error *run(void *arguments, char **command, int *status)
{
	struct profile_args *args = arguments;
	struct notifier notifier = stderr_notifier(&args->record.verbosity);
	struct recorder recorder;

	TRY(record_args_refuse_latency_tracers(&args->record));
	TRY(check_result_path(args->path, &notifier));
	args->record.to_stderr = args->to_stderr;
	args->record.prints_result = true;
	args->destination = (struct destination){ start_reader, reader_has_failed, deliver };
	*status = recorder_run(&recorder, &args->record, &args->destination, command);
	join_reader(args);
	return NULL;
}

static void init(void *arguments)
{
	struct profile_args *args = arguments;

	record_args_init(&args->record);
	args->record.sources.ftrace.top.is_profiled = true;
	args->stop_fd = -1;
}

static void release(void *arguments)
{
	struct profile_args *args = arguments;

	error_free(args->failure);
	task_profile_free(args->profile);
	scan_release(&args->scan);
	catalog_free(args->other_catalog);
	stream_sink_free(args->stream_sink);
	fd_leave_scope(&args->stop_fd);
	record_args_release(&args->record);
}

const struct cli_command cmd_profile = {
	.name = "profile",
	.summary = "count and time each task's events as they happen",
	.operands = "[COMMAND [ARGUMENT]...]",
	.groups =
		(const struct cli_group[]){
			{ "The layout", profile_layout_options, FIELD(options) },
			{ "The output", output_options },
			SOURCE_GROUPS(FIELD(record.sources)),
			{ "The recorder", recorder_options, FIELD(record) },
			{ NULL, fileless_options },
			{ 0 },
		},
	.args_size = sizeof(struct profile_args),
	.init = init,
	.run = run,
	.release = release,
};
