// SPDX-License-Identifier: MIT
#include "sources/ftrace/buffer-watch.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/io.h"
#include "kernel/cpu-buffer.h"
#include "kernel/other-readers.h"
#include "kernel/setting.h"

#define KEPT_GAPS 1024
/* Each costs a lookup and a descriptor. The events beyond these are found disabled by polling. */
#define MOST_EVENT_WATCHES 256
#define KPROBES_ENABLED "/sys/kernel/debug/kprobes/enabled"
#define ALL_CPUS UINT32_MAX

enum file_role {
	SWITCHES,
	EMPTIES,
	SWAPS,
	ENABLES,
	NARROWS,
	ROLE_COUNT
};

/* What inotify has told of since the last look. */
struct accesses {
	unsigned int writes[ROLE_COUNT]; /* in a row through one descriptor, they count as one */
	unsigned int trace_opens;	 /* of a file "trace", for reading or writing */
	unsigned int trace_closes;
	bool has_read_trace; /* one of those closes was a reader's */
};

/* Switching one of these off keeps events out of the buffer. */
static const char *const feeding_options[] = { "options/event-fork", "options/function-fork",
					       "options/markers" };

struct watched_file {
	int id; /* inotify's */
	enum file_role role;
	uint32_t cpu; /* that it empties or swaps, or ALL_CPUS */
	bool is_trace;
	int pin_fd; /* or -1 */
};

struct buffer_watch {
	struct buffer_watch_config config;
	int fd;
	ARRAY(struct watched_file) files;
	struct buf our_events; /* what read_enabled() gave in setup */

	/* The session's thread's. */
	struct buf events; /* what it last gave */
	size_t disabled;   /* of ours, then */

	pthread_mutex_t lock; /* of all that follows */
	bool is_active;
	bool has_been_on;
	bool is_off;
	bool is_narrowed;	    /* for good, since nothing shows that a filter was put back */
	uint64_t started;	    /* by clock_now_ns() */
	struct gap pause;	    /* the latest */
	uint64_t last_look;	    /* by clock_now_ns() */
	unsigned int enable_writes; /* since read_enabled() was last called */
	uint64_t before_enable_writes;	 /* the last look that found none */
	_Atomic uint64_t *times_emptied; /* for each CPU */
	_Atomic uint64_t *times_swapped;
	unsigned int trace_users; /* who have a file "trace" open */
	_Atomic uint64_t gap_count;
	struct gap gaps[KEPT_GAPS];
};

static struct error *watch_file(struct buffer_watch *watch, const char *file, enum file_role role,
				uint32_t cpu)
{
	const struct instance *instance = watch->config.instance;
	auto_buf struct buf path = { 0 };

	buf_printf(&path, "%s/%s", instance->tracing->path, instance_path(instance, file).text);
	TRY(buf_check(&path));

	/* inotify merges a run of like events, so the closes are what keeps two writers apart. */
	bool is_trace = !strcmp(basename(file), "trace");
	uint32_t mask = IN_MODIFY | IN_CLOSE_WRITE | (is_trace ? IN_OPEN | IN_CLOSE_NOWRITE : 0);
	/*
	 * With eventfs, an event's file gets a new inode once its dentry has been reclaimed, and
	 * the watch would stay on the old one. A descriptor keeps the dentry.
	 */
	bool needs_pin = strstr(file, "events/") == file;
	auto_close int pin_fd = needs_pin ? openat(instance->dir, file, O_PATH | O_CLOEXEC) : -1;
	int id = needs_pin && pin_fd < 0 ? -1
					 : inotify_add_watch(watch->fd, buf_string(&path), mask);

	if (id < 0)
		return errno == ENOENT ? NULL : error_os(errno, "watch %s", buf_string(&path));
	return array_append(&watch->files,
			    (struct watched_file){ id, role, cpu, is_trace, take_fd(&pin_fd) });
}

/* @directory is that of an event or of a system. */
static struct error *watch_event_directory(struct buffer_watch *watch, const char *directory)
{
	TRY(watch_file(watch, strf("events/%s/enable", directory).text, ENABLES, ALL_CPUS));
	return watch_file(watch, strf("events/%s/filter", directory).text, NARROWS, ALL_CPUS);
}

static struct error *watch_event_files(struct buffer_watch *watch)
{
	const struct event_list *list = watch->config.events;
	size_t most = watch->files.count + MOST_EVENT_WATCHES;
	const char *system = "";

	for (size_t i = 0; i < list->events.count && watch->files.count < most; i++) {
		const struct event_name *event = &list->events.items[i];

		if (!watch->config.enabled[i])
			continue;
		if (strcmp(system, event->system))
			TRY(watch_event_directory(watch, event->system));
		system = event->system;
		TRY(watch_event_directory(watch, strf("%s/%s", system, event->name).text));
	}
	return NULL;
}

static struct error *watch_files(struct buffer_watch *watch)
{
	static const struct {
		const char *name;
		enum file_role role;
	} files[] = {
		{ "tracing_on", SWITCHES },    { "trace", EMPTIES },
		{ "trace_clock", EMPTIES },    { "set_event", ENABLES },
		{ "events/enable", ENABLES },  { "tracing_cpumask", NARROWS },
		{ "set_event_pid", NARROWS },  { "set_event_notrace_pid", NARROWS },
		{ "current_tracer", ENABLES }, { "snapshot", SWAPS },
	};
	static const char *const function_filters[] = {
		"set_ftrace_filter",	  "set_ftrace_notrace", "set_ftrace_pid",
		"set_ftrace_notrace_pid", "set_graph_function", "set_graph_notrace",
		"max_graph_depth",
	};

	watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (watch->fd < 0)
		return error_os(errno, "inotify");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		TRY(watch_file(watch, files[i].name, files[i].role, ALL_CPUS));
	for (size_t i = 0; watch->config.traces_functions && i < ARRAY_SIZE(function_filters); i++)
		TRY(watch_file(watch, function_filters[i], NARROWS, ALL_CPUS));
	for (size_t i = 0; i < ARRAY_SIZE(feeding_options); i++)
		TRY(watch_file(watch, feeding_options[i], ENABLES, ALL_CPUS));
	for (uint32_t cpu = 0; cpu < watch->config.instance->tracing->cpu_count; cpu++) {
		TRY(watch_file(watch, strf("per_cpu/cpu%u/trace", cpu).text, EMPTIES, cpu));
		TRY(watch_file(watch, strf("per_cpu/cpu%u/snapshot", cpu).text, SWAPS, cpu));
	}
	return watch_event_files(watch);
}

/* Appends a line for each thing that feeds the buffer: events, tracer, options, ftrace itself. */
static struct error *read_enabled(const struct buffer_watch *watch, struct buf *out)
{
	int dir = watch->config.instance->dir;
	auto_buf struct buf tracer = { 0 };

	TRY(read_file(dir, "set_event", out));
	TRY(setting_read_optional(dir, "current_tracer", &tracer));
	buf_append(out, tracer.data, tracer.len);
	for (size_t i = 0; i < ARRAY_SIZE(feeding_options); i++)
		if (setting_is(dir, feeding_options[i], "1"))
			buf_printf(out, "%s\n", feeding_options[i]);
	if (watch->config.traces_functions && !setting_is(AT_FDCWD, FTRACE_ENABLED, "0"))
		buf_puts(out, FTRACE_ENABLED "\n");
	if (watch->config.has_kprobes && !setting_is(AT_FDCWD, KPROBES_ENABLED, "0"))
		buf_puts(out, KPROBES_ENABLED "\n");
	return buf_check(out);
}

struct error *buffer_watch_create(const struct buffer_watch_config *config,
				  struct buffer_watch **out)
{
	const struct instance *instance = config->instance;
	struct buffer_watch *watch = *out = calloc(1, sizeof(*watch));

	if (!watch)
		return error_nomem();
	watch->config = *config;
	watch->fd = -1;
	pthread_mutex_init(&watch->lock, NULL);
	watch->times_emptied = calloc(instance->tracing->cpu_count, sizeof(*watch->times_emptied));
	watch->times_swapped = calloc(instance->tracing->cpu_count, sizeof(*watch->times_swapped));
	if (!watch->times_emptied || !watch->times_swapped)
		return error_nomem();
	warn_if_failed(instance->tracing->notifier,
		       error_advise(watch_files(watch),
				    "if another program disturbs the buffer briefly, that may go "
				    "unnoticed; see the limits in /proc/sys/fs/inotify"));
	TRY(read_enabled(watch, &watch->our_events));
	buf_append(&watch->events, watch->our_events.data, watch->our_events.len);
	return buf_check(&watch->events);
}

void buffer_watch_free(struct buffer_watch *watch)
{
	if (!watch)
		return;
	fd_leave_scope(&watch->fd);
	array_for_each(file, &watch->files)
		fd_leave_scope(&file->pin_fd);
	free(watch->files.items);
	free((void *)watch->times_emptied);
	free((void *)watch->times_swapped);
	buf_release(&watch->our_events);
	buf_release(&watch->events);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}

int buffer_watch_fd(const struct buffer_watch *watch)
{
	return watch->fd;
}

static void note_write(struct buffer_watch *watch, const struct watched_file *file)
{
	if (!watch->is_active || (file->role != EMPTIES && file->role != SWAPS))
		return;

	_Atomic uint64_t *times = file->role == SWAPS ? watch->times_swapped : watch->times_emptied;

	for (uint32_t cpu = 0; cpu < watch->config.instance->tracing->cpu_count; cpu++)
		times[cpu] += file->cpu == cpu || file->cpu == ALL_CPUS;
}

static void note_access(struct buffer_watch *watch, const struct inotify_event *event,
			struct accesses *seen)
{
	array_for_each(file, &watch->files) {
		if (file->id != event->wd)
			continue;
		if (event->mask & IN_MODIFY) {
			seen->writes[file->role]++;
			note_write(watch, file);
		} else if (file->is_trace) {
			seen->trace_opens += !!(event->mask & IN_OPEN);
			seen->trace_closes += !!(event->mask & IN_CLOSE);
			seen->has_read_trace |= event->mask & IN_CLOSE_NOWRITE;
		}
	}
}

static void read_accesses(struct buffer_watch *watch, struct accesses *seen)
{
	/* Events of files have no name, so all are one size. */
	alignas(struct inotify_event) char events[256 * sizeof(struct inotify_event)];
	ssize_t len;

	do {
		len = read(watch->fd, events, sizeof(events));
		for (ssize_t at = 0; at < len; at += sizeof(struct inotify_event))
			note_access(watch, (const void *)(events + at), seen);
	} while (len == sizeof(events));
}

/* With no telling the time, the gap is marked at each CPU's next event. */
static struct gap gap_since(const struct buffer_watch *watch, uint64_t since, enum gap_cause cause)
{
	struct cpu_stats stats = { 0 };

	/* A CPU that has never been online has no clock. */
	error_free(cpu_stats_read(watch->config.instance, MAX(sched_getcpu(), 0), &stats));

	uint64_t elapsed = stats.now_is_ns ? clock_now_ns() - since : UINT64_MAX;

	return (struct gap){ stats.now - MIN(elapsed, stats.now), stats.now, cause,
			     .until = stats.now_is_ns ? stats.now : UINT64_MAX };
}

static void add_gap(struct buffer_watch *watch, struct gap gap)
{
	watch->gaps[watch->gap_count % KEPT_GAPS] = gap;
	watch->gap_count++;
}

static void add_gap_now(struct buffer_watch *watch, enum gap_cause cause, bool lasts)
{
	struct gap gap = gap_since(watch, watch->last_look, cause);

	gap.from = gap.to;
	if (lasts)
		gap.until = UINT64_MAX;
	add_gap(watch, gap);
}

/* Sets the end of the gaps of these @causes that had none. */
static void end_gaps(struct buffer_watch *watch, unsigned int causes)
{
	uint64_t now = gap_since(watch, watch->last_look, GAP_NONE).until;

	for (size_t i = 0; i < KEPT_GAPS; i++)
		if (GAP_BIT(watch->gaps[i].cause) & causes)
			watch->gaps[i].until = MIN(watch->gaps[i].until, now);
}

static enum gap_cause cause_of_pause(const struct buffer_watch *watch, unsigned int writes)
{
	const struct buffer_watch_config *config = &watch->config;

	return config->expects_writer || (config->expects_trigger && !writes) ? GAP_REQUESTED
									      : GAP_PAUSED;
}

static void begin_pause(struct buffer_watch *watch, enum gap_cause cause)
{
	watch->pause = gap_since(watch, watch->last_look, cause);
	/* Tracing was off before and after the clock was read, so that time is in the pause. */
	if (!instance_is_on(watch->config.instance))
		watch->pause.from = watch->pause.to;
	watch->pause.may_be_end = cause == GAP_REQUESTED;
	watch->pause.until = UINT64_MAX;
	add_gap(watch, watch->pause);
}

/*
 * Tracing is on, as it was at the last look. One write is most likely a needless "1", unless the
 * recorder was held up for long enough to have missed a whole pause.
 */
static bool has_missed_pause(const struct buffer_watch *watch, unsigned int writes)
{
	bool is_late = watch->config.is_polled &&
		       clock_now_ns() - watch->last_look > 3 * BUFFER_WATCH_PERIOD;

	return writes > 1 || (writes && is_late);
}

static void look_at_switch(struct buffer_watch *watch, unsigned int writes)
{
	bool was_off = watch->is_off;

	watch->is_off = !instance_is_on(watch->config.instance);
	watch->has_been_on |= !watch->is_off;
	if (!watch->has_been_on)
		return;
	if (watch->is_off && !was_off) {
		begin_pause(watch, cause_of_pause(watch, writes));
	} else if (watch->is_off && writes && watch->pause.cause) {
		/* It may have been on in between. If not, the two marks fall on one event. */
		begin_pause(watch, watch->pause.cause);
	} else if (!watch->is_off && was_off && watch->pause.may_be_end) {
		watch->pause.may_be_end = false;
		add_gap(watch, watch->pause);
	} else if (!watch->is_off && !was_off && has_missed_pause(watch, writes)) {
		add_gap(watch, gap_since(watch, watch->last_look, cause_of_pause(watch, writes)));
	}
	if (was_off && !watch->is_off)
		end_gaps(watch, GAP_BIT(GAP_PAUSED) | GAP_BIT(GAP_REQUESTED));
}

/* The kernel lists events in a fixed order, so each search goes on from the last match. */
static size_t count_missing_lines(const char *wanted, const char *text)
{
	size_t missing = 0;

	for (size_t len; *wanted; wanted += len) {
		const char *at = text;

		len = strcspn(wanted, "\n");
		len += wanted[len] == '\n';
		while (at && strncmp(at, wanted, len)) {
			at = strchr(at, '\n');
			at = at ? at + 1 : NULL;
		}
		missing += !at;
		text = at ? at + len : text;
	}
	return missing;
}

/* A reader of the file "trace" may pause tracing, which tracing_on does not show. */
static void look_at_trace_readers(struct buffer_watch *watch, const struct accesses *seen)
{
	bool has_new_user = watch->trace_users && seen->trace_opens;

	if ((!has_new_user && !seen->has_read_trace) ||
	    !instance_pauses_for_readers(watch->config.instance))
		return;
	if (seen->has_read_trace)
		add_gap(watch, gap_since(watch, watch->last_look, GAP_PAUSED));
	if (watch->trace_users)
		add_gap_now(watch, GAP_PAUSED, true);
	else if (!watch->is_off)
		end_gaps(watch, GAP_BIT(GAP_PAUSED));
}

static void look(struct buffer_watch *watch)
{
	struct accesses seen = { 0 };
	const unsigned int *writes = seen.writes;
	uint64_t began = clock_now_ns();

	read_accesses(watch, &seen);
	watch->trace_users += seen.trace_opens;
	watch->trace_users -= MIN(watch->trace_users, seen.trace_closes);
	if (!watch->is_active)
		return;
	look_at_switch(watch, writes[SWITCHES]);
	look_at_trace_readers(watch, &seen);
	if (writes[NARROWS])
		add_gap_now(watch, GAP_SETTINGS, true);
	watch->is_narrowed |= writes[NARROWS] > 0;
	if (!watch->enable_writes)
		watch->before_enable_writes = watch->last_look;
	watch->enable_writes += writes[ENABLES];
	watch->last_look = began;
}

void buffer_watch_look(struct buffer_watch *watch)
{
	pthread_mutex_lock(&watch->lock);
	look(watch);
	pthread_mutex_unlock(&watch->lock);
}

/*
 * Reading set_event waits for whoever is changing any event, so it is done without the lock that
 * readers need. Other events go on meanwhile, so both a disabling and an enabling are marked.
 */
static void list_events(struct buffer_watch *watch, unsigned int writes, uint64_t since)
{
	auto_buf struct buf now = { 0 };
	auto_error struct error *err = read_enabled(watch, &now);

	if (err)
		return;

	bool is_same = !strcmp(buf_string(&now), buf_string(&watch->events));
	size_t disabled =
		is_same ? watch->disabled
			: count_missing_lines(buf_string(&watch->our_events), buf_string(&now));

	pthread_mutex_lock(&watch->lock);
	if (disabled != watch->disabled)
		add_gap_now(watch, GAP_SETTINGS, disabled);
	else if (is_same && writes > 1 && !disabled)
		add_gap(watch, gap_since(watch, since, GAP_SETTINGS));
	if (watch->disabled && !disabled && !watch->is_narrowed)
		end_gaps(watch, GAP_BIT(GAP_SETTINGS));
	pthread_mutex_unlock(&watch->lock);
	watch->disabled = disabled;
	buf_release(&watch->events);
	watch->events = now;
	now = (struct buf){ 0 };
}

void buffer_watch_dispatch(struct buffer_watch *watch, bool is_thorough)
{
	pthread_mutex_lock(&watch->lock);
	look(watch);

	unsigned int writes = watch->enable_writes;
	uint64_t since = watch->before_enable_writes;

	watch->enable_writes = 0;
	pthread_mutex_unlock(&watch->lock);
	if (watch->is_active && (writes || is_thorough))
		list_events(watch, writes, since);
}

void buffer_watch_start(struct buffer_watch *watch, bool is_on)
{
	pthread_mutex_lock(&watch->lock);
	/* The writes so far came before the recording. */
	look(watch);
	watch->is_active = true;
	watch->has_been_on = is_on;
	watch->is_off = !is_on;
	watch->started = watch->last_look = clock_now_ns();
	pthread_mutex_unlock(&watch->lock);
}

/* An event that a trigger has disabled is still in set_event, and only its own file shows that. */
static bool has_trigger_disabled_any(const struct buffer_watch *watch)
{
	const struct event_list *list = watch->config.events;
	size_t left = watch->config.expects_disabling ? 0 : MOST_EVENT_WATCHES / 2;

	for (size_t i = 0; i < list->events.count && left; i++) {
		left -= watch->config.enabled[i];
		if (watch->config.enabled[i] &&
		    setting_is(watch->config.instance->dir,
			       event_file(&list->events.items[i], "enable").text, "0*"))
			return true;
	}
	return false;
}

void buffer_watch_look_for_triggers(struct buffer_watch *watch)
{
	if (!watch->is_active || watch->disabled || !has_trigger_disabled_any(watch))
		return;
	pthread_mutex_lock(&watch->lock);
	add_gap(watch, gap_since(watch, watch->started, GAP_SETTINGS));
	pthread_mutex_unlock(&watch->lock);
}

void buffer_watch_note_dropped_task(struct buffer_watch *watch)
{
	pthread_mutex_lock(&watch->lock);
	if (watch->is_active)
		add_gap_now(watch, GAP_SETTINGS, true);
	watch->is_narrowed = true;
	pthread_mutex_unlock(&watch->lock);
}

void buffer_watch_stop(struct buffer_watch *watch)
{
	buffer_watch_dispatch(watch, true);
	buffer_watch_look_for_triggers(watch);
	pthread_mutex_lock(&watch->lock);
	watch->is_active = false;
	pthread_mutex_unlock(&watch->lock);
}

uint64_t buffer_watch_gap_count(const struct buffer_watch *watch)
{
	return watch->gap_count;
}

struct gap buffer_watch_gap(struct buffer_watch *watch, uint64_t number)
{
	pthread_mutex_lock(&watch->lock);

	uint64_t oldest = watch->gap_count - MIN(watch->gap_count, KEPT_GAPS);
	struct gap gap = watch->gaps[MAX(number, oldest) % KEPT_GAPS];

	pthread_mutex_unlock(&watch->lock);
	return gap;
}

unsigned int buffer_watch_gaps_within(struct buffer_watch *watch, uint64_t from, uint64_t to)
{
	unsigned int causes = 0;

	pthread_mutex_lock(&watch->lock);
	for (size_t i = 0; i < MIN(watch->gap_count, KEPT_GAPS); i++)
		if (watch->gaps[i].from <= to && watch->gaps[i].until >= from)
			causes |= GAP_BIT(watch->gaps[i].cause);
	pthread_mutex_unlock(&watch->lock);
	return causes;
}

uint64_t buffer_watch_times_emptied(struct buffer_watch *watch, uint32_t cpu)
{
	return watch->times_emptied[cpu];
}

uint64_t buffer_watch_times_swapped(struct buffer_watch *watch, uint32_t cpu)
{
	return watch->times_swapped[cpu];
}
