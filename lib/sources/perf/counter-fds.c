// SPDX-License-Identifier: MIT
#include "sources/perf/counter-fds.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "sources/perf/foreign-tasks.h"

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What a descriptor's switch_fd reads as. */
struct group_reading {
	uint64_t size, enabled_ns, running_ns;
	uint64_t switches, count;
};

/* Always of a whole CPU: before Linux 6.12, no counter that new tasks inherit can be sampled. */
static struct error *open_switches(struct counter_source *self, struct counter_fd *counter_fd,
				   struct perf_event_attr *attr)
{
	struct perf_event_attr leader = perf_attr_of(&(struct counter_spec){
		.type = PERF_TYPE_SOFTWARE, .config = { PERF_COUNT_SW_CONTEXT_SWITCHES } });

	leader.sample_period = 1;
	leader.sample_type = PERF_SAMPLE_READ;
	leader.read_format = PERF_FORMAT_GROUP | TIMES;
	perf_rings_prepare(&self->rings, &leader);
	/* A member counts whenever its leader does, and must have its clock. */
	attr->disabled = false;
	attr->use_clockid = true;
	attr->clockid = leader.clockid;
	TRY(error_wrap(perf_open(&leader, -1, (int)counter_fd->cpu, -1, &counter_fd->switch_fd),
		       "--counter-on-switch"));
	counter_fd->ring.owner = counter_fd;
	counter_fd->switches = counter_fd->samples = 0;
	counter_fd->ring.samples_switches = true;
	if (counter_fd->switch_fd < 0)
		return NULL;
	TRY(perf_rings_map(&self->rings, &counter_fd->ring, counter_fd->switch_fd));
	return self->scope.threads.count
		       ? NULL
		       : foreign_tasks_open(&self->rings, &counter_fd->ring, counter_fd->cpu);
}

void counter_fd_close(struct counter_source *self, struct counter_fd *counter_fd)
{
	perf_rings_unmap(&self->rings, &counter_fd->ring);
	fd_leave_scope(&counter_fd->fd);
	fd_leave_scope(&counter_fd->switch_fd);
	counter_fd->fd = counter_fd->switch_fd = -1;
	reading_add(&counter_fd->earlier, counter_fd->now);
	counter_fd->now = (struct reading){ 0 };
}

static struct error *open_counter_fd(struct counter_source *self, struct counter_fd *counter_fd)
{
	struct perf_event_attr attr = perf_attr_of(&counter_fd->counter->spec);
	pid_t tid = counter_fd->thread ? counter_fd->thread->tid : -1;

	if (!counter_fd->thread)
		counter_fd->part = core_kinds_choose(&self->core_kinds, &counter_fd->counter->spec,
						     counter_fd->cpu);
	attr.type = counter_fd->part.type;
	attr.config = counter_fd->part.config;
	attr.read_format = TIMES;
	if (counter_fd->is_read_at_switches) {
		TRY(open_switches(self, counter_fd, &attr));
		if (counter_fd->switch_fd < 0)
			return NULL;
	} else if (counter_fd->thread) {
		perf_attr_follow(&attr, &self->scope, counter_fd->thread);
	}
	TRY(error_wrap(
		perf_open(&attr, tid, counter_fd->part.cpu, counter_fd->switch_fd, &counter_fd->fd),
		"--counter %s", counter_fd->counter->spec.name));
	if (counter_fd->fd < 0)
		counter_fd_close(self, counter_fd);
	return NULL;
}

struct error *counter_fd_switch(const struct counter_fd *counter_fd, unsigned long request)
{
	if (counter_fd->fd >= 0 &&
	    ioctl(counter_fd->is_read_at_switches ? counter_fd->switch_fd : counter_fd->fd, request,
		  0))
		return error_os(errno, "switch %s on or off", counter_fd->counter->spec.name);
	return NULL;
}

struct error *counter_fds_open(struct counter_source *self)
{
	struct cpu_set online;

	TRY(perf_cpus("online", &online));
	array_for_each(counter_fd, &self->counter_fds) {
		if (counter_fd->fd >= 0 ||
		    (counter_fd->thread ? self->has_started
					: !cpu_set_has(&online, counter_fd->cpu)))
			continue;
		/* Intel's PMUs list only the CPUs that are online. */
		if (self->has_started)
			TRY(core_kinds_find(&self->core_kinds, PMU_DIRECTORY));
		TRY(open_counter_fd(self, counter_fd));
		if (self->has_started)
			TRY(counter_fd_switch(counter_fd, PERF_EVENT_IOC_ENABLE));
	}
	return NULL;
}

static struct counter_event make_event(struct reading reading, uint64_t *last)
{
	struct counter_event event = { .value = reading_value(reading),
				       .is_scaled = reading_is_scaled(reading) };

	event.delta = (int64_t)(event.value - *last);
	*last = event.value;
	return event;
}

void counter_print_amount(char *text, size_t size, const struct counter_spec *spec, uint64_t count)
{
	if (spec->scale)
		snprintf(text, size, " (%.9g%s%s)", (double)count * spec->scale,
			 *spec->unit ? " " : "", spec->unit);
}

/* Returns its size. */
static size_t complete_event(const struct counter_source *self, const struct counter *counter,
			     struct counter_event *event)
{
	const size_t at = offsetof(struct counter_event, text);

	soft_event_put_string(&event->name, counter->name, self->context.metadata->abi);
	counter_print_amount(event->text, sizeof(event->text), &counter->spec, event->value);

	size_t len = strlen(event->text) + 1;

	event->amount = len << 16 | at;
	return roundup(at + len, sizeof(uint32_t));
}

static struct error *add_switch(struct counter_source *self, const struct perf_record *record,
				const struct group_reading *group)
{
	struct counter_fd *counter_fd = record->ring->owner;
	struct reading reading = { group->count, group->enabled_ns, group->running_ns };
	struct perf_thread task = { record->pid, record->tid };
	bool follows_loss = group->switches != counter_fd->switches + 1;
	uint64_t *counts;
	pid_t id;

	/* By its last switch, a task may have given up its tid. */
	if (task.tid < 0 && counter_fd->ended.tid)
		task = counter_fd->ended;
	counter_fd->ended = (struct perf_thread){ 0 };
	counter_fd->switches = group->switches;
	counter_fd->samples++;
	reading_add(&reading, counter_fd->earlier);

	struct counter_event event = make_event(reading, &counter_fd->last_switched);

	/* Its delta would be that of many turns, of any tasks. */
	if (follows_loss) {
		soft_buffer_lose(self->rings.buffer, record->cpu, 1);
		return NULL;
	}
	if (self->scope.threads.count) {
		TRY(task_scope_find(&self->task_scope, task, &counts));
		if (!counts)
			return NULL;
		event.value = counts[counter_fd->counter - self->counters] += event.delta;
	}
	TRY(perf_rings_identify(&self->rings, record, task, &id));
	soft_event_begin(&event, self->switched_id, id);
	soft_buffer_add(self->rings.buffer, record->cpu, record->ts, &event,
			complete_event(self, counter_fd->counter, &event));
	return NULL;
}

struct error *counter_fds_take_switch(struct perf_rings *rings, const struct perf_record *record,
				      struct cursor body)
{
	struct counter_source *self = container_of(rings, struct counter_source, rings);
	struct counter_fd *counter_fd = record->ring->owner;
	struct group_reading group;

	if (record->header.type == PERF_RECORD_EXIT)
		counter_fd->ended = (struct perf_thread){ record->pid, record->tid };
	if (record->header.type != PERF_RECORD_SAMPLE)
		return task_scope_note(&self->task_scope, record, body);
	group.size = cursor_u64(&body, "the size of a group");
	group.enabled_ns = cursor_u64(&body, "a group's time");
	group.running_ns = cursor_u64(&body, "a group's time");
	group.switches = cursor_u64(&body, "the count of switches");
	group.count = cursor_u64(&body, "a count");
	TRY(cursor_check(&body));
	return add_switch(self, record, &group);
}

struct error *counter_fd_take_last_switches(struct counter_source *self,
					    struct counter_fd *counter_fd)
{
	struct group_reading group;

	if (counter_fd->switch_fd < 0)
		return NULL;
	TRY(perf_rings_drain(&self->rings));
	if (read(counter_fd->switch_fd, &group, sizeof(group)) < 0)
		return error_os(errno, "read the count of switches");
	if (group.switches > counter_fd->samples + counter_fd->ring.lost)
		soft_buffer_lose(self->rings.buffer, counter_fd->cpu,
				 group.switches - counter_fd->samples - counter_fd->ring.lost);
	return NULL;
}

struct error *counter_fd_read(struct counter_source *self, struct counter_fd *counter_fd)
{
	uint64_t was_enabled_ns = counter_fd->now.enabled_ns;

	if (counter_fd->fd < 0)
		return NULL;
	if (read(counter_fd->fd, &counter_fd->now, sizeof(counter_fd->now)) < 0)
		return error_os(errno, "read %s", counter_fd->counter->spec.name);
	/*
	 * A thread's event is also enabled, but not running, while the thread is on another kind of
	 * core. Scaling must not make up for that time. So the parts' running times are held
	 * against one enabled time, and a counter of one kind is not scaled.
	 */
	if (counter_fd->is_later_part)
		counter_fd->now.enabled_ns = 0;
	if (counter_fd->thread && counter_fd->counter->is_of_one_core_kind)
		counter_fd->now.enabled_ns = counter_fd->now.running_ns;
	/* A CPU that goes offline stops its events for good, and only their time shows it. */
	if (counter_fd->thread || !self->has_started ||
	    counter_fd->now.enabled_ns != was_enabled_ns)
		return NULL;
	TRY(counter_fd_take_last_switches(self, counter_fd));
	counter_fd_close(self, counter_fd);
	return NULL;
}

bool is_last_of_process(const struct counter_source *self, const struct perf_thread *thread)
{
	return thread + 1 == self->scope.threads.items + self->scope.threads.count ||
	       thread[1].pid != thread->pid;
}

static bool is_last_part(const struct counter_source *self, const struct counter_fd *counter_fd)
{
	return counter_fd + 1 == self->counter_fds.items + self->counter_fds.count ||
	       !counter_fd[1].is_later_part;
}

struct error *counter_fds_read(struct counter_source *self)
{
	struct reading sum = { 0 };

	array_for_each(counter_fd, &self->counter_fds) {
		/* An offline CPU has one more reading, if it counted since its last. */
		bool is_idle = !counter_fd->thread && counter_fd->fd < 0 &&
			       counter_fd->last_polled == reading_value(counter_fd->earlier);

		if (!counter_fd->is_polled || is_idle)
			continue;
		TRY(counter_fd_read(self, counter_fd));
		reading_add(&sum, counter_fd->earlier);
		reading_add(&sum, counter_fd->now);
		if (counter_fd->thread && !(is_last_part(self, counter_fd) &&
					    is_last_of_process(self, counter_fd->thread)))
			continue;

		struct counter_event event = make_event(sum, &counter_fd->last_polled);

		soft_event_begin(&event, self->polled_id,
				 counter_fd->thread ? counter_fd->process_id : self->poller_id);
		soft_buffer_add(self->buffer, counter_fd->cpu,
				shared_clock_now(&self->context.shared->clock), &event,
				complete_event(self, counter_fd->counter, &event));
		sum = (struct reading){ 0 };
	}
	return NULL;
}
