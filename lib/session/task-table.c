// SPDX-License-Identifier: MIT
#include "session/task-table.h"

#include <ctype.h>

#include "base/lines.h"

/* Chains are shortened as they are made. Only ids that came round again can form a loop. */
#define LONGEST_CHAIN 1024

void task_table_release(struct task_table *table)
{
	map_release(&table->by_pid);
	free((void *)table->tasks.items);
	free((void *)table->changes.items);
	arena_release(&table->arena);
	*table = (struct task_table){ 0 };
}

void task_lists_release(struct task_lists *lists)
{
	buf_release(&lists->names);
	buf_release(&lists->processes);
	buf_release(&lists->earlier);
}

static struct error *find_or_add(struct task_table *table, pid_t pid, struct known_task **out)
{
	*out = map_get(&table->by_pid, pid);
	if (*out)
		return NULL;
	*out = arena_alloc(&table->arena, sizeof(**out));

	struct known_task **last = *out ? array_push(&table->tasks) : NULL;

	if (!last)
		return error_nomem();
	*last = *out;
	(*out)->pid = pid;
	return map_put(&table->by_pid, pid, *out);
}

/* trace-cmd stops reading the names at a line that is not "PID NAME". */
static void copy_printable(char out[COMM_SIZE], const char *name, size_t len)
{
	bool is_blank = true;

	len = strnlen(name, MIN(len, COMM_SIZE - 1));
	for (size_t i = 0; i < len; i++) {
		out[i] = name[i] == '\n' ? '?' : name[i];
		is_blank &= isspace((unsigned char)out[i]) != 0;
	}
	if (is_blank)
		out[0] = '?';
	out[MAX(len, 1)] = '\0';
}

static struct error *note_change(struct task_table *table, struct known_task *task)
{
	if (task->has_changed)
		return NULL;
	TRY(array_append(&table->changes, task));
	task->has_changed = true;
	return NULL;
}

/* The task that had the pid of @latest at @ts. */
static struct known_task *task_at(struct known_task *latest, uint64_t ts)
{
	while (latest->earlier && ts < latest->earlier->until)
		latest = latest->earlier;
	return latest;
}

/* Returns whether the name has changed. */
static bool set_name(struct known_task *task, enum name_origin origin, const char *name, size_t len)
{
	char printable[COMM_SIZE] = "";

	if (origin < task->origin)
		return false;
	task->origin = origin;
	copy_printable(printable, name, len);
	memcpy(task->former_name, task->name, COMM_SIZE);
	memcpy(task->name, printable, COMM_SIZE);
	return strcmp(task->former_name, printable) != 0;
}

struct error *task_table_name(struct task_table *table, pid_t pid, uint64_t ts, const char *name,
			      size_t len)
{
	struct known_task *latest;

	TRY(find_or_add(table, pid, &latest));

	struct known_task *task = task_at(latest, ts ?: TASK_NOW);

	/* CPUs' clocks may differ, so that a pid's only task seems to be renamed before its birth.
	 */
	bool has_birth_name = !latest->earlier && task->named_at == task->born_at;

	if (ts < task->named_at && !(ts && has_birth_name))
		return NULL;
	task->named_at = MAX(ts, task->born_at + (ts < task->born_at));
	task->had_ended = false;
	return set_name(task, NAME_WATCHED, name, len) ? note_change(table, latest) : NULL;
}

struct error *task_table_offer_name(struct task_table *table, pid_t pid, uint64_t ts,
				    const char *name, size_t len)
{
	struct known_task *latest;

	TRY(find_or_add(table, pid, &latest));
	return set_name(task_at(latest, ts), NAME_HEARD, name, len) ? note_change(table, latest)
								    : NULL;
}

/* Returns whether that is news. */
static bool need_task(struct known_task *task, uint64_t first, uint64_t last)
{
	bool was_needed = task->is_needed;

	task->first_needed = was_needed ? MIN(task->first_needed, first) : first;
	task->last_needed = was_needed ? MAX(task->last_needed, last) : last;
	task->is_needed = true;
	return !was_needed;
}

struct error *task_table_need(struct task_table *table, struct pid_mention mention)
{
	struct known_task *latest;

	TRY(find_or_add(table, mention.pid, &latest));
	if (mention.first > mention.last)
		SWAP(mention.first, mention.last);

	struct known_task *task = task_at(latest, mention.last);
	bool is_news = need_task(task, mention.first, mention.last);

	while (task->earlier && mention.first < task->earlier->until) {
		task = task->earlier;
		is_news |= need_task(task, mention.first, task->until - 1);
	}
	return is_news ? note_change(table, latest) : NULL;
}

struct error *task_table_follow(struct task_table *table, pid_t pid)
{
	struct known_task *task;

	TRY(find_or_add(table, pid, &task));
	task->is_followed = true;
	return note_change(table, task);
}

static pid_t find_process(const struct task_table *table, pid_t pid)
{
	for (int i = 0; i < LONGEST_CHAIN; i++) {
		const struct known_task *task = map_get(&table->by_pid, pid);

		if (!task || !task->creator)
			break;
		pid = task->creator;
	}
	return pid;
}

/* A thread's creator may have been heard of after the thread. */
static pid_t tgid_of(const struct task_table *table, const struct known_task *task)
{
	if (task->tgid || !task->creator)
		return task->tgid;

	const struct known_task *oldest =
		map_get(&table->by_pid, find_process(table, task->creator));

	return oldest ? oldest->tgid : 0;
}

/* Births arrive out of order, so descent is worked out only when it is asked for. */
static bool is_followed(const struct task_table *table, struct known_task *task)
{
	const struct known_task *ancestor = task;

	for (int i = 0; i < LONGEST_CHAIN && ancestor && !ancestor->is_followed; i++)
		ancestor = map_get(&table->by_pid, ancestor->parent);
	task->is_followed = ancestor && ancestor->is_followed;
	return task->is_followed;
}

/* Events and names from @ts on were taken for those of @old, before the birth of @task was seen. */
static void hand_over(struct known_task *old, struct known_task *task, uint64_t ts)
{
	old->until = ts;
	if (old->is_needed && old->last_needed >= ts) {
		need_task(task, MAX(old->first_needed, ts), old->last_needed);
		old->is_needed = old->first_needed < ts;
		old->last_needed = ts - 1;
	}
	if (old->named_at >= ts && old->named_at > task->named_at) {
		set_name(task, old->origin, old->name, COMM_SIZE);
		task->named_at = old->named_at;
		memcpy(old->name, old->former_name, COMM_SIZE);
		old->named_at = ts - 1;
	}
}

/* If not, all that is known of the pid may be about the task that was born at @ts. */
static bool was_there_before(const struct known_task *task, uint64_t ts)
{
	if (task->is_needed && task->first_needed < ts)
		return true;
	return task->origin >= NAME_WATCHED && (task->named_at < ts || *task->former_name);
}

struct error *task_table_renew(struct task_table *table, pid_t pid, uint64_t ts)
{
	struct known_task *task;

	TRY(find_or_add(table, pid, &task));
	/* Two sources see one birth at slightly different times, and report it in any order. */
	if (ts <= task->born_at) {
		if (!task->earlier || ts <= task->earlier->born_at || ts >= task->earlier->until)
			return NULL;
		hand_over(task->earlier, task, ts);
		table->is_list_stale = true;
		return NULL;
	}
	/* If only a renaming was known of the pid, it was this task's, on a CPU whose clock is
	 * behind. */
	if (task->origin == NAME_WATCHED && task->named_at && !task->born_at && !task->tgid &&
	    !task->parent) {
		task->born_at = ts;
		task->named_at = MAX(task->named_at, ts + 1);
		return NULL;
	}
	if (!was_there_before(task, ts) || table->earlier_count >= MOST_EARLIER_TASKS) {
		task->born_at = ts;
		return NULL;
	}

	struct known_task *old = arena_alloc(&table->arena, sizeof(*old));

	if (!old)
		return error_nomem();
	table->earlier_count++;
	*old = *task;
	old->tgid = tgid_of(table, task);
	old->creator = 0;
	old->is_followed = is_followed(table, task);
	old->had_ended = false;
	*task = (struct known_task){ pid, .has_changed = old->has_changed, .born_at = ts,
				     .earlier = old };
	hand_over(old, task, ts);
	return note_change(table, task);
}

struct error *task_table_sight(struct task_table *table, enum name_origin origin,
			       const struct task_sighting *sighting)
{
	uint64_t ts = sighting->ts;
	struct known_task *latest;

	TRY(find_or_add(table, sighting->pid, &latest));
	/* A task never moves to another process. Where births are watched, they tell the time. */
	if (sighting->tgid && latest->tgid && sighting->tgid != latest->tgid && !latest->parent &&
	    ts != TASK_NOW && task_at(latest, ts) == latest)
		TRY(task_table_renew(table, sighting->pid, ts));

	struct known_task *task = task_at(latest, ts);
	bool is_news = need_task(task, ts, ts);
	pid_t tgid = sighting->tgid;

	if (is_news && !task->tgid && sighting->find_process)
		tgid = sighting->find_process(task->pid);
	if (tgid && !task->tgid) {
		task->tgid = tgid;
		is_news = true;
	}
	is_news |= set_name(task, origin, sighting->name, COMM_SIZE);
	if (origin == NAME_CHOSEN)
		task->named_at = MAX(task->named_at, ts);
	return is_news ? note_change(table, latest) : NULL;
}

struct error *task_table_born(struct task_table *table, pid_t pid, pid_t parent, bool is_thread)
{
	struct known_task *task;

	TRY(find_or_add(table, pid, &task));
	task->parent = parent;
	task->creator = is_thread ? find_process(table, parent) : 0;
	task->tgid = is_thread ? 0 : pid;
	task->tgid = tgid_of(table, task);
	return note_change(table, task);
}

struct error *task_table_place(struct task_table *table, pid_t pid, pid_t tgid)
{
	struct known_task *task;

	TRY(find_or_add(table, pid, &task));
	task->tgid = tgid;
	task->creator = pid == tgid ? 0 : tgid;
	task->parent = task->parent ?: task->creator;
	return note_change(table, task);
}

struct error *task_table_fill_gaps(struct task_table *table, struct buf *cmdlines)
{
	struct lines lines = lines_of(cmdlines);

	for (const char *line; (line = lines_next(&lines));) {
		char *name;
		long pid = strtol(line, &name, 10);

		if (pid > 0 && pid <= INT32_MAX && *name == ' ')
			TRY(task_table_offer_name(table, pid, TASK_NOW, name + 1,
						  strlen(name + 1)));
	}
	return buf_check(cmdlines);
}

/* Gives @kept, in @table, its own copies of the earlier tasks that the last pruning did not see. */
static struct error *copy_earlier(struct task_table *table, struct known_task *kept)
{
	for (; kept->earlier && !kept->earlier->had_ended; kept = kept->earlier) {
		struct known_task *copy = arena_alloc(&table->arena, sizeof(*copy));

		if (!copy)
			return error_nomem();
		*copy = *kept->earlier;
		copy->had_ended = true;
		kept->earlier = copy;
		table->earlier_count++;
	}
	kept->earlier = NULL;
	return NULL;
}

struct error *task_table_prune(struct task_table *table, size_t slack, bool (*has_ended)(pid_t tid))
{
	__attribute__((cleanup(task_table_release))) struct task_table other = { 0 };

	if (table->tasks.count + table->earlier_count <= table->pruned_count + slack)
		return NULL;
	array_for_each(task, &table->tasks) {
		bool is_gone = has_ended((*task)->pid);
		struct known_task *kept;

		if (is_gone && (*task)->had_ended)
			continue;
		TRY(find_or_add(&other, (*task)->pid, &kept));
		*kept = **task;
		kept->had_ended = is_gone;
		kept->has_changed = false;
		TRY(copy_earlier(&other, kept));
	}
	other.pruned_count = other.tasks.count + other.earlier_count;

	struct task_table pruned = other;

	other = *table;
	*table = pruned;
	table->is_list_stale = true;
	return NULL;
}

bool task_table_is_within(const struct task_table *table, pid_t pid, const struct pid_list *roots)
{
	return pid_list_has(roots, pid) || pid_list_has(roots, find_process(table, pid));
}

static bool is_chosen(const struct task_table *table, struct known_task *task,
		      enum task_choice choice)
{
	if (choice == TASKS_ALL || task->is_needed)
		return true;
	return choice == TASKS_FOLLOWED &&
	       (task->until ? task->is_followed : is_followed(table, task));
}

static void print_pid(const struct task_table *table, struct known_task *task,
		      enum task_choice choice, bool is_whole, struct task_lists *out)
{
	task->has_changed = false;
	while (task && !is_chosen(table, task, choice))
		task = task->earlier;
	if (!task)
		return;

	pid_t pid = task->pid, tgid = tgid_of(table, task);

	if (*task->name)
		buf_printf(&out->names, "%d %s\n", pid, task->name);
	if (task->earlier || (tgid && (tgid != pid || !out->omits_leaders)))
		buf_printf(&out->processes, "%d %d\n", pid, tgid);
	while ((task = task->earlier)) {
		if (task->is_printed && !is_whole)
			continue;
		task->is_printed = is_chosen(table, task, choice);
		if (task->is_printed)
			tasks_print_earlier(&out->earlier, pid, task->until, task->tgid,
					    task->name);
	}
}

void task_table_print(struct task_table *table, enum task_choice choice, struct task_lists *out)
{
	array_for_each(task, &table->tasks)
		print_pid(table, *task, choice, true, out);
	table->changes.count = 0;
	table->is_list_stale = false;
}

void task_table_print_changes(struct task_table *table, enum task_choice choice,
			      struct task_lists *out)
{
	array_for_each(task, &table->changes)
		print_pid(table, *task, choice, false, out);
	table->changes.count = 0;
}
