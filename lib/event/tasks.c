// SPDX-License-Identifier: MIT
#include "event/tasks.h"

#include <inttypes.h>

#include "base/lines.h"

const struct task_name idle_task_name = { (const char[TASK_NAME_PADDED]){ "<idle>" }, 6 };
const struct task_name unknown_task_name = { (const char[TASK_NAME_PADDED]){ "<...>" }, 5 };

static struct task_name *make_name(struct tasks *tasks, const char *text, size_t len,
				   bool is_listed)
{
	len = MIN(len, TASK_NAME_MAX);

	struct task_name *name =
		arena_alloc(&tasks->names, sizeof(*name) + MAX(len + 1, TASK_NAME_PADDED));

	if (name)
		*name = (struct task_name){ memcpy(name + 1, text, len), len, is_listed };
	return name;
}

static struct error *put_name(struct tasks *tasks, int32_t pid, const struct task_name *name)
{
	return name ? map_put(&tasks->by_pid, (uint32_t)pid, (void *)name) : error_nomem();
}

struct error *tasks_set(struct tasks *tasks, int32_t pid, const char *text, size_t len)
{
	return put_name(tasks, pid, make_name(tasks, text, len, false));
}

struct error *tasks_set_process(struct tasks *tasks, int32_t pid, int32_t tgid)
{
	if (pid <= 0 || tgid < 0)
		return NULL;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return map_put(&tasks->processes, (uint32_t)pid, (void *)((uintptr_t)tgid + 1));
}

static struct error *add_lines(struct tasks *tasks, struct buf *text, bool replaces)
{
	struct lines lines = lines_of(text);
	char *name;

	for (char *line; (line = lines_next(&lines));) {
		long pid = strtol(line, &name, 10);

		/*
		 * The kernel does not escape a newline in a name, so a line may be the rest of one.
		 */
		if (name == line || *name != ' ' || pid <= 0 || pid > INT32_MAX)
			continue;
		name += strspn(name, " ");
		if (*name && (replaces || !tasks_know(tasks, pid)))
			TRY(put_name(tasks, pid, make_name(tasks, name, strlen(name), true)));
	}
	return buf_check(text);
}

struct error *tasks_parse(struct tasks *tasks, struct buf *text)
{
	return add_lines(tasks, text, false);
}

struct error *tasks_update(struct tasks *tasks, struct buf *text)
{
	return add_lines(tasks, text, true);
}

/* Takes a number of at most @most, and the space after it unless the line ends there. */
static bool take_number(char **at, uint64_t most, uint64_t *out)
{
	if (**at < '0' || **at > '9')
		return false;
	*out = strtoull(*at, at, 10);
	return *out <= most && (!**at || *(*at)++ == ' ');
}

struct error *tasks_parse_processes(struct tasks *tasks, struct buf *text)
{
	struct lines lines = lines_of(text);
	uint64_t pid, tgid;

	tasks->lists_processes = true;
	for (char *line; (line = lines_next(&lines));)
		if (take_number(&line, INT32_MAX, &pid) && take_number(&line, INT32_MAX, &tgid))
			TRY(tasks_set_process(tasks, (int32_t)pid, (int32_t)tgid));
	return buf_check(text);
}

void tasks_print_earlier(struct buf *out, int32_t pid, uint64_t until, int32_t tgid,
			 const char *name)
{
	buf_printf(out, "%d %" PRIu64 " %d %s\n", pid, until, tgid, name);
}

static int compare_reuses(const void *left, const void *right)
{
	const struct pid_reuse *a = left, *b = right;

	if (a->ts != b->ts)
		return a->ts < b->ts ? -1 : 1;
	return (a->pid > b->pid) - (a->pid < b->pid);
}

struct error *tasks_parse_earlier(struct tasks *tasks, struct buf *text)
{
	struct lines lines = lines_of(text);
	uint64_t pid, until, tgid;

	for (char *line; (line = lines_next(&lines));) {
		if (!take_number(&line, INT32_MAX, &pid) || !pid ||
		    !take_number(&line, UINT64_MAX, &until) ||
		    !take_number(&line, INT32_MAX, &tgid))
			continue;

		struct pid_reuse reuse = { until, (int32_t)pid, (int32_t)tgid,
					   *line ? make_name(tasks, line, strlen(line), true)
						 : &unknown_task_name };

		TRY(reuse.name ? array_append(&tasks->reuses, reuse) : error_nomem());
	}
	if (tasks->reuses.count)
		qsort(tasks->reuses.items, tasks->reuses.count, sizeof(struct pid_reuse),
		      compare_reuses);
	tasks->reuses_passed = tasks->reuses.count;
	return buf_check(text);
}

/* Exchanges the task that has the pid with the one that @reuse holds. */
static struct error *cross(struct tasks *tasks, struct pid_reuse *reuse)
{
	struct pid_reuse other = *reuse;

	reuse->name = tasks_name(tasks, reuse->pid);
	reuse->tgid = tasks_process(tasks, reuse->pid);
	TRY(put_name(tasks, other.pid, other.name));
	return tasks_set_process(tasks, other.pid, other.tgid);
}

struct error *tasks_rewind(struct tasks *tasks)
{
	while (tasks->reuses_passed)
		TRY(cross(tasks, &tasks->reuses.items[--tasks->reuses_passed]));
	return NULL;
}

struct error *tasks_pass_reuse(struct tasks *tasks)
{
	return cross(tasks, &tasks->reuses.items[tasks->reuses_passed++]);
}

void tasks_release(struct tasks *tasks)
{
	map_release(&tasks->by_pid);
	map_release(&tasks->processes);
	free(tasks->reuses.items);
	arena_release(&tasks->names);
	*tasks = (struct tasks){ 0 };
}
