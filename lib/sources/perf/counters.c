// SPDX-License-Identifier: MIT
/* The source of perf counters: one event for each reading. */
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "format/soft-names.h"
#include "kernel/tracing.h"
#include "sources/perf/counter-fds.h"

#define USUAL_INTERVAL (10 * NSEC_PER_MSEC)
#define BUFFER_SIZE (8 * MiB)

static struct counter_source *counters_of(struct source *source)
{
	return container_of(source, struct counter_source, polled.source);
}

static struct error *name_task(void *context, pid_t pid, pid_t tid, const char *name)
{
	const struct counter_source *self = context;

	TRY(pid_map_find(self->context.pid_map, pid, &pid));
	TRY(pid_map_find(self->context.pid_map, tid, &tid));
	return tid ? task_names_add(self->context.task_names,
				    (struct task_sighting){ tid, pid, TASK_NOW, name })
		   : NULL;
}

static struct error *name_processes(struct counter_source *self)
{
	array_for_each(thread, &self->scope.threads)
		if (is_last_of_process(self, thread))
			TRY(process_visit_tasks(thread->pid, name_task, self));
	return NULL;
}

static struct error *follow_hotplug(struct counter_source *self, bool were_polled)
{
	array_for_each(counter_fd, &self->counter_fds)
		if (!counter_fd->thread && !(were_polled && counter_fd->is_polled))
			TRY(counter_fd_read(self, counter_fd));
	return counter_fds_open(self);
}

/* The readings keep their phase, as the ticks do. Each is taken at the tick nearest to it. */
static bool is_reading_due(struct counter_source *self, enum poll_cause cause, uint64_t now)
{
	if (cause == POLL_FIRST)
		self->next_reading = now + self->interval_ns - self->polled.poller.interval_ns / 2;
	if (cause != POLL_TIMER || self->interval_ns == self->polled.poller.interval_ns)
		return cause != POLL_READABLE;
	if (now < self->next_reading)
		return false;
	self->next_reading +=
		((now - self->next_reading) / self->interval_ns + 1) * self->interval_ns;
	return true;
}

static struct error *take_readings(struct counter_source *self, enum poll_cause cause)
{
	uint64_t now = clock_now_ns();
	bool is_due = is_reading_due(self, cause, now);

	if (is_due)
		TRY(counter_fds_read(self));
	if (self->rings.is_open)
		TRY(perf_rings_drain(&self->rings));
	if (cause != POLL_FIRST && (cause != POLL_TIMER || now < self->next_hotplug_look))
		return NULL;
	self->next_hotplug_look = now + HOTPLUG_PERIOD - self->polled.poller.interval_ns / 2;
	if (cause == POLL_FIRST)
		return NULL;
	TRY(name_processes(self));
	return follow_hotplug(self, is_due);
}

static struct error *poll_counters(struct poller *poller, enum poll_cause cause)
{
	struct counter_source *self = container_of(poller, struct counter_source, polled.poller);

	pthread_mutex_lock(&self->lock);

	struct error *err = take_readings(self, cause);

	pthread_mutex_unlock(&self->lock);
	return err;
}

static struct error *add_counter_fd(struct counter_source *self, struct counter_fd counter_fd)
{
	struct counter_fd *last = array_push(&self->counter_fds);

	if (!last)
		return error_nomem();
	*last = counter_fd;
	last->fd = last->switch_fd = -1;
	if (counter_fd.thread)
		last->process_id = pid_map_event_id(self->context.pid_map, counter_fd.thread->pid);
	return NULL;
}

static struct error *add_thread_counter_fds(struct counter_source *self,
					    const struct counter *counter)
{
	struct counter_parts parts = { 0 };
	struct error *err = core_kinds_split(&self->core_kinds, &counter->spec, &parts);
	auto_free const struct counter_part *first = parts.list.items;

	TRY(err);
	array_for_each(thread, &self->scope.threads)
		array_for_each(part, &parts.list)
			TRY(add_counter_fd(self,
					   (struct counter_fd){ counter, thread, .is_polled = true,
								.part = *part,
								.is_later_part = part != first }));
	return NULL;
}

static struct error *find_core_kinds(struct core_kinds *kinds)
{
	TRY(core_kinds_find(kinds, PMU_DIRECTORY));
	kinds->has_extended_types = true;
	array_for_each(kind, &kinds->list) {
		const struct counter_spec cycles = {
			.type = PERF_TYPE_HARDWARE,
			.config = { core_kind_config(kind, PERF_COUNT_HW_CPU_CYCLES) },
			.in_user = true,
		};

		if (perf_probe(perf_attr_of(&cycles)))
			kinds->has_extended_types = false;
	}
	return NULL;
}

static struct error *add_counter(struct counter_source *self, struct counter *counter)
{
	struct counter_spec *spec = &counter->spec;
	bool at_switches = self->config->reads_at_switches, of_cpus = !self->scope.threads.count;

	if (!of_cpus && !spec->in_kernel && !at_switches && perf_is_user_only(perf_attr_of(spec))) {
		notify(self->context.notifier, NOTICE_WARNING,
		       "%s counts only in user space, since kernel.perf_event_paranoid is above 1",
		       spec->name);
		spec->in_user = true;
		memcpy(spec->name + strlen(spec->name), ":u", sizeof(":u"));
	}
	TRY(string_table_string(self->context.string_table, spec->name, &counter->name));
	counter->is_of_one_core_kind = core_kinds_limit(&self->core_kinds, spec);
	TRY(add_thread_counter_fds(self, counter));
	for (uint32_t cpu = 0; (of_cpus || at_switches) && cpu < self->scope.cpu_count; cpu++)
		if (!spec->has_cpus || cpu_set_has(&spec->cpus, cpu))
			TRY(add_counter_fd(self, (struct counter_fd){ counter, NULL, cpu, of_cpus,
								      at_switches }));
	return NULL;
}

static struct error *describe(struct counter_source *self, const char *name, uint16_t *id)
{
	struct metadata *metadata = self->context.metadata;
	const struct soft_field fields[] = {
		{ "u64", "value", offsetof(struct counter_event, value), sizeof(uint64_t) },
		{ "s64", "delta", offsetof(struct counter_event, delta), sizeof(int64_t), true },
		{ "u32", "scaled", offsetof(struct counter_event, is_scaled), sizeof(uint32_t) },
		{ "__data_loc char[]", "amount", offsetof(struct counter_event, amount),
		  sizeof(uint32_t) },
		{ SOFT_STRING, "name", offsetof(struct counter_event, name),
		  metadata->abi.long_size },
		{ 0 },
	};
	const struct soft_format format = {
		"flyrec", name, fields,
		"\"%s=%llu%s delta=%lld%s\", REC->name, REC->value, __get_str(amount), "
		"REC->delta, REC->scaled ? \" (scaled)\" : \"\""
	};

	return soft_format_add(metadata, &format, id);
}

/* They come later than the timer's readings, and a buffer's time cannot go back. */
static struct error *setup_switches(struct counter_source *self)
{
	const struct soft_buffer_config buffer = { "switches", self->scope.cpu_count, BUFFER_SIZE };

	self->task_scope = (struct task_scope){ &self->scope, self->config->counters.list.count };
	TRY(task_scope_open(&self->task_scope));
	TRY(describe(self, "perf_switch", &self->switched_id));
	TRY(polled_source_open_buffer(&self->polled, &buffer, &self->context, &self->rings.buffer));
	TRY(perf_rings_open(&self->rings));
	self->polled.poller.fd = self->rings.poll_fd;
	return NULL;
}

static struct error *counters_setup(struct source *source, const struct source_context *context)
{
	struct counter_source *self = counters_of(source);
	struct soft_buffer_config buffer = { "counters", 1, BUFFER_SIZE };

	self->context = *context;
	TRY(perf_scope_find(context, &self->scope));
	if (self->scope.threads.count && !self->scope.follows_children &&
	    !self->scope.can_inherit_threads)
		notify(context->notifier, NOTICE_WARNING,
		       "counters leave out the threads that are created from now on, since following "
		       "them without child processes needs Linux 5.13; -c counts both");
	TRY(find_core_kinds(&self->core_kinds));
	for (size_t i = 0; i < self->config->counters.list.count; i++) {
		self->counters[i].spec = self->config->counters.list.items[i];
		TRY(add_counter(self, &self->counters[i]));
	}
	if (!self->scope.threads.count)
		buffer.cpu_count = self->scope.cpu_count;
	TRY(describe(self, "perf_counter", &self->polled_id));
	TRY(polled_source_open_buffer(&self->polled, &buffer, context, &self->buffer));
	if (self->config->reads_at_switches)
		TRY(setup_switches(self));
	TRY(counter_fds_open(self));
	TRY(name_processes(self));
	/* The command takes this name at its exec, and may end before it is looked at again. */
	if (context->workload && self->config->command)
		TRY(name_task(self, context->workload, context->workload,
			      strf("%.*s", COMM_SIZE - 1, basename(self->config->command)).text));
	return polled_source_create_thread(&self->polled, COUNTERS_THREAD, context,
					   &self->poller_id);
}

static struct error *counters_start(struct source *source)
{
	struct counter_source *self = counters_of(source);

	if (self->has_started)
		return NULL;
	/* A first part is enabled last and read first, so its time lies within the other parts'. */
	for (size_t i = self->counter_fds.count; i--;) {
		const struct counter_fd *counter_fd = &self->counter_fds.items[i];

		if (!counter_fd->thread || counter_fd->thread->tid != self->scope.workload)
			TRY(counter_fd_switch(counter_fd, PERF_EVENT_IOC_ENABLE));
	}
	self->has_started = true;
	poller_start(&self->polled.poller);
	return NULL;
}

static struct error *counters_catch_up(struct source *source, uint64_t ts)
{
	(void)ts;
	return poll_counters(&counters_of(source)->polled.poller, POLL_READABLE);
}

static struct error *counters_stop(struct source *source)
{
	struct counter_source *self = counters_of(source);
	struct error *err = poller_stop(&self->polled.poller);
	uint64_t missed =
		self->polled.poller.missed / (self->interval_ns / self->polled.poller.interval_ns);

	array_for_each(counter_fd, &self->counter_fds)
		err = error_first(err, counter_fd_switch(counter_fd, PERF_EVENT_IOC_DISABLE));
	array_for_each(counter_fd, &self->counter_fds)
		if (!err)
			err = counter_fd_take_last_switches(self, counter_fd);
	if (missed)
		notify(self->context.notifier, NOTICE_WARNING,
		       "the perf counters were read too late for %" PRIu64 " of their turns, which "
		       "changes no total; a --counter-interval above %s, or -r 50, would help",
		       missed, describe_time(self->interval_ns).text);
	return error_wrap(err, "perf counters");
}

static void print_total(const struct counter_source *self, const struct counter *counter,
			struct buf *out)
{
	struct reading sum = { 0 };
	uint64_t total = 0;
	char amount[64] = "";

	array_for_each(counter_fd, &self->counter_fds) {
		if (counter_fd->counter != counter || !counter_fd->is_polled)
			continue;
		total += counter_fd->last_polled;
		reading_add(&sum, counter_fd->earlier);
		reading_add(&sum, counter_fd->now);
	}
	counter_print_amount(amount, sizeof(amount), &counter->spec, total);
	buf_printf(out, "%20" PRIu64 " %s%s", total, counter->spec.name, amount);
	if (reading_is_scaled(sum) && !sum.running_ns)
		buf_puts(out, " (not counted: the PMU never had room for it)");
	else if (reading_is_scaled(sum))
		buf_printf(out, " (scaled: counted %.1f%% of the time)",
			   100 * (double)sum.running_ns / (double)sum.enabled_ns);
	buf_putc(out, '\n');
}

static struct error *counters_finish(struct source *source)
{
	struct counter_source *self = counters_of(source);

	for (size_t i = 0; self->has_started && i < self->config->counters.list.count; i++)
		print_total(self, &self->counters[i], self->context.summary);
	return buf_check(self->context.summary);
}

static struct error *counters_destroy(struct source *source)
{
	struct counter_source *self = counters_of(source);

	polled_source_close(&self->polled);
	array_for_each(counter_fd, &self->counter_fds)
		counter_fd_close(self, counter_fd);
	perf_rings_close(&self->rings);
	task_scope_release(&self->task_scope);
	free(self->counter_fds.items);
	free(self->core_kinds.list.items);
	free(self->scope.threads.items);
	free(self);
	return NULL;
}

static const struct source_ops counter_ops = {
	.setup = counters_setup,
	.start = counters_start,
	.catch_up = counters_catch_up,
	.poll_triggers = polled_source_poll_triggers,
	.stop = counters_stop,
	.finish = counters_finish,
	.destroy = counters_destroy,
};

struct error *counter_source_create(const struct perf_config *config, struct source **out)
{
	struct counter_source *self = calloc(1, sizeof(*self));

	if (!self)
		return error_nomem();
	self->polled.source.ops = &counter_ops;
	self->config = config;
	self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	self->rings = (struct perf_rings){ counter_fds_take_switch, &self->context };
	self->interval_ns = config->interval_ns ? config->interval_ns : USUAL_INTERVAL;

	/* However long the interval, CPUs are looked for and switches are passed on. */
	uint64_t ticks = howmany(self->interval_ns, HOTPLUG_PERIOD);

	self->polled.poller = (struct poller){ poll_counters, self->interval_ns / ticks, -1 };
	*out = &self->polled.source;
	return NULL;
}
