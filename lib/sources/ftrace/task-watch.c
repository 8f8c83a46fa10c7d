// SPDX-License-Identifier: MIT
#include "sources/ftrace/task-watch.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

#include "base/clock.h"
#include "base/io.h"
#include "kernel/events.h"
#include "kernel/pid-filter.h"
#include "kernel/pid-map.h"
#include "kernel/setting.h"

/* More than the buffer holds, so that a fork storm cannot keep us on one CPU for ever. */
#define MOST_PAGES_AT_ONCE 1024
/* A save may wait for others, and needs the names of its tasks when it is written. */
#define NAME_MARGIN (10 * NSEC_PER_SEC)
/* So few tasks are not worth asking the kernel about all the others. */
#define PRUNING_SLACK 256
/* With no window, a quiet buffer holds events of any age, so only memory limits the names. */
#define TASKS_WITHOUT_WINDOW 250000

static struct error *load_event(struct task_watch *watch, const struct tracing *tracing,
				const char *name, const char *name_field, struct task_event *event)
{
	TRY(event_load_format(tracing, watch->abi, &watch->arena, "task", name, &event->format));
	event->type = event_format_field(&event->format, "common_type");
	event->current = event_format_field(&event->format, "common_pid");
	event->pid = event_format_field(&event->format, "pid");
	event->name = event_format_field(&event->format, name_field);
	event->clone_flags = event_format_field(&event->format, "clone_flags");
	/* In some kernels task_rename has none; a task nearly always renames itself. */
	if (!event->pid)
		event->pid = event->current;
	if (!event->type || !event->current || !event->name)
		return error_new(ERR_UNSUPPORTED, "this kernel's %s lacks a field", name);
	return NULL;
}

/* Without it, only some names are lost. */
static void load_switch(struct task_watch *watch, const struct tracing *tracing)
{
	struct switch_event *event = &watch->handover;
	auto_error struct error *err = event_load_format(tracing, watch->abi, &watch->arena,
							 "sched", "sched_switch", &event->format);

	if (err)
		return;
	event->pids[0] = event_format_field(&event->format, "prev_pid");
	event->pids[1] = event_format_field(&event->format, "next_pid");
	event->names[0] = event_format_field(&event->format, "prev_comm");
	event->names[1] = event_format_field(&event->format, "next_comm");
	event->is_wanted = event->pids[0] && event->pids[1] && event->names[0] && event->names[1];
}

static struct error *learn_task(void *context, pid_t pid, pid_t tid, const char *name)
{
	struct task_watch *watch = context;
	struct pid_map *map = watch->instance.tracing->pid_map;

	TRY(pid_map_find(map, pid, &pid));
	TRY(pid_map_find(map, tid, &tid));
	if (!pid || !tid)
		return NULL;
	TRY(task_table_place(&watch->names->table, tid, pid));
	return task_table_name(&watch->names->table, tid, 0, name, COMM_SIZE);
}

struct error *task_watch_open(struct task_watch *watch, struct tracing *tracing,
			      struct trace_abi abi, const char *clock, struct task_names *names,
			      struct followed_tasks followed, bool is_filtered)
{
	const struct pid_list all = { 0 }, *only = is_filtered ? followed.roots : &all;
	struct short_text name = strf("flyrec-%s-tasks", journal_name(tracing->journal));

	watch->abi = abi;
	watch->names = names;
	watch->sees_all = !only->list.count && pids_are_the_kernels();
	TRY(load_event(watch, tracing, "task_newtask", "comm", &watch->birth));
	TRY(load_event(watch, tracing, "task_rename", "newcomm", &watch->rename));
	if (only->list.count)
		load_switch(watch, tracing);
	TRY(instance_create(&watch->instance, tracing, name.text));
	TRY(instance_set(&watch->instance, "trace_clock", clock));
	TRY(pid_filter_follow(&watch->instance, PID_FILTER_EVENTS, only, true));
	TRY(dropped_tasks_open(&watch->dropped, &watch->instance, abi, followed, is_filtered));
	TRY(setting_append(watch->instance.dir, "set_event", "task:task_newtask task:task_rename"));
	TRY(cpu_buffers_open(&watch->buffers, &watch->instance));
	TRY(instance_switch(&watch->instance, true));
	/* All of them, whatever is recorded: any task may wake the workload, or make way for it. */
	pthread_mutex_lock(&names->lock);

	struct error *err = process_visit_visible_tasks(learn_task, watch);

	pthread_mutex_unlock(&names->lock);
	return err;
}

void task_watch_close(struct task_watch *watch)
{
	cpu_buffers_close(&watch->buffers);
	instance_close(&watch->instance);
	dropped_tasks_close(&watch->dropped);
	pid_fields_release(&watch->pid_fields);
	free(watch->news.items);
	arena_release(&watch->arena);
}

static struct error *take_news(struct task_watch *watch, const struct record *record)
{
	uint64_t id = field_bits(watch->birth.type, record, false);
	const struct task_event *event =
		id == watch->birth.format.id ? &watch->birth : &watch->rename;

	if (id != event->format.id)
		return NULL;

	struct field_bytes name = field_text(event->name, record, false);
	struct task_news news = {
		.ts = record->ts,
		.order = watch->news.count,
		.pid = field_value(event->pid, record, false),
		.current = field_value(event->current, record, false),
		.is_birth = event->clone_flags,
		.is_thread = event->clone_flags &&
			     field_bits(event->clone_flags, record, false) & CLONE_THREAD,
	};

	memcpy(news.name, name.data, MIN(name.len, COMM_SIZE));
	return array_append(&watch->news, news);
}

static int compare_news(const void *left, const void *right)
{
	const struct task_news *a = left, *b = right;

	if (a->ts != b->ts)
		return a->ts < b->ts ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

static struct error *apply_news(struct task_table *table, const struct task_news *news)
{
	if (news->is_birth) {
		TRY(task_table_renew(table, news->pid, news->ts));
		TRY(task_table_born(table, news->pid, news->current, news->is_thread));
	}
	return task_table_name(table, news->pid, news->ts, news->name, COMM_SIZE);
}

static struct error *drain(struct task_watch *watch, struct cpu_buffer *buffer)
{
	for (int i = 0; i < MOST_PAGES_AT_ONCE; i++) {
		struct record record;
		size_t size;

		TRY(cpu_buffer_read_page(buffer, watch->buffers.page, &size));
		if (!size)
			break;

		struct page_cursor page = page_open(watch->buffers.page, size, watch->abi);

		if (page.lost) {
			watch->has_gaps = true;
			/* A task whose exit was lost would look dropped. */
			dropped_tasks_close(&watch->dropped);
		}
		while (page_next(&page, &record)) {
			TRY(take_news(watch, &record));
			TRY(dropped_tasks_add(&watch->dropped, &record));
		}
	}
	return NULL;
}

struct error *task_watch_catch_up(struct task_watch *watch)
{
	watch->news.count = 0;
	array_for_each(buffer, &watch->buffers.cpus)
		TRY(drain(watch, buffer));
	/* A pid may have been reused since the last call, on another CPU. */
	if (watch->news.count)
		qsort(watch->news.items, watch->news.count, sizeof(struct task_news), compare_news);
	array_for_each(news, &watch->news)
		TRY(apply_news(&watch->names->table, news));
	return NULL;
}

struct error *task_watch_learn_process(struct task_watch *watch, pid_t pid)
{
	pthread_mutex_lock(&watch->names->lock);

	struct error *err = process_visit_tasks(pid, learn_task, watch);

	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

struct error *task_watch_follow(struct task_watch *watch, const struct pid_list *pids)
{
	struct pid_map *map = watch->instance.tracing->pid_map;
	struct error *err = NULL;

	pthread_mutex_lock(&watch->names->lock);
	array_for_each(pid, &pids->list)
		err = err ?: task_table_follow(&watch->names->table, pid_map_event_id(map, *pid));
	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

static struct error *learn_names_from_page(struct task_watch *watch, struct page_cursor page)
{
	const struct switch_event *event = &watch->handover;
	struct record record;

	while (page_next(&page, &record)) {
		if (field_bits(watch->birth.type, &record, false) != event->format.id)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(event->pids); i++) {
			pid_t pid = field_value(event->pids[i], &record, false);
			struct field_bytes name = field_bytes(event->names[i], &record, false);

			if (pid)
				TRY(task_table_offer_name(&watch->names->table, pid, record.ts,
							  (const char *)name.data, name.len));
		}
	}
	return NULL;
}

struct error *task_watch_scan(struct task_watch *watch, const void *pages, size_t size,
			      uint32_t page_size)
{
	struct error *err = NULL;

	TRY(pid_fields_scan(&watch->pid_fields, pages, size, page_size, watch->names));
	if (!watch->handover.is_wanted)
		return NULL;
	pthread_mutex_lock(&watch->names->lock);
	for (size_t at = 0; !err && at < size; at += page_size)
		err = learn_names_from_page(
			watch, page_open((const char *)pages + at, page_size, watch->abi));
	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

static struct error *lock_and_catch_up(struct task_watch *watch)
{
	pthread_mutex_lock(&watch->names->lock);

	struct error *err = task_watch_catch_up(watch);

	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

struct error *task_watch_read_saved(struct task_watch *watch)
{
	auto_buf struct buf saved = { 0 };

	error_free(read_file(watch->instance.tracing->dir, "saved_cmdlines", &saved));
	pthread_mutex_lock(&watch->names->lock);

	struct error *err = task_table_fill_gaps(&watch->names->table, &saved);

	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

struct error *task_watch_update(struct task_watch *watch, bool has_unseen_events)
{
	TRY(lock_and_catch_up(watch));

	bool may_lack_names = (has_unseen_events && (!watch->sees_all || watch->has_gaps)) ||
			      task_names_lack_any(watch->names);

	return may_lack_names ? task_watch_read_saved(watch) : NULL;
}

static struct error *find_dropped(struct task_watch *watch, pid_t *pid)
{
	struct dropped_tasks *dropped = &watch->dropped;

	if (!dropped->instance)
		return NULL;
	TRY(task_watch_catch_up(watch));

	uint64_t ts = dropped->latest_ts;

	TRY(task_watch_catch_up(watch));
	TRY(dropped_tasks_check(dropped, ts));
	*pid = dropped->found;
	if (*pid)
		dropped_tasks_close(dropped);
	return NULL;
}

struct error *task_watch_find_dropped(struct task_watch *watch, pid_t *pid)
{
	*pid = 0;
	pthread_mutex_lock(&watch->names->lock);

	struct error *err = find_dropped(watch, pid);

	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

static bool has_ended(pid_t tid)
{
	return kill(tid, 0) && errno == ESRCH;
}

struct error *task_watch_idle_tick(struct task_watch *watch, uint64_t window_ns)
{
	size_t slack = window_ns ? PRUNING_SLACK : TASKS_WITHOUT_WINDOW;
	uint64_t now = clock_now_ns();

	pthread_mutex_lock(&watch->names->lock);

	struct error *err = task_watch_catch_up(watch);

	if (now >= watch->next_pruning && pids_are_the_kernels()) {
		watch->next_pruning = now + window_ns + NAME_MARGIN;
		err = error_first(err, task_table_prune(&watch->names->table, slack, has_ended));
	}
	pthread_mutex_unlock(&watch->names->lock);
	return err;
}

struct error *task_watch_finish(struct task_watch *watch)
{
	TRY(lock_and_catch_up(watch));
	TRY(task_watch_read_saved(watch));
	if (watch->has_gaps)
		notify(watch->instance.tracing->notifier, NOTICE_WARNING,
		       "tasks came and went faster than flyrec could follow: some may have no name, "
		       "and children may appear without -c");
	return NULL;
}
