// SPDX-License-Identifier: MIT
/* The source of samples. Their call chains are stored as names, which any reader can print. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/quantity.h"
#include "format/recording-info.h"
#include "session/soft/adaptive-nice.h"
#include "session/soft/events.h"
#include "session/soft/polled-source.h"
#include "sources/perf.h"
#include "sources/perf/call-chains.h"
#include "sources/perf/foreign-tasks.h"
#include "sources/perf/switches.h"

#define BUFFER_SIZE (16 * MiB)
#define MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"
#define MAX_STACK "/proc/sys/kernel/perf_event_max_stack"

/* How much of the top of the user stack the kernel copies with each sample. */
#define LARGEST_STACK_COPY (32 * KiB)
#define SMALLEST_STACK_COPY (8 * KiB)
#define LARGEST_RING (16 * MiB)
#define ALL_RINGS (256 * MiB)
/* The copy shrinks until a ring holds this part of a second. */
#define LEAST_RING_FRACTION 10
/* The thread is late once half of that has passed since it last emptied the rings. */
#define LATE_AFTER (NSEC_PER_SEC / LEAST_RING_FRACTION / 2)

struct sample_event {
	char header[SOFT_HEADER_SIZE];
	uint64_t ip, period;
	uint32_t chains[CHAIN_COUNT]; /* the length above the offset, as __data_loc has it */
	char text[CHAINS_SIZE];
};

struct sampled_cpu {
	ARRAY(int) fds; /* the CPU's own, or one for each thread; all write to the first's ring */
	struct perf_ring ring;
	uint64_t enabled_ns;
};

struct sample_source {
	struct polled_source polled;
	const struct perf_config *config;
	struct source_context context;
	struct perf_scope scope;
	struct perf_event_attr attr;
	struct sampled_cpu *cpus;
	ARRAY(int) to_enable; /* at the start */
	struct perf_rings rings;
	size_t ring_size;
	bool was_ring_refused;
	pthread_mutex_t lock; /* held by whichever thread reads the rings */
	struct adaptive_nice nice;
	uint16_t id;
	struct switch_events switches;
	uint64_t next_hotplug_look;
	uint64_t throttles;
	bool has_started;

	struct pid_list own_threads;
	struct call_chains chains;
};

static struct sample_source *samples_of(struct source *source)
{
	return container_of(source, struct sample_source, polled.source);
}

/* An older kernel follows new threads only together with child processes. */
static bool is_unwanted_child(const struct sample_source *self, const struct perf_record *record)
{
	const struct perf_scope *scope = &self->scope;

	return scope->threads.count && !scope->follows_children && !scope->can_inherit_threads &&
	       !perf_scope_has(scope, (struct perf_thread){ record->pid, record->tid });
}

static struct error *take_record(struct perf_rings *rings, const struct perf_record *record,
				 struct cursor body)
{
	struct sample_source *self = container_of(rings, struct sample_source, rings);

	self->throttles += record->header.type == PERF_RECORD_THROTTLE;
	self->chains.kernel_names.is_outdated |= record->header.type == PERF_RECORD_KSYMBOL;
	if (self->config->records_switches && !is_unwanted_child(self, record))
		TRY(switch_events_take(&self->switches, rings, record));
	if (record->header.type != PERF_RECORD_SAMPLE)
		return address_spaces_note(&self->chains.address_spaces, record, body);
	if (pid_list_has(&self->own_threads, record->tid) || is_unwanted_child(self, record))
		return NULL;

	struct sample_event event = { .period = cursor_u64(&body, "a sample's period") };
	char *at = event.text;
	pid_t id;

	TRY(perf_rings_identify(rings, record, (struct perf_thread){ record->pid, record->tid },
				&id));
	TRY(call_chains_read(&self->chains, record, id, &body));
	event.ip = self->chains.ip;
	for (enum call_chain chain = 0; chain < CHAIN_COUNT; chain++) {
		char *end = stpcpy(at, buf_string(&self->chains.texts[chain])) + 1;

		event.chains[chain] = (end - at) << 16 | (at - (char *)&event);
		at = end;
	}
	soft_event_begin(&event, self->id, id);
	soft_buffer_add(rings->buffer, record->cpu, record->ts, &event,
			roundup(at - (char *)&event, sizeof(uint32_t)));
	return NULL;
}

static struct error *map_ring(struct sample_source *self, struct sampled_cpu *cpu, int fd)
{
	cpu->ring.size = self->ring_size;

	struct error *err = perf_rings_map(&self->rings, &cpu->ring, fd);

	self->was_ring_refused = !cpu->ring.control;
	return err;
}

static struct error *open_event(struct sample_source *self, uint32_t number,
				const struct perf_thread *thread)
{
	struct sampled_cpu *cpu = &self->cpus[number];
	struct perf_event_attr attr = self->attr;
	auto_close int fd = -1;

	if (thread) {
		perf_attr_follow(&attr, &self->scope, thread);
		attr.inherit = true;
	}
	attr.disabled = !self->has_started;
	TRY(error_wrap(perf_open(&attr, thread ? thread->tid : -1, (int)number, -1, &fd),
		       "--sample"));
	if (fd < 0)
		return NULL;
	if (!cpu->fds.count)
		TRY(map_ring(self, cpu, fd));
	else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fds.items[0]))
		return error_os(errno, "share a perf buffer");
	if (!thread)
		TRY(foreign_tasks_open(&self->rings, &cpu->ring, number));
	if (attr.disabled && !attr.enable_on_exec) {
		TRY(array_append(&self->to_enable, fd));
	}
	return array_append(&cpu->fds, take_fd(&fd));
}

/* A task's event outlives hot-plugging, and may be for an offline CPU, except on hybrid Intel. */
static struct error *open_cpus(struct sample_source *self)
{
	struct cpu_set usable;

	TRY(perf_cpus(self->scope.threads.count && !self->has_started ? "present" : "online",
		      &usable));
	for (uint32_t cpu = 0; cpu < self->scope.cpu_count; cpu++) {
		if (!cpu_set_has(&usable, cpu) || self->cpus[cpu].fds.count)
			continue;
		if (!self->scope.threads.count)
			TRY(open_event(self, cpu, NULL));
		array_for_each(thread, &self->scope.threads)
			TRY(open_event(self, cpu, thread));
	}
	return NULL;
}

struct event_state {
	uint64_t count, enabled_ns;
	uint64_t lost; /* stays 0 before Linux 6.0 */
};

static struct error *read_state(int fd, struct event_state *state)
{
	*state = (struct event_state){ 0 };
	return read(fd, state, sizeof(*state)) < 0 ? error_os(errno, "read a perf event") : NULL;
}

/* A ring tells of a loss only with its next record, which now will not come. */
static struct error *count_last_losses(struct sample_source *self, uint32_t number)
{
	struct sampled_cpu *cpu = &self->cpus[number];
	struct event_state state;
	uint64_t lost = 0;

	array_for_each(fd, &cpu->fds) {
		TRY(read_state(*fd, &state));
		lost += state.lost;
	}
	if (lost > cpu->ring.lost)
		soft_buffer_lose(self->rings.buffer, number, lost - cpu->ring.lost);
	return NULL;
}

static void close_cpu(struct sample_source *self, struct sampled_cpu *cpu)
{
	perf_rings_unmap(&self->rings, &cpu->ring);
	array_for_each(fd, &cpu->fds)
		close(*fd);
	free(cpu->fds.items);
	*cpu = (struct sampled_cpu){ 0 };
}

/*
 * A second of samples, if the memory may be locked. Every user has an allowance for perf; leave
 * half of it to the counters, or to another recording.
 */
static size_t choose_ring_size(const struct sample_source *self)
{
	uint64_t wanted = (uint64_t)self->config->sample_hz * LARGEST_STACK_COPY;
	uint64_t most = MIN(LARGEST_RING, ALL_RINGS / self->scope.cpu_count);
	size_t size = RING_SIZE;
	struct rlimit limit;

	if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &limit))
		most = MIN(most, RING_SIZE + limit.rlim_cur / self->scope.cpu_count);
	while (self->attr.sample_regs_user && size < wanted && 2 * size <= most)
		size *= 2;
	return size;
}

static void set_ring_size(struct sample_source *self, size_t size)
{
	uint64_t share = (uint64_t)size * LEAST_RING_FRACTION / self->config->sample_hz;

	self->ring_size = size;
	self->attr.wakeup_watermark = size / 4;
	if (self->attr.sample_regs_user)
		self->attr.sample_stack_user =
			MAX(MIN(share / KiB * KiB, LARGEST_STACK_COPY), SMALLEST_STACK_COPY);
}

/* Only trying tells how much the user's other programs have locked already. */
static struct error *open_with_largest_rings(struct sample_source *self)
{
	for (size_t size = choose_ring_size(self);; size /= 2) {
		set_ring_size(self, size);

		struct error *err = open_cpus(self);

		if (!err || !self->was_ring_refused || size == RING_SIZE)
			return err;
		error_free(err);
		for (uint32_t cpu = 0; cpu < self->scope.cpu_count; cpu++)
			close_cpu(self, &self->cpus[cpu]);
		self->to_enable.count = 0;
	}
}

/* A CPU that goes offline stops its own events for good, and only their time shows it. */
static struct error *follow_hotplug(struct sample_source *self)
{
	for (uint32_t number = 0; number < self->scope.cpu_count; number++) {
		struct sampled_cpu *cpu = &self->cpus[number];
		struct event_state state;

		if (!cpu->fds.count)
			continue;
		TRY(read_state(cpu->fds.items[0], &state));
		if (state.enabled_ns != cpu->enabled_ns) {
			cpu->enabled_ns = state.enabled_ns;
			continue;
		}
		TRY(perf_rings_drain(&self->rings));
		TRY(count_last_losses(self, number));
		close_cpu(self, cpu);
	}
	return open_cpus(self);
}

static struct error *disable_and_drain(struct sample_source *self)
{
	for (uint32_t cpu = 0; cpu < self->scope.cpu_count; cpu++)
		array_for_each(fd, &self->cpus[cpu].fds)
			if (ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0))
				return error_os(errno, "stop sampling");
	TRY(perf_rings_drain(&self->rings));
	for (uint32_t cpu = 0; cpu < self->scope.cpu_count; cpu++)
		TRY(count_last_losses(self, cpu));
	return NULL;
}

static struct error *take_samples(struct sample_source *self, enum poll_cause cause)
{
	self->chains.kernel_names.may_have_changed = true;
	if (cause == POLL_LAST)
		return disable_and_drain(self);
	TRY(perf_rings_drain(&self->rings));
	if (cause != POLL_TIMER || clock_now_ns() < self->next_hotplug_look)
		return NULL;
	self->next_hotplug_look = clock_now_ns() + HOTPLUG_PERIOD;
	return self->scope.threads.count ? open_cpus(self) : follow_hotplug(self);
}

static struct error *poll_samples(struct poller *poller, enum poll_cause cause)
{
	struct sample_source *self = container_of(poller, struct sample_source, polled.poller);

	if (cause == POLL_FIRST || cause == POLL_TIMER)
		adaptive_nice_renew(&self->nice, LATE_AFTER);
	pthread_mutex_lock(&self->lock);

	struct error *err = take_samples(self, cause);

	pthread_mutex_unlock(&self->lock);
	return err;
}

static struct error *read_limit(const char *path, int64_t *most)
{
	auto_buf struct buf text = { 0 };

	*most = INT64_MAX;
	/* Without it there is no perf, which opening an event will say. */
	error_free(read_file(AT_FDCWD, path, &text));
	return text.len ? parse_integer(buf_string(&text), 0, INT64_MAX, most) : NULL;
}

struct error *perf_check_sampling(bool is_for_tasks, uint32_t *hz)
{
	struct perf_event_attr attr =
		perf_attr_of(&(struct counter_spec){ .type = PERF_TYPE_SOFTWARE,
						     .config = { PERF_COUNT_SW_CPU_CLOCK },
						     .in_user = true });
	auto_close int fd = -1;
	int64_t most;

	TRY(read_limit(MAX_RATE, &most));
	*hz = MIN(*hz, most);
	return is_for_tasks ? perf_open(&attr, 0, -1, -1, &fd)
			    : perf_open(&attr, -1, MAX(sched_getcpu(), 0), -1, &fd);
}

static struct error *check_rate(uint32_t hz)
{
	int64_t most;

	TRY(read_limit(MAX_RATE, &most));
	if (hz <= most)
		return NULL;
	return error_new(ERR_USAGE,
			 "--sample %u is above kernel.perf_event_max_sample_rate, which is %" PRId64
			 "; ask for less, or raise that with sysctl",
			 hz, most);
}

static void choose_event(struct sample_source *self)
{
	struct perf_event_attr *attr = &self->attr;

	*attr = perf_attr_of(&(struct counter_spec){ .type = PERF_TYPE_HARDWARE,
						     .config = { PERF_COUNT_HW_CPU_CYCLES } });
	attr->freq = attr->ksymbol = attr->mmap = attr->mmap2 = true;
	attr->context_switch = self->config->records_switches;
	attr->sample_freq = self->config->sample_hz;
	attr->sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
	if (unwind_register_mask()) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = unwind_register_mask();
	}
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_LOST;
	perf_rings_prepare(&self->rings, attr);
	if (self->scope.threads.count && perf_is_user_only(*attr)) {
		notify(self->context.notifier, NOTICE_WARNING,
		       "only user space is sampled, since kernel.perf_event_paranoid is above 1");
		perf_attr_exclude_kernel(attr);
	}
	if (perf_probe(*attr)) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
	}
}

static struct error *prepare_chains(struct sample_source *self)
{
	int64_t depth;

	TRY(read_limit(MAX_STACK, &depth));
	self->chains.kernel_depth = MIN(depth, UINT32_MAX);
	self->chains.address_spaces.clock = &self->context.shared->clock;
	if (!unwind_tables_are_supported())
		notify(self->context.notifier, NOTICE_WARNING,
		       "this flyrec was built without libdw (libdw-dev), so samples' stacks need "
		       "frame pointers");
	if (self->attr.exclude_kernel)
		return NULL;
	return kernel_names_open(&self->chains.kernel_names, self->config->show_symbols,
				 self->context.notifier);
}

static struct error *describe(struct sample_source *self)
{
	bool is_clock = self->attr.type == PERF_TYPE_SOFTWARE;
	const uint32_t chains = offsetof(struct sample_event, chains);
	const struct soft_field fields[] = {
		{ "u64", "ip", offsetof(struct sample_event, ip), sizeof(uint64_t) },
		{ "u64", "period", offsetof(struct sample_event, period), sizeof(uint64_t) },
		{ "__data_loc char[]", "kernel", chains, sizeof(uint32_t) },
		{ "__data_loc char[]", "user", chains + sizeof(uint32_t), sizeof(uint32_t) },
		{ 0 },
	};
	struct short_text print = strf("\"%s=%%llu ip=0x%%llx kernel=[%%s] user=[%%s]\", "
				       "REC->period, REC->ip, __get_str(kernel), __get_str(user)",
				       is_clock ? "cpu-clock" : "cycles");

	return soft_format_add(self->context.metadata,
			       &(struct soft_format){ "flyrec", "sample", fields, print.text },
			       &self->id);
}

static struct error *samples_setup(struct source *source, const struct source_context *context)
{
	struct sample_source *self = samples_of(source);

	self->context = *context;
	TRY(check_rate(self->config->sample_hz));
	TRY(perf_scope_find(context, &self->scope));
	self->cpus = calloc(self->scope.cpu_count, sizeof(*self->cpus));
	if (!self->cpus)
		return error_nomem();
	choose_event(self);
	TRY(describe(self));
	TRY(sample_rate_store(context->metadata, self->config->sample_hz));
	if (self->config->records_switches)
		TRY(switch_events_describe(&self->switches, context->metadata));
	TRY(polled_source_open_buffer(
		&self->polled,
		&(struct soft_buffer_config){ "samples", self->scope.cpu_count, BUFFER_SIZE },
		context, &self->rings.buffer));
	TRY(perf_rings_open(&self->rings));
	TRY(open_with_largest_rings(self));
	TRY(prepare_chains(self));
	self->polled.poller.fd = self->rings.poll_fd;
	TRY(polled_source_create_thread(&self->polled, "flyrec-samples", context, NULL));
	TRY(adaptive_nice_create(&self->nice, source->tid, context->notifier));
	source->other_tids[0] = self->nice.watcher.worker.tid;
	return NULL;
}

static struct error *samples_exclude_threads(struct source *source, const pid_t *tids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(pid_list_add(&samples_of(source)->own_threads, tids[i]));
	return NULL;
}

static struct error *samples_start(struct source *source)
{
	struct sample_source *self = samples_of(source);

	if (self->has_started)
		return NULL;
	array_for_each(fd, &self->to_enable)
		if (ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0))
			return error_os(errno, "start sampling");
	self->has_started = true;
	adaptive_nice_start(&self->nice);
	poller_start(&self->polled.poller);
	return NULL;
}

static struct error *samples_catch_up(struct source *source, uint64_t ts)
{
	(void)ts;
	return poll_samples(&samples_of(source)->polled.poller, POLL_READABLE);
}

static struct error *samples_stop(struct source *source)
{
	struct sample_source *self = samples_of(source);

	adaptive_nice_stop(&self->nice);
	TRY(error_wrap(poller_stop(&self->polled.poller), "samples"));
	if (self->throttles)
		notify(self->context.notifier, NOTICE_WARNING,
		       "the kernel paused sampling %" PRIu64
		       " time%s, as it took too long; a lower --sample would help",
		       self->throttles, self->throttles == 1 ? "" : "s");
	return NULL;
}

static struct error *samples_name_addresses(struct source *source)
{
	struct sample_source *self = samples_of(source);

	pthread_mutex_lock(&self->lock);

	struct error *err = late_names_store(&self->chains.late_names, &self->chains.address_spaces,
					     &self->context);

	pthread_mutex_unlock(&self->lock);
	return err;
}

static struct error *samples_destroy(struct source *source)
{
	struct sample_source *self = samples_of(source);

	adaptive_nice_stop(&self->nice);
	polled_source_close(&self->polled);
	adaptive_nice_close(&self->nice);
	for (uint32_t cpu = 0; self->cpus && cpu < self->scope.cpu_count; cpu++)
		close_cpu(self, &self->cpus[cpu]);
	perf_rings_close(&self->rings);
	call_chains_release(&self->chains);
	pid_list_release(&self->own_threads);
	free(self->to_enable.items);
	free(self->scope.threads.items);
	free(self->cpus);
	free(self);
	return NULL;
}

static const struct source_ops sample_ops = {
	.setup = samples_setup,
	.exclude_threads = samples_exclude_threads,
	.start = samples_start,
	.catch_up = samples_catch_up,
	.poll_triggers = polled_source_poll_triggers,
	.stop = samples_stop,
	.name_addresses = samples_name_addresses,
	.destroy = samples_destroy,
};

struct error *sample_source_create(const struct perf_config *config, struct source **out)
{
	struct sample_source *self = malloc(sizeof(*self));

	if (!self)
		return error_nomem();
	*self = (struct sample_source){
		.polled.source.ops = &sample_ops,
		.config = config,
		.rings = { take_record, &self->context },
		.polled.poller = { poll_samples, RING_PERIOD, -1 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*out = &self->polled.source;
	return NULL;
}
