// SPDX-License-Identifier: MIT
/* The life of the ftrace source, from setup to restoring the machine. */
#include <sched.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/lines.h"
#include "format/recording-info.h"
#include "kernel/pid-filter.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"
#include "sources/ftrace/proc-maps.h"
#include "sources/ftrace/stream.h"

struct error *ftrace_resolve_request(struct ftrace_source *ftrace)
{
	bool has_pids = ftrace->context.workload;

	TRY(ftrace_list_buffers(ftrace));
	array_for_each(buffer, &ftrace->buffers)
		has_pids |= buffer->followed.list.count != 0;
	if (ftrace->config->proc_maps && !has_pids)
		return error_new(ERR_USAGE, "--proc-map needs a command or -P");
	TRY(tracing_open(&ftrace->tracing, ftrace->context.notifier));
	ftrace->tracing.pid_map = ftrace->context.pid_map;
	TRY(ftrace_create_probes(ftrace));
	TRY(event_list_load(&ftrace->events, &ftrace->tracing));
	ftrace->needs_format = calloc(ftrace->events.events.count + 1, sizeof(bool));
	if (!ftrace->needs_format)
		return error_nomem();
	array_for_each(buffer, &ftrace->buffers)
		TRY(ftrace_select_events(ftrace, buffer));
	return NULL;
}

static bool leaves_children_out(const struct ftrace_source *ftrace,
				const struct ftrace_buffer *buffer)
{
	const struct ftrace_words *options = &buffer->config->options;

	return buffer->followed.list.count && !ftrace->config->follow_children &&
	       !ftrace_has_command_syscalls(ftrace, buffer) &&
	       !ftrace_words_have(options, "event-fork") &&
	       !ftrace_words_have(options, "function-fork");
}

/* With --private, the side instance sees no task that the recording does not follow. */
static struct error *watch_tasks(struct ftrace_source *ftrace)
{
	struct journal *journal = ftrace->tracing.journal;
	auto_pid_list struct pid_list only = { 0 };
	struct task_names *names = ftrace->context.task_names;
	struct followed_tasks followed = { &only };
	bool follows_all = false;

	array_for_each(buffer, &ftrace->buffers) {
		follows_all |= !buffer->followed.list.count;
		followed.has_children |=
			buffer->followed.list.count && !leaves_children_out(ftrace, buffer);
		array_for_each(pid, &buffer->followed.list)
			TRY(pid_list_add(&only, *pid));
	}
	/* Where events are printed as they come, a waker's name cannot wait for a checkpoint. */
	names->follows_all = follows_all || ftrace->context.is_watched || ftrace->config->continues;
	ftrace->watch_begin = journal_mark(journal);
	TRY(error_wrap(task_watch_open(&ftrace->watch, &ftrace->tracing,
				       ftrace->context.metadata->abi, buf_string(&ftrace->clock),
				       names, followed, ftrace->config->is_private && !follows_all),
		       "following the names of tasks"));
	TRY(task_watch_follow(&ftrace->watch, &only));
	TRY(trigger_watch_open(ftrace));
	ftrace->watch_end = journal_mark(journal);
	return NULL;
}

/* A function tracer slows the whole kernel down, even while tracing is off. */
static struct error *prepare_symbols(struct ftrace_source *ftrace)
{
	warn_if_failed(ftrace->context.notifier, ftrace_note_modules(ftrace));
	/* The kernel puts the names into a latency trace itself. */
	if (ftrace->buffers.count == 1 && ftrace_latency_buffer(ftrace))
		return NULL;
	TRY(ftrace_open_symbols(ftrace));
	array_for_each(buffer, &ftrace->buffers)
		ftrace->has_symbols |= ftrace_buffer_traces_functions(buffer->config);
	if (ftrace->has_symbols)
		warn_if_failed(ftrace->context.notifier,
			       ftrace_collect_symbols(ftrace, ftrace->context.metadata));
	return NULL;
}

/*
 * The order matters, and the journal reverses it: a tracer runs only while its filters and
 * options are in place. Whatever slows the machine down comes late.
 */
static struct error *configure(struct ftrace_source *ftrace)
{
	TRY(ftrace_check_tracers(ftrace));
	TRY(ftrace_choose_clock(ftrace));
	TRY(ftrace_check_continuity(ftrace));
	TRY(ftrace_set_machine_wide(ftrace));
	array_for_each(buffer, &ftrace->buffers) {
		TRY(ftrace_set_filters(ftrace, buffer));
		TRY(ftrace_replace_functions(ftrace, buffer));
		TRY(ftrace_shape_buffer(ftrace, buffer));
		TRY(ftrace_set_keeping(ftrace, buffer));
		TRY(ftrace_follow_tasks(ftrace, buffer));
	}
	TRY(ftrace_collect_kernel(ftrace));
	TRY(watch_tasks(ftrace));
	array_for_each(buffer, &ftrace->buffers) {
		TRY(ftrace_set_options(ftrace, buffer));
		TRY(ftrace_check_keeping(ftrace, buffer));
	}
	TRY(ftrace_hold_shared_settings(ftrace));
	array_for_each(buffer, &ftrace->buffers) {
		TRY(ftrace_set_triggers(ftrace, buffer));
		TRY(ftrace_set_clock(ftrace, buffer));
	}
	TRY(ftrace_collect_events(ftrace));
	ftrace_collect_block_devices(ftrace);
	TRY(pid_fields_load(&ftrace->watch.pid_fields, ftrace->context.metadata));
	TRY(ftrace_collect_time(ftrace));
	TRY(prepare_symbols(ftrace));
	array_for_each(buffer, &ftrace->buffers)
		TRY(ftrace->config->continues
			    ? ftrace_continue_events(ftrace, buffer)
			    : events_enable(&buffer->instance, &ftrace->events, buffer->enabled));
	array_for_each(buffer, &ftrace->buffers)
		TRY(ftrace_start_tracer(ftrace, buffer));
	warn_if_failed(ftrace->context.notifier, ftrace_collect_arguments(ftrace));
	TRY(ftrace_set_late_timings(ftrace));
	ftrace->settings_end = journal_mark(ftrace->tracing.journal);
	return NULL;
}

static struct error *store_scope(struct ftrace_source *ftrace, const struct ftrace_buffer *buffer,
				 const char *name)
{
	struct buffer_scope scope = { .has_children = !leaves_children_out(ftrace, buffer) };
	struct cpu_set cpus = buffer->config->cpus;
	struct error *err = NULL;

	if (!buffer->config->all_cpus && cpu_set_count(&cpus))
		scope.cpus = &cpus;
	array_for_each(pid, &buffer->followed.list)
		err = err
			      ?: array_append(&scope.pids,
					      pid_map_event_id(ftrace->context.pid_map, *pid));
	err = err ?: buffer_scope_store(ftrace->context.metadata, name, &scope);
	free(scope.pids.items);
	return err;
}

static struct error *open_streams(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	/* It has no pages to read, but a file needs a buffer. */
	bool is_latency = buffer == ftrace_latency_buffer(ftrace);
	const char *name = buffer->config->name && !is_latency ? buffer->config->name : "";
	const char *clock = ftrace->scale.mult ? SCALED_TSC_CLOCK : buf_string(&ftrace->clock);
	const struct child_filter *filter = NULL;
	uint32_t page_size, index;

	if (is_latency && ftrace->buffers.count > 1)
		return NULL;
	if (leaves_children_out(ftrace, buffer) && !ftrace->config->continues) {
		array_for_each(pid, &buffer->followed.list)
			TRY(pid_list_add(&buffer->followed_kernel_ids,
					 pid_map_event_id(ftrace->context.pid_map, *pid)));
		TRY(child_filter_init(&buffer->filter, &ftrace->watch,
				      &buffer->followed_kernel_ids));
		filter = &buffer->filter;
	}
	TRY(instance_page_size(&buffer->instance, &page_size));
	TRY(metadata_add_buffer(ftrace->context.metadata, name, clock, page_size, &index));
	TRY(store_scope(ftrace, buffer, name));
	if (is_latency)
		return NULL;
	TRY(journal_note_events(ftrace->tracing.journal, buffer->instance.name, name));
	TRY(trigger_watch_add_buffer(ftrace, buffer));

	const struct ftrace_stream_config streams = {
		.instance = &buffer->instance,
		.buffer = index,
		.page_size = page_size,
		.tasks = &ftrace->watch,
		.watch = buffer->watch,
		.filter = filter,
		.user_stacks = ftrace->user_stacks,
		.is_read_at_saves = ftrace->config->keeping != KEEP_FLOWING,
	};

	return ftrace_streams_open(&ftrace->source, &streams);
}

static struct error *ftrace_setup(struct source *source, const struct source_context *context)
{
	struct ftrace_source *ftrace = ftrace_of(source);

	ftrace->context = *context;
	TRY(ftrace_resolve_request(ftrace));
	TRY(window_resolve(ftrace));
	TRY(ftrace_acquire_buffers(ftrace));
	TRY(configure(ftrace));
	TRY(window_prepare(ftrace));
	TRY(trigger_watch_enable(ftrace));
	ftrace_open_user_stacks(ftrace);
	array_for_each(buffer, &ftrace->buffers)
		TRY(open_streams(ftrace, buffer));
	TRY(trigger_watch_add_streams(ftrace));
	ftrace_note_idle_top(ftrace);
	TRY(ftrace_survey_tasks(ftrace));
	return task_watch_read_saved(&ftrace->watch);
}

/* A program that records itself through the library follows our threads too. */
static bool would_record_us(const struct ftrace_buffer *buffer)
{
	return !buffer->followed.list.count || pid_list_has(&buffer->followed, getpid());
}

static void warn_if_cannot_exclude(struct ftrace_source *ftrace)
{
	bool matters = ftrace->config->save_triggers.count;

	array_for_each(buffer, &ftrace->buffers)
		matters |=
			would_record_us(buffer) && (!ftrace_needs_every_task(ftrace, buffer) ||
						    ftrace_buffer_traces_functions(buffer->config));
	if (matters && !pid_filter_can_exclude(&ftrace->tracing))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "flyrec's own threads are traced too, since leaving them out needs Linux "
		       "5.7; --no-filter accepts that");
}

static struct error *ftrace_exclude_threads(struct source *source, const pid_t *tids, size_t count)
{
	struct ftrace_source *ftrace = ftrace_of(source);
	auto_pid_list struct pid_list ours = { 0 };

	/* Even left out, they appear wherever they wake a recorded task or make way for it. */
	TRY(task_watch_learn_process(&ftrace->watch, getpid()));
	if (ftrace->config->record_recorder)
		return NULL;
	for (size_t i = 0; i < count; i++)
		TRY(pid_list_add(&ours, tids[i]));
	warn_if_cannot_exclude(ftrace);
	TRY(trigger_watch_exclude_threads(&ftrace->trigger_watch, &ours));
	TRY(window_exclude_threads(ftrace, &ours));
	array_for_each(buffer, &ftrace->buffers) {
		if (!would_record_us(buffer))
			continue;
		if (!ftrace_needs_every_task(ftrace, buffer))
			TRY(pid_filter_exclude(&buffer->instance, PID_FILTER_EVENTS, &ours));
		if (tracer_traces_functions(ftrace_tracer_of(buffer)))
			TRY(pid_filter_exclude(&buffer->instance, PID_FILTER_FUNCTIONS, &ours));
	}
	return NULL;
}

static struct error *ftrace_start(struct source *source)
{
	struct ftrace_source *ftrace = ftrace_of(source);

	/* The pause that this ends must be seen first. */
	if (ftrace->has_started)
		trigger_watch_poll_buffers(ftrace, false);
	if (ftrace->config->start_on.event && !ftrace->has_started)
		TRY(window_await_start(ftrace));
	else
		array_for_each(buffer, &ftrace->buffers)
			TRY(instance_switch(&buffer->instance, true));
	if (!ftrace->has_started) {
		array_for_each(buffer, &ftrace->buffers)
			if (buffer->watch)
				buffer_watch_start(buffer->watch, !ftrace->config->start_on.event);
		ftrace_begin_misses(ftrace);
	}
	ftrace->has_started = true;
	return trigger_watch_start(&ftrace->trigger_watch);
}

static struct error *ftrace_collect_slowly(struct source *source, struct metadata *late)
{
	struct ftrace_source *ftrace = ftrace_of(source);

	return ftrace->has_symbols ? NULL : ftrace_collect_symbols(ftrace, late);
}

/* Until its exec, the command is a copy of the recorder. */
static bool runs_our_program(pid_t pid)
{
	struct stat ours, theirs;

	return !stat("/proc/self/exe", &ours) && !stat(process_path(pid, "exe").text, &theirs) &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static struct error *update_proc_maps(struct ftrace_source *ftrace, bool *changed)
{
	const struct source_context *context = &ftrace->context;
	pid_t workload = ftrace->context.workload;

	if (!ftrace->config->proc_maps)
		return NULL;
	if (workload && !runs_our_program(workload))
		TRY(proc_maps_update(context, workload, changed));
	array_for_each(buffer, &ftrace->buffers)
		array_for_each(pid, &buffer->config->pids)
			TRY(proc_maps_update(context, *pid, changed));
	return NULL;
}

/* Whether any stream has handed over pages that nobody has looked at. */
static bool has_spliced_pages(const struct source *source)
{
	array_for_each(stream, &source->streams)
		if (ftrace_stream_of(*stream)->awaits_review)
			return true;
	return false;
}

static struct error *ftrace_checkpoint(struct source *source, bool *changed)
{
	struct ftrace_source *ftrace = ftrace_of(source);

	trigger_watch_poll_buffers(ftrace, true);
	if (ftrace->context.is_watched)
		TRY(ftrace_follow_modules(ftrace, changed));
	TRY(update_proc_maps(ftrace, changed));
	TRY(user_stacks_follow(ftrace->user_stacks));
	TRY(ftrace_checkpoint_latency(ftrace, changed));
	TRY(ftrace_mark_dropped_tasks(ftrace, false));
	return task_watch_update(&ftrace->watch, ftrace->config->keeping == KEEP_OLDEST ||
							 has_spliced_pages(source));
}

static struct error *ftrace_idle_tick(struct source *source)
{
	struct ftrace_source *ftrace = ftrace_of(source);
	bool needs_all = ftrace->has_started && ftrace->config->keeping != KEEP_NEWEST;
	bool changed;

	if (needs_all)
		return ftrace_checkpoint(source, &changed);
	trigger_watch_poll_buffers(ftrace, true);
	TRY(user_stacks_follow(ftrace->user_stacks));
	TRY(ftrace_mark_dropped_tasks(ftrace, false));
	return task_watch_idle_tick(&ftrace->watch, ftrace->config->window_ns);
}

static struct error *ftrace_catch_up(struct source *source, uint64_t ts)
{
	(void)ts;
	trigger_watch_poll_buffers(ftrace_of(source), true);
	array_for_each(buffer, &ftrace_of(source)->buffers)
		if (buffer->watch)
			buffer_watch_look_for_triggers(buffer->watch);
	array_for_each(stream, &source->streams)
		ftrace_stream_of(*stream)->account.save_is_due = true;
	return ftrace_mark_dropped_tasks(ftrace_of(source), true);
}

static struct error *ftrace_poll_triggers(struct source *source, bool is_readable,
					  struct triggers *triggers)
{
	TRY(trigger_watch_poll(ftrace_of(source), is_readable, triggers));
	return window_look(ftrace_of(source), triggers);
}

static struct error *ftrace_read_clock(struct source *source, uint64_t *ns)
{
	struct ftrace_source *ftrace = ftrace_of(source);
	struct cpu_stats stats;

	/* A CPU that has never been online has no clock. */
	TRY(cpu_stats_read(&ftrace->buffers.items[0].instance, MAX(sched_getcpu(), 0), &stats));
	if (!stats.now_is_ns)
		return error_new(ERR_USAGE,
				 "the clock %s does not count nanoseconds, so it cannot measure a "
				 "window; choose another, as with -C mono",
				 buf_string(&ftrace->clock));
	*ns = stats.now + NSEC_PER_USEC;
	return NULL;
}

static struct error *ftrace_relate_clock(struct source *source, clockid_t other,
					 struct clock_relation *out)
{
	return trace_clock_relate(&ftrace_of(source)->buffers.items[0].instance, other, out);
}

static bool ftrace_has_ended(struct source *source)
{
	if (ftrace_has_hit_stop(ftrace_of(source)))
		return true;
	array_for_each(buffer, &ftrace_of(source)->buffers) {
		if (!buffer->followed.list.count)
			return false;
		array_for_each(pid, &buffer->followed.list)
			if (!process_has_ended(*pid))
				return false;
	}
	return true;
}

static struct error *stop_buffer(struct ftrace_buffer *buffer, bool is_waiting, bool has_closed)
{
	const struct cpu_set none = { 0 };

	if (buffer->watch)
		buffer_watch_stop(buffer->watch);
	buffer->was_stopped = !is_waiting && !has_closed && !instance_is_on(&buffer->instance);
	/* A traceon trigger would switch it on again, but cannot give it back its CPUs. */
	if (is_waiting || ftrace_buffer_mentions(buffer->config, "traceon"))
		TRY(instance_set_cpus(&buffer->instance, &none));
	return instance_switch(&buffer->instance, false);
}

static struct error *ftrace_stop(struct source *source)
{
	struct ftrace_source *ftrace = ftrace_of(source);
	bool is_waiting = window_is_waiting(ftrace), has_closed = window_has_closed(ftrace);
	struct error *err = ftrace_mark_dropped_tasks(ftrace, true);

	array_for_each(buffer, &ftrace->buffers)
		err = error_first(err, stop_buffer(buffer, is_waiting, has_closed));
	err = error_first(err, ftrace_streams_note_stop(source));
	ftrace_end_misses(ftrace);
	window_finish(ftrace);
	/* Histograms go on counting while tracing is off. */
	array_for_each(buffer, &ftrace->buffers)
		err = error_first(err, ftrace_read_histograms(ftrace, buffer));
	return err;
}

static void show_histograms(const struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct lines lines = lines_of(&buffer->histograms);

	for (const char *line; (line = lines_next(&lines));)
		if (*line && strcmp(line, "#"))
			notify(ftrace->context.notifier, NOTICE_WARNING, "%s", line);
}

static struct error *ftrace_finish(struct source *source)
{
	struct ftrace_source *ftrace = ftrace_of(source);
	const struct source_context *context = &ftrace->context;
	bool changed;

	warn_if_failed(context->notifier, ftrace_collect_misses(ftrace));
	array_for_each(buffer, &ftrace->buffers) {
		show_histograms(ftrace, buffer);
		if (buffer->was_stopped && tracer_measures_noise(ftrace_tracer_of(buffer)))
			notify(context->notifier, NOTICE_WARNING,
			       "tracing was switched off before the end, as %s does above its limit",
			       ftrace_tracer_of(buffer));
		/* They count since the start, which says nothing of a window. */
		if (buffer != ftrace_latency_buffer(ftrace) &&
		    ftrace->config->keeping == KEEP_FLOWING)
			warn_if_failed(context->notifier, ftrace_collect_counts(ftrace, buffer));
	}
	warn_if_failed(context->notifier, ftrace_follow_modules(ftrace, &changed));
	ftrace_collect_block_devices(ftrace);
	/* Someone may have set the option meanwhile. A failure was reported in setup. */
	error_free(ftrace_collect_arguments(ftrace));
	warn_if_failed(context->notifier, update_proc_maps(ftrace, &changed));
	if (ftrace->config->proc_maps && context->workload &&
	    !proc_maps_has(context, context->workload))
		notify(context->notifier, NOTICE_WARNING,
		       "--proc-map: the command ended before its address map could be read");
	ftrace_warn_of_missed_markers(ftrace);
	context->task_names->has_unseen_events |= has_spliced_pages(source);
	return error_first(
		error_first(ftrace_finish_latency(ftrace), task_watch_finish(&ftrace->watch)),
		ftrace_streams_check_drained(source));
}

static void keep_settings(struct ftrace_source *ftrace)
{
	journal_forget(ftrace->tracing.journal, 0, ftrace->watch_begin);
	journal_forget(ftrace->tracing.journal, ftrace->watch_end, ftrace->settings_end);
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->instance.is_ours &&
		    (!buffer->config->name || ftrace_has_command_syscalls(ftrace, buffer)))
			notify(ftrace->context.notifier, NOTICE_WARNING,
			       "-k: the settings stay in the instance %s", buffer->instance.name);
	if (ftrace->probes.events.count)
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "-k: the probes stay in the system %s",
		       event_own_system(&ftrace->tracing).text);
}

static struct error *ftrace_destroy(struct source *source)
{
	struct ftrace_source *ftrace = ftrace_of(source);

	ftrace_streams_close(source);
	user_stacks_close(ftrace->user_stacks);
	task_watch_close(&ftrace->watch);
	block_devices_release(&ftrace->block_devices);
	trigger_watch_close(&ftrace->trigger_watch);
	window_close(&ftrace->window);
	free(source->trigger_fds.items);
	array_for_each(buffer, &ftrace->buffers) {
		buffer_watch_free(buffer->watch);
		/* A trace that was to be continued runs on if the setup has failed. */
		if (buffer->instance.switch_fd >= 0 &&
		    (ftrace->has_started || !ftrace->config->continues))
			error_free(instance_switch(&buffer->instance, false));
		instance_unpin(&buffer->instance);
	}
	if (ftrace->config->keep && ftrace->has_started)
		keep_settings(ftrace);

	/* The claims last until the buffers are as they were. */
	struct error *err = tracing_close(&ftrace->tracing);

	array_for_each(buffer, &ftrace->buffers) {
		instance_close(&buffer->instance);
		pid_list_release(&buffer->followed);
		pid_list_release(&buffer->followed_kernel_ids);
		buf_release(&buffer->histograms);
		buf_release(&buffer->old_tracer);
		free(buffer->named);
		free(buffer->enabled);
		free(buffer->filtered);
		free(buffer->sets);
	}
	free(ftrace->buffers.items);
	free(ftrace->needs_format);
	event_list_release(&ftrace->events);
	ftrace_release_probes(&ftrace->probes);
	buf_release(&ftrace->clock);
	buf_release(&ftrace->modules);
	fd_leave_scope(&ftrace->kallsyms_fd);
	free(ftrace);
	return err;
}

static const struct source_ops ftrace_ops = {
	.setup = ftrace_setup,
	.exclude_threads = ftrace_exclude_threads,
	.start = ftrace_start,
	.collect_slowly = ftrace_collect_slowly,
	.checkpoint = ftrace_checkpoint,
	.idle_tick = ftrace_idle_tick,
	.catch_up = ftrace_catch_up,
	.poll_triggers = ftrace_poll_triggers,
	.read_clock = ftrace_read_clock,
	.relate_clock = ftrace_relate_clock,
	.has_ended = ftrace_has_ended,
	.stop = ftrace_stop,
	.name_addresses = ftrace_name_addresses,
	.finish = ftrace_finish,
	.destroy = ftrace_destroy,
};

struct error *ftrace_check_access(void)
{
	struct tracing tracing;
	struct error *err = tracing_open_as_is(&tracing, NULL, W_OK);

	return error_first(err, tracing_close(&tracing));
}

struct error *ftrace_source_create(const struct ftrace_config *config, struct source **out)
{
	TRY(ftrace_config_check(config));

	struct ftrace_source *ftrace = malloc(sizeof(*ftrace));

	if (!ftrace)
		return error_nomem();
	*ftrace = (struct ftrace_source){
		.source.ops = &ftrace_ops,
		.source.kernel_ids = KERNEL_IDS_NEEDED,
		.config = config,
		.tracing.dir = -1,
		.watch = TASK_WATCH_CLOSED,
		.trigger_watch = { INSTANCE_CLOSED, .pipe_fd = -1 },
		.window.trigger_instance = INSTANCE_CLOSED,
		.kallsyms_fd = -1,
	};
	*out = &ftrace->source;
	return NULL;
}
