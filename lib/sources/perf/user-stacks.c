// SPDX-License-Identifier: MIT
#include "sources/perf/user-stacks.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "event/fields.h"
#include "format/page.h"
#include "sources/perf/address-spaces.h"

struct mapping_ring {
	struct perf_ring ring;
	int fd; /* the first of its CPU, once the ring is mapped */
};

struct user_stacks {
	const struct event_field *type, *pid, *tgid, *callers;
	uint32_t id;
	struct shared_request shared;
	struct source_context context;
	struct perf_scope scope;
	struct perf_rings rings;
	struct mapping_ring *cpus;
	ARRAY(int) fds;
	struct address_spaces spaces;

	pthread_mutex_t lock; /* of the names */
	struct late_names names;
};

static struct error *take_record(struct perf_rings *rings, const struct perf_record *record,
				 struct cursor body)
{
	return address_spaces_note(&container_of(rings, struct user_stacks, rings)->spaces, record,
				   body);
}

static struct error *open_event(struct user_stacks *self, uint32_t number, pid_t tid)
{
	struct perf_event_attr attr = perf_attr_of(&(struct counter_spec){
		.type = PERF_TYPE_SOFTWARE, .config = { PERF_COUNT_SW_DUMMY }, .in_user = true });
	struct mapping_ring *cpu = &self->cpus[number];
	auto_close int fd = -1;

	attr.disabled = false;
	attr.mmap = attr.mmap2 = true;
	attr.inherit = tid > 0;
	perf_rings_prepare(&self->rings, &attr);
	TRY(perf_open(&attr, tid, (int)number, -1, &fd));
	if (fd < 0)
		return NULL;
	if (!cpu->ring.control) {
		cpu->fd = fd;
		TRY(perf_rings_map(&self->rings, &cpu->ring, fd));
	} else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fd)) {
		return error_os(errno, "share a perf buffer");
	}
	return array_append(&self->fds, take_fd(&fd));
}

static struct error *open_events(struct user_stacks *self)
{
	struct cpu_set online;

	TRY(perf_scope_find(&self->context, &self->scope));
	TRY(perf_cpus("online", &online));
	TRY(perf_rings_open(&self->rings));
	self->cpus = calloc(self->scope.cpu_count, sizeof(*self->cpus));
	if (!self->cpus)
		return error_nomem();
	for (uint32_t cpu = 0; cpu < self->scope.cpu_count; cpu++) {
		if (!cpu_set_has(&online, cpu))
			continue;
		if (!self->scope.threads.count)
			TRY(open_event(self, cpu, -1));
		array_for_each(thread, &self->scope.threads)
			TRY(open_event(self, cpu, thread->tid));
	}
	return NULL;
}

static struct error *learn_processes(struct user_stacks *self, const struct pid_list *processes)
{
	auto_pid_list struct pid_list all = { 0 };

	if (!processes->list.count)
		TRY(process_list(&all));
	array_for_each(pid, processes->list.count ? &processes->list : &all.list)
		TRY(address_spaces_learn(&self->spaces, process_of_thread(*pid)));
	return NULL;
}

struct error *user_stacks_open(const struct source_context *context,
			       const struct pid_list *processes, const struct event_format *format,
			       struct user_stacks **out)
{
	scoped(user_stacks) struct user_stacks *self = malloc(sizeof(*self));

	if (!self)
		return error_nomem();
	*self = (struct user_stacks){
		.type = event_format_field(format, "common_type"),
		.pid = event_format_field(format, "common_pid"),
		.tgid = event_format_field(format, "tgid"),
		.callers = event_format_field(format, "caller"),
		.id = format->id,
		.shared.processes = *processes,
		.context = *context,
		.rings = { take_record, &self->context },
		.spaces = { .clock = &self->shared.clock, .keeps_history = true },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	self->context.shared = &self->shared;
	if (!self->type || !self->pid || !self->tgid || !self->callers)
		return error_new(ERR_UNSUPPORTED, "this kernel's user_stack event lacks a field");
	if (!pids_are_the_kernels())
		return error_new(ERR_UNSUPPORTED, "flyrec is in a pid namespace");
	TRY(shared_clock_find(NULL, &self->shared.clock));
	TRY(open_events(self));
	self->shared.processes = (struct pid_list){ 0 };
	TRY(learn_processes(self, processes));
	*out = take_ptr(&self);
	return NULL;
}

void user_stacks_close(struct user_stacks *self)
{
	if (!self)
		return;
	perf_rings_close(&self->rings);
	array_for_each(fd, &self->fds)
		close(*fd);
	address_spaces_release(&self->spaces);
	late_names_release(&self->names);
	free(self->scope.threads.items);
	free(self->fds.items);
	free(self->cpus);
	free(self);
}

static struct error *scan_page(struct user_stacks *self, struct page_cursor page, size_t word)
{
	struct record record;

	while (page_next(&page, &record)) {
		if (field_bits(self->type, &record, false) != self->id)
			continue;
		for (size_t at = self->callers->offset; at + word <= record.size; at += word) {
			const struct late_address caller = {
				load_uint(record.data + at, word, false),
				(int32_t)field_value(self->pid, &record, false),
				(int32_t)field_value(self->tgid, &record, false),
				at > self->callers->offset,
			};

			if (caller.address)
				TRY(late_names_add(&self->names, caller));
		}
	}
	return NULL;
}

struct error *user_stacks_scan(struct user_stacks *self, const void *pages, size_t size,
			       uint32_t page_size)
{
	struct trace_abi abi = self->context.metadata->abi;
	struct error *err = NULL;

	pthread_mutex_lock(&self->lock);
	for (size_t at = 0; !err && at < size; at += page_size)
		err = scan_page(self, page_open((const char *)pages + at, page_size, abi),
				abi.long_size);
	pthread_mutex_unlock(&self->lock);
	return err;
}

struct error *user_stacks_follow(struct user_stacks *self)
{
	return self ? perf_rings_drain(&self->rings) : NULL;
}

struct error *user_stacks_store(struct user_stacks *self)
{
	pthread_mutex_lock(&self->lock);

	/* Under the lock, so that no address is newer than the mappings. */
	struct error *err = user_stacks_follow(self);

	if (!err)
		err = late_names_store(&self->names, &self->spaces, &self->context);
	pthread_mutex_unlock(&self->lock);
	return err;
}
