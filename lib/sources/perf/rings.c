// SPDX-License-Identifier: MIT
#include "sources/perf/rings.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "kernel/perf-ring.h"
#include "sources/perf/foreign-tasks.h"

/* It begins a sample, and ends any other record. */
struct origin {
	uint32_t pid, tid;
	uint64_t ts;
	uint32_t cpu, reserved;
};

/* A PMU's interrupt cannot read the others, which differ from mono only by an offset. */
static clockid_t kernel_clock(const struct perf_rings *rings)
{
	clockid_t id = rings->context->shared->clock.id;

	return id == CLOCK_MONOTONIC_RAW ? id : CLOCK_MONOTONIC;
}

struct error *perf_rings_open(struct perf_rings *rings)
{
	rings->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	rings->is_open = rings->poll_fd >= 0;
	return rings->is_open ? NULL : error_os(errno, "epoll_create");
}

void perf_rings_close(struct perf_rings *rings)
{
	while (rings->mapped.count)
		perf_rings_unmap(rings, rings->mapped.items[0]);
	if (rings->is_open)
		close(rings->poll_fd);
	free((void *)rings->mapped.items);
	free(rings->records.items);
	buf_release(&rings->copies);
	map_release(&rings->names);
	arena_release(&rings->arena);
}

void perf_rings_prepare(const struct perf_rings *rings, struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->sample_id_all = attr->comm = attr->task = attr->use_clockid = attr->watermark = true;
	attr->clockid = kernel_clock(rings);
	attr->wakeup_watermark = RING_SIZE / 4;
}

static size_t mapped_size(const struct perf_ring *ring)
{
	return perf_ring_mapped_size(ring->size ? ring->size : RING_SIZE);
}

struct error *perf_rings_map(struct perf_rings *rings, struct perf_ring *ring, int fd)
{
	/* By its edge, since the event of a task that has ended stays ready. */
	struct epoll_event watch = { EPOLLIN | EPOLLET };
	void *memory = mmap(NULL, mapped_size(ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_advise(error_os(errno, "map a perf buffer"),
				    "raise ulimit -l or kernel.perf_event_mlock_kb");

	struct perf_ring **last = array_push(&rings->mapped);

	if (!last) {
		munmap(memory, mapped_size(ring));
		return error_nomem();
	}
	*last = ring;
	ring->control = memory;
	ring->lost = 0;
	return epoll_ctl(rings->poll_fd, EPOLL_CTL_ADD, fd, &watch) ? error_os(errno, "epoll_ctl")
								    : NULL;
}

void perf_rings_unmap(struct perf_rings *rings, struct perf_ring *ring)
{
	foreign_tasks_close(rings, take_ptr(&ring->foreign));
	array_for_each(other, &rings->mapped) {
		if (*other != ring)
			continue;
		*other = rings->mapped.items[--rings->mapped.count];
		munmap(take_ptr(&ring->control), mapped_size(ring));
		return;
	}
}

static struct error *collect(struct perf_rings *rings, struct perf_ring *ring, uint64_t until)
{
	struct perf_event_mmap_page *control = ring->control;
	/* Pairs with the kernel's barrier between writing records and moving the head. */
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = control->data_tail;
	struct perf_event_header header;
	struct origin origin;

	for (; tail != head; tail += header.size) {
		perf_ring_copy(control, tail, &header, sizeof(header));
		if (header.size < sizeof(header) + sizeof(origin))
			return error_new(ERR_DAMAGED, "a perf record has %u bytes", header.size);

		bool is_sample = header.type == PERF_RECORD_SAMPLE;
		size_t len = header.size - sizeof(header) - sizeof(origin);
		uint64_t start = tail + sizeof(header);

		perf_ring_copy(control, is_sample ? start : start + len, &origin, sizeof(origin));
		if (origin.ts > until)
			break;

		char *copy = buf_reserve(&rings->copies, header.size);
		struct perf_record *record = copy ? array_push(&rings->records) : NULL;

		if (!record)
			return error_nomem();
		*record = (struct perf_record){
			ring,	    header,    (pid_t)origin.pid, (pid_t)origin.tid,
			origin.cpu, origin.ts, rings->copies.len,
		};
		perf_ring_copy(control, is_sample ? start + sizeof(origin) : start, copy, len);
		buf_commit(&rings->copies, copy + header.size);
	}
	/* The copies must be complete before the kernel may write there again. */
	__atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
	return NULL;
}

static struct error *set_name(struct perf_rings *rings, pid_t tid, const char *name)
{
	char *known = map_get(&rings->names, tid);

	if (!known) {
		known = arena_alloc(&rings->arena, COMM_SIZE);
		TRY(known ? map_put(&rings->names, tid, known) : error_nomem());
	}
	/* All the tasks outside our pid namespace have the id 0. */
	if (known != name && tid)
		strncpy(known, name, COMM_SIZE - 1);
	return NULL;
}

/* Only a task that is older than the recording has to be looked up. */
static struct error *find_name(struct perf_rings *rings, pid_t tid, const char **name)
{
	char present[COMM_SIZE] = "";

	*name = map_get(&rings->names, tid);
	if (*name)
		return NULL;
	process_read_thread_name(tid, tid, present);
	TRY(set_name(rings, tid, present));
	*name = map_get(&rings->names, tid);
	return NULL;
}

struct error *perf_rings_identify(struct perf_rings *rings, const struct perf_record *record,
				  struct perf_thread thread, pid_t *id)
{
	const struct perf_ring *ring = record->ring;
	struct pid_map *map = rings->context->pid_map;
	struct task_sighting task = { pid_map_event_id(map, thread.tid), 0, record->ts, "" };

	if (thread.tid > 0) {
		TRY(find_name(rings, thread.tid, &task.name));
		if (thread.pid > 0)
			TRY(pid_map_find(map, thread.pid, &task.tgid));
	} else if (!thread.tid && ring->foreign) {
		const struct foreign_task *foreign =
			ring->samples_switches ? &ring->foreign->previous : &ring->foreign->running;

		task.pid = foreign->kernel_id;
		task.name = foreign->name;
	}
	*id = task.pid;
	return *id > 0 && *task.name ? task_names_add(rings->context->task_names, task) : NULL;
}

static struct error *note(struct perf_rings *rings, const struct perf_record *record,
			  struct cursor body)
{
	const char *name;
	uint64_t lost;
	pid_t tid;

	switch (record->header.type) {
	case PERF_RECORD_COMM:
		cursor_u32(&body, "pid");
		tid = (pid_t)cursor_u32(&body, "tid");
		return set_name(rings, tid, cursor_string(&body, "name"));
	case PERF_RECORD_FORK:
		cursor_u64(&body, "pids");
		tid = (pid_t)cursor_u32(&body, "tid");
		/* In a pid namespace, the file's ids are not those that are reused here. */
		if (!rings->context->pid_map)
			TRY(task_names_renew(rings->context->task_names, tid, record->ts));
		TRY(find_name(rings, record->tid, &name));
		return set_name(rings, tid, name);
	case PERF_RECORD_LOST:
		cursor_u64(&body, "id");
		lost = cursor_u64(&body, "count");
		record->ring->lost += lost;
		soft_buffer_lose(rings->buffer, record->cpu, lost);
		return NULL;
	default:
		return NULL;
	}
}

static int compare_records(const void *left, const void *right)
{
	const struct perf_record *a = left, *b = right;

	if (a->ts != b->ts)
		return a->ts < b->ts ? -1 : 1;
	return (a->at > b->at) - (a->at < b->at);
}

struct error *perf_rings_drain(struct perf_rings *rings)
{
	const struct shared_clock *clock = &rings->context->shared->clock;
	struct epoll_event ready[64];

	while (epoll_wait(rings->poll_fd, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;

	uint64_t now = shared_clock_mono_now(clock, kernel_clock(rings));
	uint64_t offset = clock->id == kernel_clock(rings) ? 0 : shared_clock_now(clock) - now;

	rings->copies.len = rings->records.count = 0;
	array_for_each(ring, &rings->mapped)
		TRY(collect(rings, *ring, now));
	if (rings->records.count)
		qsort(rings->records.items, rings->records.count, sizeof(struct perf_record),
		      compare_records);
	array_for_each(record, &rings->records) {
		size_t len = record->header.size - sizeof(record->header) - sizeof(struct origin);
		struct cursor body = cursor_over(rings->copies.data + record->at, len, false);

		record->ts += offset;
		if (record->ring->is_of_foreign_tasks) {
			TRY(foreign_tasks_note(record, body));
			continue;
		}
		if (rings->buffer)
			TRY(note(rings, record, body));
		TRY(rings->take(rings, record, body));
	}
	return NULL;
}
