/* The source of perf counters: one event for each reading. */
#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "session/own/events.h"
#include "session/own/poller.h"
#include "sources/perf.h"
#include "sources/perf/reading.h"
#include "sources/perf/rings.h"

#define USUAL_INTERVAL (10 * NSEC_PER_MSEC)
#define BUFFER_SIZE (8 * MiB)
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct counter_event {
	char header[OWN_HEADER_SIZE];
	uint64_t value;
	int64_t delta;
	uint32_t is_scaled, unused;
	uint64_t name;
};

struct counter {
	struct counter_spec spec;
	uint64_t name; /* in the glossary */
};

/* One counter, on one CPU or for one thread. */
struct meter {
	const struct counter *counter;
	const struct perf_thread *thread; /* NULL on a CPU */
	uint32_t cpu;
	bool is_polled;
	bool is_read_at_switches;
	int fd;
	int switch_fd; /* leads a group with fd, and samples it */
	struct perf_ring ring;
	struct reading now;
	struct reading earlier; /* before its CPU last went offline */
	uint64_t last_polled, last_switched;
};

struct counter_source {
	struct source source;
	const struct perf_config *config;
	struct source_context context;
	struct perf_scope scope;
	struct counter counters[MAX_COUNTERS];
	ARRAY(struct meter) meters; /* by counter, and then as the scope's threads */
	struct own_buffer *buffer;
	struct perf_rings rings;
	uint16_t polled_id, switched_id;
	struct poller poller;
	uint64_t next_hotplug_look;
	bool has_started;
};

static struct counter_source *counters_of(struct source *source)
{
	return container_of(source, struct counter_source, source);
}

static struct error *open_switches(struct counter_source *self, struct meter *meter,
				   struct perf_event_attr *attr, pid_t tid, int cpu)
{
	struct perf_event_attr leader = perf_attr_of(&(struct counter_spec){
		.type = PERF_TYPE_SOFTWARE, .config = { PERF_COUNT_SW_CONTEXT_SWITCHES } });

	leader.sample_period = 1;
	leader.sample_type = PERF_SAMPLE_READ;
	leader.read_format = PERF_FORMAT_GROUP | TIMES;
	leader.enable_on_exec = tid == self->scope.workload;
	perf_rings_prepare(&self->rings, &leader);
	/* A member counts whenever its leader does, and must have its clock. */
	attr->disabled = false;
	attr->use_clockid = true;
	attr->clockid = leader.clockid;
	TRY(error_wrap(perf_open(&leader, tid, cpu, -1, &meter->switch_fd), "--counter-on-switch"));
	meter->ring.owner = meter;
	return meter->switch_fd < 0 ? NULL
				    : perf_rings_map(&self->rings, &meter->ring, meter->switch_fd);
}

static void close_meter(struct counter_source *self, struct meter *meter)
{
	perf_rings_unmap(&self->rings, &meter->ring);
	fd_leave_scope(&meter->fd);
	fd_leave_scope(&meter->switch_fd);
	meter->fd = meter->switch_fd = -1;
	reading_add(&meter->earlier, meter->now);
	meter->now = (struct reading){ 0 };
}

static struct error *open_meter(struct counter_source *self, struct meter *meter)
{
	struct perf_event_attr attr = perf_attr_of(&meter->counter->spec);
	pid_t tid = meter->thread ? meter->thread->tid : -1;
	int cpu = meter->thread ? -1 : (int)meter->cpu;

	attr.read_format = TIMES;
	if (meter->is_read_at_switches) {
		TRY(open_switches(self, meter, &attr, tid, cpu));
		if (meter->switch_fd < 0)
			return NULL;
	} else if (meter->thread) {
		perf_attr_follow(&attr, &self->scope, meter->thread);
	}
	TRY(error_wrap(perf_open(&attr, tid, cpu, meter->switch_fd, &meter->fd), "--counter %s",
		       meter->counter->spec.name));
	if (meter->fd < 0)
		close_meter(self, meter);
	return NULL;
}

static struct error *switch_meter(const struct meter *meter, unsigned long request)
{
	if (meter->fd >= 0 &&
	    ioctl(meter->is_read_at_switches ? meter->switch_fd : meter->fd, request, 0))
		return error_os(errno, "switch %s on or off", meter->counter->spec.name);
	return NULL;
}

/* Opens those that are closed: all at first, and later those of CPUs that have come online. */
static struct error *open_meters(struct counter_source *self)
{
	struct cpu_set online;

	TRY(perf_cpus("online", &online));
	array_for_each(meter, &self->meters) {
		if (meter->fd >= 0 || (!meter->thread && !cpu_set_has(&online, meter->cpu)))
			continue;
		TRY(open_meter(self, meter));
		if (self->has_started)
			TRY(switch_meter(meter, PERF_EVENT_IOC_ENABLE));
	}
	return NULL;
}

static struct counter_event make_event(const struct counter_source *self, const struct meter *meter,
				       struct reading reading, uint64_t *last)
{
	struct counter_event event = { .value = reading_value(reading),
				       .is_scaled = reading_is_scaled(reading) };

	event.delta = (int64_t)(event.value - *last);
	*last = event.value;
	own_event_put_string(&event.name, meter->counter->name, self->context.metadata->abi);
	return event;
}

static struct error *take_switch(struct perf_rings *rings, const struct perf_record *record,
				 struct cursor body)
{
	struct counter_source *self = container_of(rings, struct counter_source, rings);
	struct meter *meter = record->ring->owner;
	struct reading reading;

	if (record->header.type != PERF_RECORD_SAMPLE)
		return NULL;
	cursor_u64(&body, "the size of a group");
	reading.enabled_ns = cursor_u64(&body, "a group's time");
	reading.running_ns = cursor_u64(&body, "a group's time");
	cursor_u64(&body, "the count of switches");
	reading.count = cursor_u64(&body, "a count");
	TRY(cursor_check(&body));
	reading_add(&reading, meter->earlier);

	struct counter_event event = make_event(self, meter, reading, &meter->last_switched);

	own_event_begin(&event, self->switched_id, record->tid);
	own_buffer_add(rings->buffer, record->cpu, record->ts, &event, sizeof(event));
	return NULL;
}

static struct error *read_meter(struct counter_source *self, struct meter *meter)
{
	uint64_t was_enabled_ns = meter->now.enabled_ns;

	if (read(meter->fd, &meter->now, sizeof(meter->now)) < 0)
		return error_os(errno, "read %s", meter->counter->spec.name);
	/* A CPU that goes offline stops its events for good, and only their time shows it. */
	if (meter->thread || !self->has_started || meter->now.enabled_ns != was_enabled_ns)
		return NULL;
	if (meter->is_read_at_switches)
		TRY(perf_rings_drain(&self->rings));
	close_meter(self, meter);
	return NULL;
}

static bool is_last_of_process(const struct counter_source *self, const struct perf_thread *thread)
{
	return thread + 1 == self->scope.threads.items + self->scope.threads.count ||
	       thread[1].pid != thread->pid;
}

static struct error *read_meters(struct counter_source *self)
{
	struct reading sum = { 0 };

	array_for_each(meter, &self->meters) {
		if (!meter->is_polled || (!meter->thread && meter->fd < 0))
			continue;
		if (meter->fd >= 0)
			TRY(read_meter(self, meter));
		reading_add(&sum, meter->earlier);
		reading_add(&sum, meter->now);
		if (meter->thread && !is_last_of_process(self, meter->thread))
			continue;

		struct counter_event event = make_event(self, meter, sum, &meter->last_polled);

		own_event_begin(&event, self->polled_id,
				meter->thread ? meter->thread->pid : self->source.tid);
		own_buffer_add(self->buffer, meter->cpu,
			       clock_read_ns(self->context.shared->clock->id), &event,
			       sizeof(event));
		sum = (struct reading){ 0 };
	}
	return NULL;
}

static struct error *name_task(void *glossary, pid_t pid, pid_t tid, const char *name)
{
	(void)pid;
	return glossary_task(glossary, tid, name);
}

/* The command takes its name at its exec. */
static struct error *name_processes(struct counter_source *self)
{
	array_for_each(thread, &self->scope.threads)
		if (is_last_of_process(self, thread))
			TRY(process_visit_tasks(thread->pid, name_task, self->context.glossary));
	return NULL;
}

static struct error *take_readings(struct poller *poller, enum poll_cause cause)
{
	struct counter_source *self = container_of(poller, struct counter_source, poller);
	uint64_t now = clock_now_ns();

	if (self->rings.is_open)
		TRY(perf_rings_drain(&self->rings));
	if (cause != POLL_READABLE)
		TRY(read_meters(self));
	if (cause != POLL_TIMER || now < self->next_hotplug_look)
		return NULL;
	self->next_hotplug_look = now + HOTPLUG_PERIOD;
	return self->scope.threads.count ? name_processes(self) : open_meters(self);
}

static struct error *add_meter(struct counter_source *self, struct meter meter)
{
	struct meter *last = array_push(&self->meters);

	if (!last)
		return error_nomem();
	*last = meter;
	last->fd = last->switch_fd = -1;
	return NULL;
}

static struct error *add_counter(struct counter_source *self, struct counter *counter)
{
	struct counter_spec *spec = &counter->spec;
	bool at_switches = self->config->reads_at_switches;

	if (self->scope.threads.count && !spec->in_kernel && !at_switches &&
	    perf_is_user_only(perf_attr_of(spec))) {
		notify(self->context.notifier, NOTICE_WARNING,
		       "%s counts only in user space, since kernel.perf_event_paranoid is above 1",
		       spec->name);
		spec->in_user = true;
		memcpy(spec->name + strlen(spec->name), ":u", sizeof(":u"));
	}
	TRY(glossary_string(self->context.glossary, spec->name, &counter->name));
	array_for_each(thread, &self->scope.threads) {
		TRY(add_meter(self, (struct meter){ counter, thread, .is_polled = true }));
		/* The kernel cannot sample a counter that later threads inherit. */
		if (at_switches)
			TRY(add_meter(self, (struct meter){ counter, thread,
							    .is_read_at_switches = true }));
	}
	for (uint32_t cpu = 0; !self->scope.threads.count && cpu < self->scope.cpu_count; cpu++)
		if (!spec->has_cpus || cpu_set_has(&spec->cpus, cpu))
			TRY(add_meter(self,
				      (struct meter){ counter, NULL, cpu, true, at_switches }));
	return NULL;
}

static struct error *describe(struct counter_source *self, const char *name, uint16_t *id)
{
	struct metadata *metadata = self->context.metadata;
	const struct own_field fields[] = {
		{ "u64", "value", offsetof(struct counter_event, value), sizeof(uint64_t) },
		{ "s64", "delta", offsetof(struct counter_event, delta), sizeof(int64_t), true },
		{ "u32", "scaled", offsetof(struct counter_event, is_scaled), sizeof(uint32_t) },
		{ OWN_STRING, "name", offsetof(struct counter_event, name),
		  metadata->abi.long_size },
		{ 0 },
	};
	const struct own_format format = { "flyrec", name, fields,
					   "\"%s=%llu delta=%lld%s\", REC->name, REC->value, "
					   "REC->delta, REC->scaled ? \" (scaled)\" : \"\"" };

	return own_format_add(metadata, &format, id);
}

/* They come later than the timer's readings, and a buffer's time cannot go back. */
static struct error *setup_switches(struct counter_source *self)
{
	const struct own_buffer_config buffer = { "switches", self->scope.cpu_count, BUFFER_SIZE };

	if (self->scope.threads.count && self->scope.follows_children)
		notify(self->context.notifier, NOTICE_WARNING,
		       "--counter-on-switch does not follow children; without -F and -P it reads "
		       "at every task's switches");
	TRY(describe(self, "perf_switch", &self->switched_id));
	TRY(own_buffer_open(&buffer, &self->source, &self->context, &self->rings.buffer));
	TRY(perf_rings_open(&self->rings));
	self->poller.fd = self->rings.poll_fd;
	return NULL;
}

static struct error *counters_setup(struct source *source, const struct source_context *context)
{
	struct counter_source *self = counters_of(source);
	struct own_buffer_config buffer = { "counters", 1, BUFFER_SIZE };

	self->context = *context;
	TRY(perf_scope_find(context, &self->scope));
	for (size_t i = 0; i < self->config->counters.list.count; i++) {
		self->counters[i].spec = self->config->counters.list.items[i];
		TRY(add_counter(self, &self->counters[i]));
	}
	if (!self->scope.threads.count)
		buffer.cpu_count = self->scope.cpu_count;
	TRY(describe(self, "perf_counter", &self->polled_id));
	TRY(own_buffer_open(&buffer, source, context, &self->buffer));
	if (self->config->reads_at_switches)
		TRY(setup_switches(self));
	TRY(open_meters(self));
	TRY(name_processes(self));
	TRY(poller_create(&self->poller, "flyrec-counters"));
	source->tid = self->poller.worker.tid;
	return glossary_task(context->glossary, source->tid, self->poller.worker.name);
}

static struct error *counters_start(struct source *source)
{
	struct counter_source *self = counters_of(source);

	if (self->has_started)
		return NULL;
	array_for_each(meter, &self->meters)
		if (!meter->thread || meter->thread->tid != self->scope.workload)
			TRY(switch_meter(meter, PERF_EVENT_IOC_ENABLE));
	self->has_started = true;
	poller_start(&self->poller);
	return NULL;
}

static struct error *counters_look_out(struct source *source, bool is_readable, struct cues *cues)
{
	struct counter_source *self = counters_of(source);

	(void)is_readable;
	if (self->rings.buffer)
		TRY(own_buffer_look_out(self->rings.buffer, cues));
	return own_buffer_look_out(self->buffer, cues);
}

static struct error *counters_stop(struct source *source)
{
	struct counter_source *self = counters_of(source);
	struct error *err = poller_stop(&self->poller);

	array_for_each(meter, &self->meters)
		err = error_first(err, switch_meter(meter, PERF_EVENT_IOC_DISABLE));
	if (self->poller.missed)
		notify(self->context.notifier, NOTICE_WARNING,
		       "the perf counters were read too late for %" PRIu64 " of their turns, which "
		       "changes no total; a --counter-interval above %s, or -r 50, would help",
		       self->poller.missed, describe_time(self->poller.interval_ns).text);
	return error_wrap(err, "perf counters");
}

static void print_total(const struct counter_source *self, const struct counter *counter,
			struct buf *out)
{
	struct reading sum = { 0 };
	uint64_t total = 0;

	array_for_each(meter, &self->meters) {
		if (meter->counter != counter || !meter->is_polled)
			continue;
		total += meter->last_polled;
		reading_add(&sum, meter->earlier);
		reading_add(&sum, meter->now);
	}
	buf_printf(out, "%20" PRIu64 " %s", total, counter->spec.name);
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

	poller_close(&self->poller);
	array_for_each(meter, &self->meters)
		close_meter(self, meter);
	perf_rings_close(&self->rings);
	own_buffer_close(self->rings.buffer, source);
	own_buffer_close(self->buffer, source);
	free(self->meters.items);
	free(self->scope.threads.items);
	free(self);
	return NULL;
}

static const struct source_ops counter_ops = {
	.setup = counters_setup,
	.start = counters_start,
	.look_out = counters_look_out,
	.stop = counters_stop,
	.finish = counters_finish,
	.destroy = counters_destroy,
};

struct error *counter_source_create(const struct perf_config *config, struct source **out)
{
	struct counter_source *self = calloc(1, sizeof(*self));

	if (!self)
		return error_nomem();
	self->source.ops = &counter_ops;
	self->config = config;
	self->rings = (struct perf_rings){ take_switch, &self->context };
	self->poller =
		(struct poller){ take_readings,
				 config->interval_ns ? config->interval_ns : USUAL_INTERVAL, -1 };
	*out = &self->source;
	return NULL;
}
