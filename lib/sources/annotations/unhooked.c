// SPDX-License-Identifier: MIT
#include "sources/annotations/unhooked.h"

#include <fcntl.h>

#include "base/io.h"

/* Of the processes that are looked at each time, and of those that are remembered. */
#define MOST_PROCESSES 1024
/* One may be of a child between its fork and its exec, or of a process as it exits. */
#define ENOUGH_SIGHTINGS 2

/* A process that has ended, or is another user's, has nothing. */
static bool has_text(pid_t pid, const char *file, const char *text, struct buf *contents)
{
	if (!contents->len)
		error_free(read_file(AT_FDCWD, process_path(pid, file).text, contents));
	return contents->len && memmem(contents->data, contents->len, text, strlen(text));
}

static bool is_unhooked(pid_t pid)
{
	auto_buf struct buf maps = { 0 };

	return (has_text(pid, "maps", "/bin/python", &maps) ||
		has_text(pid, "maps", "/libpython", &maps)) &&
	       !has_text(pid, "maps", "/_flyrec.", &maps);
}

static int count_sightings(pid_t pid, int so_far)
{
	auto_buf struct buf command = { 0 };

	if (has_text(pid, "cmdline", "/build_hook.py", &command))
		return 0;
	if (so_far == ENOUGH_SIGHTINGS)
		return so_far;
	return is_unhooked(pid) ? so_far + 1 : 0;
}

static struct seen_process *find(const struct unhooked_search *search, pid_t pid)
{
	array_for_each(process, &search->seen)
		if (process->pid == pid)
			return process;
	return NULL;
}

static struct error *look_at(struct unhooked_search *search, pid_t pid)
{
	struct seen_process now = { pid }, *before = find(search, pid);

	if (!process_read_thread_name(pid, pid, now.name) ||
	    (before && !before->sightings && !strncmp(before->name, now.name, COMM_SIZE)))
		return NULL;
	now.sightings = count_sightings(pid, before ? before->sightings : 0);
	if (before)
		*before = now;
	else if (search->seen.count < MOST_PROCESSES)
		return array_append(&search->seen, now);
	return NULL;
}

struct error *unhooked_look(struct unhooked_search *search, pid_t command)
{
	auto_pid_list struct pid_list family = { 0 };
	size_t kept = 0;

	TRY(pid_list_add(&family, command));
	for (size_t i = 0; i < MIN(family.list.count, MOST_PROCESSES); i++) {
		TRY(look_at(search, family.list.items[i]));
		/* It may have ended. */
		error_free(process_list_children(family.list.items[i], &family));
	}
	array_for_each(process, &search->seen)
		if (process->sightings == ENOUGH_SIGHTINGS || pid_list_has(&family, process->pid))
			search->seen.items[kept++] = *process;
	search->seen.count = kept;
	return NULL;
}

void unhooked_acquit(struct unhooked_search *search, pid_t pid)
{
	struct seen_process *process = find(search, pid);

	if (process)
		process->sightings = 0;
}

void unhooked_warn(const struct unhooked_search *search, const struct notifier *notifier)
{
	const struct seen_process *first = NULL;
	size_t count = 0;

	array_for_each(process, &search->seen)
		if (process->sightings == ENOUGH_SIGHTINGS && !count++)
			first = process;
	if (first)
		notify(notifier, NOTICE_WARNING,
		       "the Python calls of process %d (%s)%s are not recorded: it had an environment "
		       "of its own, or no hook could be built for its version",
		       first->pid, first->name,
		       count > 1 ? strf(" and %zu more", count - 1).text : "");
}
