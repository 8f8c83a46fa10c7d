// SPDX-License-Identifier: MIT
/*
 * waitid() fires the tracepoint sched_process_wait with the kernel id of the task that it is asked
 * about, before it checks that this is a child. So one call, recorded in a private instance,
 * translates the id of any thread, asleep or not, and the thread notices nothing. A marker written
 * just before tells which of the recorded calls is ours.
 */
#include "kernel/pid-map.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io.h"
#include "kernel/collect.h"
#include "kernel/cpu-buffer.h"
#include "kernel/events.h"
#include "kernel/exit-log.h"
#include "kernel/setting.h"

#define BUFFER_SIZE (64 * KiB)
/* Too short for a namespace to run through its ids and give one out again. */
#define CACHE_TIME (250 * NSEC_PER_MSEC)
/* Other tasks' calls may overwrite ours, and a signal handler may add one of its own. */
#define MOST_TRIES 8

struct cached_id {
	pid_t kernel_id;
	uint64_t expires_at;
};

struct wait_call {
	pid_t caller, target;
};

struct pid_map {
	struct tracing tracing;
	struct instance instance;
	struct trace_abi abi;
	struct event_format wait;
	const struct event_field *type, *caller, *target;
	int marker_fd;

	pthread_mutex_t lock; /* of all that follows, and of using the instance */
	struct cpu_buffers buffers;
	ARRAY(struct wait_call) calls;
	struct map cache; /* by our id */
	struct exit_log exits;
	struct arena arena;
	bool has_warned;
};

struct error *pid_map_load_format(const struct pid_map *map, struct arena *arena,
				  const char *system, const char *name, struct event_format *format)
{
	return event_load_format(&map->tracing, map->abi, arena, system, name, format);
}

static struct error *load_wait_event(struct pid_map *map)
{
	__attribute__((cleanup(metadata_release))) struct metadata headers = { 0 };

	TRY(collect_headers(map->tracing.dir, &headers));
	map->abi = headers.abi;
	TRY(pid_map_load_format(map, &map->arena, "sched", "sched_process_wait", &map->wait));
	map->type = event_format_field(&map->wait, "common_type");
	map->caller = event_format_field(&map->wait, "common_pid");
	map->target = event_format_field(&map->wait, "pid");
	if (!map->type || !map->caller || !map->target)
		return error_new(ERR_UNSUPPORTED, "this kernel's sched_process_wait lacks a field");
	return NULL;
}

static struct error *open_instance(struct pid_map *map)
{
	struct instance *instance = &map->instance;

	TRY(load_wait_event(map));
	TRY(journal_note_helper(map->tracing.journal));
	TRY(instance_create(instance, &map->tracing,
			    strf("flyrec-%s-pids", journal_name(map->tracing.journal)).text));
	TRY(instance_resize(instance, BUFFER_SIZE));
	TRY(setting_append(instance->dir, "set_event", "sched:sched_process_wait"));
	map->marker_fd = openat(instance->dir, "trace_marker", O_WRONLY | O_CLOEXEC);
	if (map->marker_fd < 0)
		return error_os(errno, "open %s", instance_path(instance, "trace_marker").text);
	return cpu_buffers_open(&map->buffers, instance);
}

struct error *pid_map_open(const struct notifier *notifier, struct pid_map **out)
{
	*out = NULL;
	if (pids_are_the_kernels())
		return NULL;

	struct pid_map *map = malloc(sizeof(*map));

	if (!map)
		return error_nomem();
	*map = (struct pid_map){ .instance = INSTANCE_CLOSED,
				 .marker_fd = -1,
				 .lock = PTHREAD_MUTEX_INITIALIZER };

	struct error *err = tracing_open(&map->tracing, notifier);

	if (!err)
		err = error_wrap(open_instance(map), "learning task ids in a pid namespace");
	if (err)
		return error_first(err, pid_map_close(map));
	*out = map;
	return NULL;
}

struct error *pid_map_close(struct pid_map *map)
{
	if (!map)
		return NULL;
	exit_log_close(&map->exits);
	cpu_buffers_close(&map->buffers);
	fd_leave_scope(&map->marker_fd);
	instance_unpin(&map->instance);

	struct error *err = tracing_close(&map->tracing);

	instance_close(&map->instance);
	map_release(&map->cache);
	arena_release(&map->arena);
	pthread_mutex_destroy(&map->lock);
	free(map->calls.items);
	free(map);
	return err;
}

struct error *pid_map_watch_exits(struct pid_map *map)
{
	return map ? exit_log_open(&map->exits, &map->tracing) : NULL;
}

static struct error *record_wait(struct pid_map *map, pid_t tid)
{
	/* Not a literal: trace_marker takes no page fault, and a daemon's may not be mapped yet. */
	char newline = '\n';
	siginfo_t info;

	TRY(instance_switch(&map->instance, true));

	struct error *err = error_wrap(write_all(map->marker_fd, &newline, 1), "trace_marker");

	/* It reaps nothing, and mostly fails with ECHILD. */
	waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT);
	return error_first(err, instance_switch(&map->instance, false));
}

static struct error *read_calls(struct pid_map *map, struct cpu_buffer *buffer, pid_t *marker_owner)
{
	for (;;) {
		struct record record;
		size_t size;

		TRY(cpu_buffer_read_page(buffer, map->buffers.page, &size));
		if (!size)
			return NULL;

		struct page_cursor page = page_open(map->buffers.page, size, map->abi);

		while (page_next(&page, &record)) {
			pid_t caller = field_value(map->caller, &record, false);

			if (field_bits(map->type, &record, false) != map->wait.id) {
				*marker_owner = caller;
				continue;
			}
			TRY(array_append(
				&map->calls,
				(struct wait_call){ caller,
						    field_value(map->target, &record, false) }));
		}
	}
}

/* The tracepoint gives 0 for an id that no task has. */
static struct error *ask_kernel(struct pid_map *map, pid_t tid, pid_t *kernel_id)
{
	for (int i = 0; i < MOST_TRIES; i++) {
		size_t matches = 0;
		pid_t self = 0;

		map->calls.count = 0;
		TRY(record_wait(map, tid));
		array_for_each(buffer, &map->buffers.cpus)
			TRY(read_calls(map, buffer, &self));
		array_for_each(call, &map->calls) {
			if (call->caller != self)
				continue;
			*kernel_id = call->target;
			matches++;
		}
		if (matches == 1)
			return NULL;
	}
	return error_new(ERR_OS, "the instance %s does not record sched_process_wait",
			 map->instance.name);
}

static struct error *find_locked(struct pid_map *map, pid_t tid, pid_t *kernel_id)
{
	struct cached_id *cached = map_get(&map->cache, tid);
	uint64_t now = clock_now_ns();

	if (!cached) {
		cached = arena_alloc(&map->arena, sizeof(*cached));
		TRY(cached ? map_put(&map->cache, tid, cached) : error_nomem());
	}
	if (now >= cached->expires_at) {
		pid_t found = 0;

		TRY(ask_kernel(map, tid, &found));
		if (!found)
			TRY(exit_log_find(&map->exits, tid, &found));
		if (found)
			cached->kernel_id = found;
		cached->expires_at = now + CACHE_TIME;
	}
	*kernel_id = cached->kernel_id;
	return NULL;
}

struct error *pid_map_find(struct pid_map *map, pid_t tid, pid_t *kernel_id)
{
	*kernel_id = tid;
	if (!map || tid <= 0)
		return NULL;
	*kernel_id = 0;
	pthread_mutex_lock(&map->lock);

	struct error *err = find_locked(map, tid, kernel_id);

	pthread_mutex_unlock(&map->lock);
	return error_wrap(err, "learning the kernel's id of task %d", tid);
}

pid_t pid_map_event_id(struct pid_map *map, pid_t tid)
{
	pid_t kernel_id;
	auto_error struct error *err = pid_map_find(map, tid, &kernel_id);

	if (kernel_id || !tid)
		return kernel_id;
	pthread_mutex_lock(&map->lock);
	if (!map->has_warned)
		notify(map->tracing.notifier, NOTICE_WARNING,
		       "%s; such a task is shown as %d plus its id in this pid namespace, apart from "
		       "its kernel events",
		       err ? error_message(err)
			   : "a task ended before flyrec could learn the kernel's id for it",
		       PID_LIMIT);
	map->has_warned = true;
	pthread_mutex_unlock(&map->lock);
	return PID_LIMIT + tid;
}
