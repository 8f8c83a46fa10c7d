#include "sources/perf/family.h"

#include <string.h>

struct member {
	bool is_followed;
	bool brings_threads; /* it leads a process that is followed as a whole */
	uint64_t counts[];
};

/* The tid may have been another task's. */
static struct error *begin_task(struct family *family, pid_t tid, bool is_followed, bool is_leader)
{
	size_t size = sizeof(struct member) + family->counter_count * sizeof(uint64_t);
	struct member *member = map_get(&family->members, tid);

	if (!member && !is_followed)
		return NULL;
	if (!member) {
		member = arena_alloc(&family->arena, size);
		TRY(member ? map_put(&family->members, tid, member) : error_nomem());
	}
	memset(member, 0, size);
	member->is_followed = is_followed;
	member->brings_threads = is_followed && is_leader;
	return NULL;
}

struct error *family_open(struct family *family)
{
	array_for_each(thread, &family->scope->threads)
		TRY(begin_task(family, thread->tid, true, thread->tid == thread->pid));
	return NULL;
}

struct error *family_find(struct family *family, struct perf_thread task, uint64_t **counts)
{
	const struct member *leader = map_get(&family->members, task.pid);
	struct member *member = map_get(&family->members, task.tid);

	*counts = NULL;
	/* A thread that has ended and given up its tid may still switch a few times. */
	if (task.tid < 0)
		return NULL;
	/* It may have been made before the start, or its record may have been lost. */
	if (!(member && member->is_followed) && leader && leader->brings_threads) {
		TRY(begin_task(family, task.tid, true, false));
		member = map_get(&family->members, task.tid);
	}

	bool is_held = !family->workload_has_begun && task.tid == family->scope->workload;

	*counts = member && member->is_followed && !is_held ? member->counts : NULL;
	return NULL;
}

static struct error *note_fork(struct family *family, const struct perf_record *record,
			       struct cursor body)
{
	pid_t pid = (pid_t)cursor_u32(&body, "pid");
	uint64_t *parent;

	cursor_u32(&body, "ppid");

	pid_t tid = (pid_t)cursor_u32(&body, "tid");

	TRY(cursor_check(&body));
	TRY(family_find(family, (struct perf_thread){ record->pid, record->tid }, &parent));
	return begin_task(family, tid, parent && (pid != tid || family->scope->follows_children),
			  pid == tid);
}

struct error *family_note(struct family *family, const struct perf_record *record,
			  struct cursor body)
{
	bool is_exec = record->header.type == PERF_RECORD_COMM &&
		       record->header.misc & PERF_RECORD_MISC_COMM_EXEC;

	if (record->header.type == PERF_RECORD_LOST ||
	    (is_exec && record->tid == family->scope->workload))
		family->workload_has_begun = true;
	return record->header.type == PERF_RECORD_FORK ? note_fork(family, record, body) : NULL;
}

void family_release(struct family *family)
{
	map_release(&family->members);
	arena_release(&family->arena);
}
