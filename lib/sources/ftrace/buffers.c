// SPDX-License-Identifier: MIT
/* Gets hold of the kernel buffers, and gives them their size, CPUs, tasks and clock. */
#include <errno.h>
#include <signal.h>

#include "kernel/buffer-list.h"
#include "kernel/pid-filter.h"
#include "kernel/setting.h"
#include "kernel/snapshot.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

/* Half a buffer is left for the reader to wake up in. */
#define WAKE_PERCENT "50"
/* For each CPU, where a buffer must hold many seconds or has a preset, and no size is given. */
#define HOLDING_SIZE (8 * MiB)
#define HOLDING_SHARE_OF_MEMORY 32

static struct error *choose_tasks(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	if (ftrace->config->only_workload || ftrace_has_command_syscalls(ftrace, buffer)) {
		if (!ftrace->context.workload)
			return error_new(ERR_USAGE,
					 "-F records only the command, and there is none; "
					 "give one, or use -P PID");
		TRY(pid_list_add(&buffer->followed, ftrace->context.workload));
	}
	array_for_each(pid, &buffer->config->pids) {
		if (kill(*pid, 0) && errno == ESRCH)
			return error_new(ERR_USAGE, "-P: there is no process %d", *pid);
		if (!process_is_in_proc(getpid()))
			return error_new(
				ERR_UNSUPPORTED,
				"-P cannot list threads, since /proc is not that of this pid "
				"namespace; mount it, as 'unshare --mount-proc' does");
		TRY(pid_list_add(&buffer->followed, *pid));
	}
	return NULL;
}

static struct error *add_buffer(struct ftrace_source *ftrace,
				const struct ftrace_buffer_config *config)
{
	struct ftrace_buffer *buffer = array_push(&ftrace->buffers);

	if (!buffer)
		return error_nomem();
	buffer->config = config;
	buffer->instance = INSTANCE_CLOSED;
	TRY(choose_tasks(ftrace, buffer));

	const struct ftrace_buffer_config *syscalls = ftrace_split_syscalls(ftrace, buffer);

	return syscalls ? add_buffer(ftrace, syscalls) : NULL;
}

static struct error *list_buffer(struct ftrace_source *ftrace,
				 const struct ftrace_buffer_config *config)
{
	struct ftrace_latency *latency = &ftrace->latency;

	if (ftrace_buffer_is_removed(ftrace->config, config))
		return NULL;
	if (!ftrace_is_recording(ftrace) || !config->tracer || !tracer_is_latency(config->tracer))
		return add_buffer(ftrace, config);
	ftrace_split_latency(latency, config);
	if (ftrace_buffer_records(&latency->event_half))
		TRY(add_buffer(ftrace, &latency->event_half));
	return add_buffer(ftrace, &latency->tracer_half);
}

static bool concerns_top(const struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;

	return ftrace_buffer_records(&config->top) ||
	       (config->continues && !config->instances.count) ||
	       (!ftrace_is_recording(ftrace) &&
		(ftrace_buffer_has_settings(&config->top) || !config->instances.count));
}

struct error *ftrace_list_buffers(struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;

	if (concerns_top(ftrace))
		TRY(list_buffer(ftrace, &config->top));
	else if (ftrace_buffer_has_settings(&config->top))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "what comes before the first -B sets up the top buffer, which records "
		       "nothing here; put such options after the -B that they are for");
	array_for_each(instance, &config->instances)
		TRY(list_buffer(ftrace, instance));
	return NULL;
}

struct error *ftrace_limit_syscall_data(const struct ftrace_source *ftrace,
					struct instance *instance)
{
	if (!ftrace->config->omits_syscall_data)
		return NULL;
	return instance_set_if_present(instance, "syscall_user_buf_size", "0");
}

struct error *ftrace_create_instance(struct ftrace_source *ftrace, struct instance *instance,
				     const char *suffix)
{
	struct tracing *tracing = &ftrace->tracing;

	TRY(instance_create(instance, tracing,
			    strf("flyrec-%s%s", journal_name(tracing->journal), suffix).text));
	/* Even where nothing is stored, whether a filter matches would tell what the data is. */
	return ftrace_limit_syscall_data(ftrace, instance);
}

static bool try_to_set(struct instance *instance, const char *option)
{
	auto_error struct error *err = instance_set(instance, option, "1");

	return !err;
}

/* trace_marker and trace_printk() write to the top buffer, unless the kernel is told otherwise. */
static void redirect_markers(struct instance *instance, enum instance_use use)
{
	bool has_markers = try_to_set(instance, "options/copy_trace_marker");
	/* This one moves instead of copying: never away from a flyrec, or from another instance. */
	bool has_printk = use != INSTANCE_HELD &&
			  setting_is(instance->tracing->dir, PRINTK_OPTION, "1") &&
			  try_to_set(instance, PRINTK_OPTION);
	bool is_left_over = use == INSTANCE_HAS_TRACER || use == INSTANCE_HAS_EVENTS;

	if (has_markers && has_printk)
		return;
	notify(instance->tracing->notifier, NOTICE_WARNING,
	       "what is written with %s%s%s goes to the top buffer, and will not be recorded%s",
	       has_markers ? "" : "trace_marker", has_markers || has_printk ? "" : " and ",
	       has_printk ? "" : "trace_printk()",
	       is_left_over ? "; -K goes on with the trace there, and 'flyrec reset' discards it"
			    : "");
}

struct short_text ftrace_explain_use(const struct instance *instance, enum instance_use use)
{
	static const char *const texts[] = {
		[INSTANCE_HAS_TRACER] = "it has a tracer running",
		[INSTANCE_HAS_EVENTS] = "it has events or triggers enabled",
		[INSTANCE_HAS_READER] = "another program is reading it",
		[INSTANCE_HAS_UNSAVED] = "it holds the events of a killed recording",
		[INSTANCE_HAS_SNAPSHOT] = "it has a snapshot, which a latency tracer would destroy",
	};

	if (use != INSTANCE_HELD)
		return strf("%s", texts[use]);
	return strf("%s is recording there", buffer_holder(instance->tracing, instance->name).text);
}

static struct error *claim(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
			   const char *name, enum instance_use *use)
{
	struct instance *instance = &buffer->instance;

	TRY(instance_open(instance, &ftrace->tracing, name));
	*use = INSTANCE_HAS_SNAPSHOT;
	if (buffer == ftrace_latency_buffer(ftrace) &&
	    setting_is(instance->dir, "current_tracer", "nop") && snapshot_is_allocated(instance))
		return NULL;
	return instance_claim(instance, use);
}

static struct error *acquire_top(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct instance *instance = &buffer->instance;
	enum instance_use use;

	if (ftrace->config->continues)
		return ftrace_take_over(ftrace, buffer, "");
	if (ftrace->config->is_private || ftrace->config->top_use == FTRACE_TOP_NEVER)
		return ftrace_create_instance(ftrace, instance, "");
	TRY(claim(ftrace, buffer, "", &use));
	if (use == INSTANCE_FREE && setting_is(instance->dir, PRINTK_OPTION, "0"))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "trace_printk() writes to an instance that has the option trace_printk_dest, "
		       "and will not be recorded");
	if (use == INSTANCE_FREE)
		return NULL;

	struct short_text reason = ftrace_explain_use(instance, use);

	if (ftrace->config->top_use == FTRACE_TOP_ALWAYS)
		return error_new(ERR_USAGE, "--top: the top buffer is busy, because %s; %s",
				 reason.text,
				 use == INSTANCE_HELD	      ? "end that recording first"
				 : use == INSTANCE_HAS_READER ? "end that program first"
							      : "'flyrec reset' frees it");
	instance_close(instance);
	TRY(ftrace_create_instance(ftrace, instance, ""));
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "the top buffer is busy, because %s; recording in the instance %s instead",
	       reason.text, instance->name);
	redirect_markers(instance, use);
	ftrace_drop_profile_tracer(ftrace, buffer);
	return NULL;
}

static struct error *acquire_named(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct instance *instance = &buffer->instance;
	const char *name = buffer->config->name;
	enum instance_use use = INSTANCE_HELD;

	if (!instance_exists(&ftrace->tracing, name))
		return instance_create(instance, &ftrace->tracing, name);
	if (ftrace->config->continues)
		return ftrace_take_over(ftrace, buffer, name);
	if (ftrace->config->is_private && !buffer_is_held(&ftrace->tracing, name))
		return error_new(ERR_USAGE,
				 "the instance %s exists, and --private uses only its own; give -B "
				 "another name",
				 name);
	if (ftrace->config->is_private)
		TRY(instance_open(instance, &ftrace->tracing, name));
	else
		TRY(claim(ftrace, buffer, name, &use));
	if (use != INSTANCE_FREE)
		return error_new(ERR_USAGE,
				 "the instance %s is busy, because %s; give -B another name", name,
				 ftrace_explain_use(instance, use).text);
	return NULL;
}

struct error *ftrace_acquire_buffers(struct ftrace_source *ftrace)
{
	if (ftrace->config->session)
		TRY(journal_note_session(ftrace->tracing.journal, ftrace->config->session));
	array_for_each(buffer, &ftrace->buffers) {
		if (buffer->config == &ftrace->latency.event_half)
			TRY(ftrace_create_instance(ftrace, &buffer->instance, "-events"));
		else if (ftrace_has_command_syscalls(ftrace, buffer))
			TRY(ftrace_create_instance(ftrace, &buffer->instance, "-command"));
		else if (buffer->config->name)
			TRY(acquire_named(ftrace, buffer));
		else
			TRY(acquire_top(ftrace, buffer));
		buffer->instance.may_stay = ftrace->config->keep;
	}
	return NULL;
}

static struct error *set_cpus(struct ftrace_buffer *buffer, bool needs_defaults)
{
	const struct ftrace_buffer_config *config = buffer->config;
	const struct tracing *tracing = buffer->instance.tracing;

	/*
	 * An earlier user's mask would leave CPUs out of a recording, with nothing to show for it.
	 */
	if (config->all_cpus || (needs_defaults && !cpu_set_count(&config->cpus)))
		return instance_set_cpus(&buffer->instance, &tracing->cpus);
	if (!cpu_set_count(&config->cpus))
		return NULL;
	for (uint32_t cpu = 0; cpu < tracing->cpu_count; cpu++)
		if (cpu_set_has(&config->cpus, cpu) && cpu_set_has(&tracing->cpus, cpu))
			return instance_set_cpus(&buffer->instance, &config->cpus);
	return error_new(ERR_USAGE, "the mask holds none of this machine's CPUs, 0 to %u",
			 tracing->cpu_count - 1);
}

static struct error *resize(struct instance *instance, uint64_t size)
{
	struct error *err = instance_resize(instance, size);

	if (err && error_errno(err) == ENOMEM)
		return error_advise(err, "that size is taken for each CPU, so ask for less");
	return err;
}

static struct error *enlarge(struct instance *instance, uint64_t size)
{
	uint64_t present_kb;

	TRY(setting_read_number(instance->dir, "buffer_size_kb", &present_kb));
	return present_kb * KiB < size ? resize(instance, size) : NULL;
}

struct error *ftrace_shape_buffer(const struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_buffer_config *config = buffer->config;
	struct instance *instance = &buffer->instance;

	if (config->subbuf_size)
		TRY(error_wrap(instance_set_page_size(instance, config->subbuf_size),
			       "--subbuf-size"));
	/* A smaller buffer would drop some of the events that -K keeps. */
	bool may_shrink = !ftrace->config->continues || instance->is_ours;

	if (config->size)
		TRY(error_wrap((may_shrink ? resize : enlarge)(instance, config->size), "-b"));
	return error_wrap(set_cpus(buffer, ftrace_needs_defaults(ftrace)), "-M");
}

static struct error *enlarge_to_hold(struct ftrace_source *ftrace, struct instance *instance)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	uint64_t size =
		MIN(HOLDING_SIZE, memory / HOLDING_SHARE_OF_MEMORY / ftrace->tracing.cpu_count /
					  ftrace->buffers.count);

	return enlarge(instance, size);
}

struct error *ftrace_set_keeping(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	enum keeping keeping = ftrace->config->keeping;
	struct instance *instance = &buffer->instance;

	TRY(instance_set_if_present(instance, "buffer_percent",
				    keeping == KEEP_OLDEST ? "100" : WAKE_PERCENT));
	if ((keeping == KEEP_FLOWING && !buffer->config->event_sets) ||
	    buffer == ftrace_latency_buffer(ftrace))
		return NULL;
	if (keeping != KEEP_FLOWING)
		TRY(instance_set(instance, "options/overwrite",
				 keeping == KEEP_NEWEST ? "1" : "0"));
	return buffer->config->size ? NULL : enlarge_to_hold(ftrace, instance);
}

struct error *ftrace_check_keeping(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	bool overwrites = ftrace->config->keeping == KEEP_NEWEST;

	if (ftrace->config->keeping == KEEP_FLOWING || buffer == ftrace_latency_buffer(ftrace) ||
	    setting_is(buffer->instance.dir, "options/overwrite", overwrites ? "1" : "0"))
		return NULL;
	return error_new(
		ERR_USAGE, "%s; leave that out",
		overwrites
			? "a flight recorder keeps the newest events, and -O nooverwrite the oldest"
			: "--one-shot keeps the oldest events, and -O overwrite the newest");
}

struct error *ftrace_follow_tasks(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct instance *instance = &buffer->instance;
	/* New threads come only together with children, which a recording can filter out. */
	bool inherit = ftrace->config->follow_children || ftrace_needs_defaults(ftrace);

	if (ftrace->config->continues && !buffer->followed.list.count)
		return NULL;
	TRY(pid_filter_follow(instance, PID_FILTER_EVENTS, &buffer->followed, inherit));
	if (!tracer_traces_functions(ftrace_tracer_of(buffer)) ||
	    !setting_exists(instance->dir, "set_ftrace_pid"))
		return NULL;
	return pid_filter_follow(instance, PID_FILTER_FUNCTIONS, &buffer->followed, inherit);
}

struct error *ftrace_choose_clock(struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;
	int dir =
		ftrace->buffers.count ? ftrace->buffers.items[0].instance.dir : ftrace->tracing.dir;
	const char *name = ftrace_config_scales_tsc(config) ? "x86-tsc" : config->clock;

	if (!name)
		return setting_read(dir, "trace_clock", &ftrace->clock);
	TRY(setting_check_choice(dir, "trace_clock", FEATURE_CLOCK, name));
	if (ftrace_config_scales_tsc(config))
		TRY(error_wrap(tick_scale_read(&ftrace->scale), SCALED_TSC_CLOCK));
	buf_puts(&ftrace->clock, name);
	return buf_check(&ftrace->clock);
}

struct error *ftrace_set_clock(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	return instance_set(&buffer->instance, "trace_clock", buf_string(&ftrace->clock));
}

/* False unless nobody uses the top buffer, so that only markers can arrive there. */
static bool count_idle_top(struct ftrace_source *ftrace, uint64_t *count)
{
	__attribute__((cleanup(instance_close))) struct instance top = INSTANCE_CLOSED;
	enum instance_use use = INSTANCE_HELD;
	auto_error struct error *err = instance_open(&top, &ftrace->tracing, "");

	if (!err)
		err = instance_find_use(&top, &use);
	if (!err && use == INSTANCE_FREE)
		err = instance_count_written(&top, count);
	return !err && use == INSTANCE_FREE;
}

void ftrace_note_idle_top(struct ftrace_source *ftrace)
{
	if (ftrace->config->is_private || ftrace->config->top_use == FTRACE_TOP_NEVER ||
	    ftrace->buffers.items[0].config->name)
		ftrace->watches_top = count_idle_top(ftrace, &ftrace->top_events);
}

void ftrace_warn_of_missed_markers(struct ftrace_source *ftrace)
{
	uint64_t count;

	if (ftrace->watches_top && count_idle_top(ftrace, &count) && count > ftrace->top_events)
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "events reached the top buffer, where trace_marker and trace_printk() write; "
		       "it was not recorded%s",
		       ftrace->config->top_use == FTRACE_TOP_NEVER && !ftrace->config->is_private
			       ? ", since a session does that only with --top"
			       : "");
}

struct error *ftrace_mark_dropped_tasks(struct ftrace_source *ftrace, bool is_due)
{
	pid_t pid;

	if (!ftrace->has_started || !ftrace->watch.names)
		return NULL;
	TRY(task_watch_find_dropped(&ftrace->watch, &pid));
	if (!pid && is_due)
		TRY(task_watch_find_dropped(&ftrace->watch, &pid));
	if (!pid)
		return NULL;
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "the kernel stopped recording task %d, which got the pid of one that had just ended; "
	       "its later events and children are lost",
	       pid);
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->followed.list.count && buffer->watch)
			buffer_watch_note_dropped_task(buffer->watch);
	return NULL;
}
