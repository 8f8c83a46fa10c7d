// SPDX-License-Identifier: MIT
#include "kernel/reset.h"

#include <errno.h>
#include <fcntl.h>

#include "base/io.h"
#include "kernel/attachments.h"
#include "kernel/cpu-buffer.h"
#include "kernel/event-directories.h"
#include "kernel/events.h"
#include "kernel/persistent.h"
#include "kernel/setting.h"
#include "kernel/snapshot.h"
#include "kernel/tracer.h"

/*
 * Nearly every write here waits for RCU, and some give a top buffer that was never used its real
 * size. So each step looks first, and writes only what is not as it should be.
 */

struct reset {
	struct tracing *tracing;
	unsigned int kept_kinds;
	struct error *first_failure;
	/* What goes on in any buffer, once the targets' tracers are off. */
	bool has_recording;
	bool has_function_tracer;
	bool has_graph_tracer;
	bool has_timing_tracer; /* one that heeds tracing_thresh or osnoise/ */
	/* The top buffer is a target, or one that ran such a tracer. */
	bool owns_limits;
};

static void note(struct reset *reset, const struct instance *instance, struct error *err)
{
	if (!err)
		return;
	err = error_wrap(err, "%s", buffer_title(instance->name).text);
	if (reset->first_failure)
		warn_if_failed(reset->tracing->notifier, err);
	else
		reset->first_failure = err;
}

/* A file that the kernel lacks, or will not show, is left alone. */
static struct error *put_back_at(int dir, const char *file, const char *value)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf present = { 0 };

	TRY(setting_read_optional(dir, file, &text));
	if (!text.len)
		return NULL;
	setting_parse(file, &text, &present);
	return strcmp(buf_string(&present), value) ? setting_write(dir, file, value) : NULL;
}

static struct error *put_back(const struct instance *instance, const char *file, const char *value)
{
	return put_back_at(instance->dir, file, value);
}

static bool runs_timing_tracer(int dir, const char *file)
{
	auto_buf struct buf tracer = { 0 };
	auto_error struct error *err = setting_read(dir, file, &tracer);

	return !err && (tracer_is_latency(tracer.data) || tracer_measures_noise(tracer.data) ||
			!strcmp(tracer.data, "function_graph"));
}

/* A list whose tasks have all ended prints nothing, yet lets no task through. */
static struct error *empty_pid_list(const struct instance *instance, const char *file)
{
	auto_buf struct buf text = { 0 };
	auto_error struct error *unreadable = read_file(instance->dir, file, &text);

	if (unreadable || !strcmp(buf_string(&text), "no pid\n"))
		return NULL;
	return setting_write(instance->dir, file, "");
}

static struct error *stop_tracer(const struct instance *instance)
{
	struct error *err = put_back(instance, "current_tracer", "nop");

	if (err && error_errno(err) == EBUSY)
		return error_advise(err, "a program is reading trace_pipe, so the tracer stays, "
					 "with its filters and with tracing off");
	return err;
}

/* Triggers and function commands go before the events that they could enable again. */
static void silence(struct reset *reset, const struct instance *instance)
{
	reset->owns_limits |=
		!*instance->name || runs_timing_tracer(instance->dir, "current_tracer");
	note(reset, instance, put_back(instance, "tracing_on", "0"));
	note(reset, instance, stop_tracer(instance));
	note(reset, instance, triggers_remove_all(instance));
	note(reset, instance, function_commands_remove_all(instance));
	note(reset, instance, put_back(instance, "events/enable", "0"));
	/* A traceon trigger may have fired meanwhile. */
	note(reset, instance, put_back(instance, "tracing_on", "0"));
}

static struct error *survey(struct reset *reset)
{
	const struct tracing *tracing = reset->tracing;
	auto_string_list struct string_list buffers = { 0 };

	TRY(buffer_list_all(&buffers));
	array_for_each(name, &buffers.names) {
		struct short_text file = buffer_path(*name, "current_tracer");

		reset->has_recording |= buffer_is_held(tracing, *name);
		reset->has_function_tracer |= setting_is(tracing->dir, file.text, "function");
		reset->has_graph_tracer |= setting_is(tracing->dir, file.text, "function_graph");
		reset->has_timing_tracer |= runs_timing_tracer(tracing->dir, file.text);
	}
	return NULL;
}

/* One write, and one wait, takes the filters off all the events of a system. */
static struct error *clear_system_filters(const struct instance *instance, const char *system)
{
	auto_string_list struct string_list events = { 0 };
	auto_buf struct buf text = { 0 };

	TRY(event_directories_list_events(instance->tracing, instance->name, system, &events));
	array_for_each(name, &events.names) {
		struct event_name event = { system, *name };

		TRY(setting_read_optional(instance->dir, event_file(&event, "filter").text, &text));
		if (text.len && strcmp(text.data, "none\n"))
			return setting_write(instance->dir, strf("events/%s/filter", system).text,
					     "0");
	}
	return NULL;
}

static struct error *clear_event_filters(const struct instance *instance)
{
	auto_string_list struct string_list systems = { 0 };

	TRY(event_directories_list_systems(instance->tracing, instance->name, &systems));
	array_for_each(system, &systems.names)
		TRY(clear_system_filters(instance, *system));
	return NULL;
}

static struct error *clear_function_filters(const struct reset *reset,
					    const struct instance *instance)
{
	/* Unfiltered, it would bring the next tracer to a crawl. Other buffers may share it. */
	if (!reset->has_function_tracer || function_options_are_per_buffer())
		TRY(put_back(instance, FUNCTION_STACKS, "0"));
	TRY(put_back(instance, "set_ftrace_filter", ""));
	TRY(put_back(instance, "set_ftrace_notrace", ""));
	TRY(empty_pid_list(instance, "set_ftrace_pid"));
	TRY(empty_pid_list(instance, "set_ftrace_notrace_pid"));
	/* Only the top buffer has these, but they steer every buffer's tracer. */
	if (reset->has_graph_tracer)
		return NULL;
	TRY(put_back(instance, "set_graph_function", ""));
	TRY(put_back(instance, "set_graph_notrace", ""));
	return put_back(instance, "max_graph_depth", "0");
}

static struct error *restore_settings(struct instance *instance)
{
	static const char *const zeroed[] = {
		"options/stacktrace",	 "options/userstacktrace", "options/event-fork",
		"options/function-fork", "tracing_max_latency",
	};

	for (size_t i = 0; i < ARRAY_SIZE(zeroed); i++)
		TRY(put_back(instance, zeroed[i], "0"));
	TRY(put_back(instance, "options/function-trace", "1"));
	TRY(empty_pid_list(instance, "set_event_pid"));
	TRY(empty_pid_list(instance, "set_event_notrace_pid"));
	TRY(put_back(instance, "trace_clock", "local"));
	return instance_set_cpus(instance, &instance->tracing->cpus);
}

static struct error *discard_contents(const struct instance *instance)
{
	uint64_t written;

	TRY(instance_count_written(instance, &written));
	if (written)
		TRY(instance_clear(instance));
	if (setting_exists(instance->dir, "error_log"))
		TRY(setting_write(instance->dir, "error_log", ""));
	return snapshot_discard(instance);
}

static struct error *remove_instance(const struct instance *instance)
{
	if (!unlinkat(instance->tracing->dir, strf("instances/%s", instance->name).text,
		      AT_REMOVEDIR))
		return NULL;

	int errnum = errno;
	struct error *err = error_os(errnum, "cannot remove it");

	if (errnum == EBUSY && instance_is_persistent(instance) && !instance_is_backup(instance))
		return error_advise(err, "this kernel keeps a persistent buffer; leave out -d");
	return errnum == EBUSY ? error_advise(err, "a program has one of its files open") : err;
}

/* A backup has no settings. The kernel removes it once it is empty. */
static struct error *reset_backup(const struct reset_target *target)
{
	if (target->size)
		return instance_check_writable(target->instance);
	return target->remove ? remove_instance(target->instance)
			      : setting_write(target->instance->dir, "trace", "");
}

static void finish(struct reset *reset, const struct reset_target *target)
{
	struct instance *instance = target->instance;
	bool is_idle = setting_is(instance->dir, "current_tracer", "nop");

	if (instance_is_backup(instance)) {
		note(reset, instance, reset_backup(target));
		return;
	}
	/* Without its filters, a tracer that could not be taken off would trace everything. */
	if (is_idle)
		note(reset, instance, clear_function_filters(reset, instance));
	if (target->remove) {
		struct error *err = remove_instance(instance);

		if (!err)
			return;
		note(reset, instance, err);
	}
	note(reset, instance, clear_event_filters(instance));
	note(reset, instance, restore_settings(instance));
	if (target->size)
		note(reset, instance, error_wrap(instance_resize(instance, target->size), "-b"));
	if (!is_idle)
		return;
	note(reset, instance, discard_contents(instance));
	/* As after boot, so that enabling an event is enough to trace it. */
	note(reset, instance, put_back(instance, "tracing_on", "1"));
}

static struct error *remove_dynamic_events(const struct reset *reset)
{
	auto_buf struct buf text = { 0 };

	if (!reset->has_recording || reset->kept_kinds == DYNAMIC_ALL)
		return dynamic_events_remove_all(reset->tracing, reset->kept_kinds);
	/* The kernel empties every buffer in which a removed event was ever enabled. */
	TRY(setting_read_optional(reset->tracing->dir, "dynamic_events", &text));
	if (text.len)
		notify(reset->tracing->notifier, NOTICE_WARNING,
		       "probes and synthetic events stay, since flyrec is recording in an instance");
	return NULL;
}

/* The machine has one of each. Left set, they would cut the next trace short, or empty it. */
static struct error *lift_limits(const struct tracing *tracing)
{
	static const char *const zeroed[] = {
		"tracing_thresh",
		"osnoise/stop_tracing_us",
		"osnoise/stop_tracing_total_us",
		"osnoise/print_stack",
	};
	uint32_t last_cpu = tracing->cpu_count - 1;

	for (size_t i = 0; i < ARRAY_SIZE(zeroed); i++)
		TRY(put_back_at(tracing->dir, zeroed[i], "0"));
	return put_back_at(tracing->dir, "osnoise/cpus",
			   last_cpu ? strf("0-%u", last_cpu).text : "0");
}

struct error *reset_buffers(struct tracing *tracing, const struct reset_target *targets,
			    size_t count, unsigned int kept_kinds)
{
	struct reset reset = { .tracing = tracing, .kept_kinds = kept_kinds };

	for (size_t i = 0; i < count; i++)
		TRY(buffer_exclude_recordings(targets[i].instance,
					      "a reset would wreck its trace"));
	for (size_t i = 0; i < count; i++)
		if (!instance_is_backup(targets[i].instance))
			silence(&reset, targets[i].instance);

	struct error *err = survey(&reset);

	if (err)
		return error_first(reset.first_failure, err);
	for (size_t i = 0; i < count; i++)
		finish(&reset, &targets[i]);
	for (size_t i = 0; i < count; i++)
		if (!*targets[i].instance->name)
			note(&reset, targets[i].instance, remove_dynamic_events(&reset));
	if (reset.owns_limits && !reset.has_timing_tracer)
		return error_first(reset.first_failure, lift_limits(tracing));
	return reset.first_failure;
}
