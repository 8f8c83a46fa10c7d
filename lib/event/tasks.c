// SPDX-License-Identifier: MIT
#include "event/tasks.h"

#include "base/lines.h"

const struct task_name idle_task_name = { (const char[TASK_NAME_PADDED]){ "<idle>" }, 6 };
const struct task_name unknown_task_name = { (const char[TASK_NAME_PADDED]){ "<...>" }, 5 };

struct error *tasks_set(struct tasks *tasks, int32_t pid, const char *text, size_t len)
{
	len = MIN(len, TASK_NAME_MAX);

	struct task_name *name =
		arena_alloc(&tasks->names, sizeof(*name) + MAX(len + 1, TASK_NAME_PADDED));

	if (!name)
		return error_nomem();
	*name = (struct task_name){ memcpy(name + 1, text, len), len };
	return map_put(&tasks->by_pid, (uint32_t)pid, name);
}

struct error *tasks_set_process(struct tasks *tasks, int32_t pid, int32_t tgid)
{
	if (pid <= 0 || tgid <= 0)
		return NULL;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return map_put(&tasks->processes, (uint32_t)pid, (void *)(uintptr_t)tgid);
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
			TRY(tasks_set(tasks, pid, name, strlen(name)));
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

void tasks_release(struct tasks *tasks)
{
	map_release(&tasks->by_pid);
	map_release(&tasks->processes);
	arena_release(&tasks->names);
}
