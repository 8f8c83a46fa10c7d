// SPDX-License-Identifier: MIT
#include "session/task-names.h"

#include "format/recent-names.h"

/* Options are written again at every checkpoint, so each of ours is kept within this size there. */
#define LARGEST_CHECKPOINT_OPTION (256 * KiB)

void task_names_release(struct task_names *names)
{
	task_table_release(&names->table);
	free(names->needs.items);
	pthread_mutex_destroy(&names->lock);
	pthread_mutex_destroy(&names->needs_lock);
}

struct error *task_names_need(struct task_names *names, const struct pid_mention *mentions,
			      size_t count)
{
	size_t added = 0;

	pthread_mutex_lock(&names->needs_lock);
	for (struct pid_mention *last; added < count && (last = array_push(&names->needs));)
		*last = mentions[added++];
	pthread_mutex_unlock(&names->needs_lock);
	return added == count ? NULL : error_nomem();
}

static struct error *add(struct task_names *names, enum name_origin origin,
			 const struct task_sighting *task)
{
	pthread_mutex_lock(&names->lock);

	struct error *err = task_table_sight(&names->table, origin, task);

	pthread_mutex_unlock(&names->lock);
	return err;
}

struct error *task_names_add(struct task_names *names, struct task_sighting task)
{
	return add(names, NAME_FROM_SOURCE, &task);
}

struct error *task_names_choose(struct task_names *names, struct task_sighting task)
{
	return add(names, NAME_CHOSEN, &task);
}

struct error *task_names_renew(struct task_names *names, pid_t pid, uint64_t ts)
{
	pthread_mutex_lock(&names->lock);

	struct error *err = task_table_renew(&names->table, pid, ts);

	pthread_mutex_unlock(&names->lock);
	return err;
}

static struct error *take_needs(struct task_names *names)
{
	typeof(names->needs) needs = { 0 };
	struct error *err = NULL;

	pthread_mutex_lock(&names->needs_lock);
	SWAP(needs, names->needs);
	pthread_mutex_unlock(&names->needs_lock);
	for (size_t i = 0; i < needs.count && !err; i++)
		err = task_table_need(&names->table, needs.items[i]);
	free(needs.items);
	return err;
}

bool task_names_lack_any(struct task_names *names)
{
	pthread_mutex_lock(&names->lock);

	auto_error struct error *err = take_needs(names);
	bool lacks_any = err;

	array_for_each(task, &names->table.changes)
		lacks_any |= (*task)->is_needed && (*task)->origin < NAME_WATCHED;
	pthread_mutex_unlock(&names->lock);
	return lacks_any;
}

static enum task_choice choose_tasks(const struct task_names *names, enum names_moment moment)
{
	if (moment == NAMES_FOR_FINISH && !names->has_unseen_events)
		return TASKS_NEEDED;
	return names->follows_all ? TASKS_ALL : TASKS_FOLLOWED;
}

static struct error *extend_option(struct metadata *metadata, enum trace_id id, struct buf *lines,
				   bool is_whole)
{
	const struct trace_option *option = metadata_option(metadata, id);
	size_t room = LARGEST_CHECKPOINT_OPTION -
		      MIN(option ? option->size : 0, LARGEST_CHECKPOINT_OPTION);

	TRY(buf_check(lines));
	if (!is_whole && lines->len > room) {
		const char *end = memrchr(lines->data, '\n', room);

		lines->len = end ? end + 1 - lines->data : 0;
	}
	return metadata_extend_option(metadata, id, lines);
}

static struct error *extend_options(struct metadata *metadata, struct task_lists *lists,
				    bool is_whole)
{
	TRY(extend_option(metadata, ID_TASK_PROCESSES, &lists->processes, is_whole));
	return extend_option(metadata, ID_EARLIER_TASKS, &lists->earlier, is_whole);
}

static struct error *publish_all(struct task_names *names, enum task_choice choice, bool is_whole,
				 struct metadata *metadata)
{
	auto_task_lists struct task_lists lists = { .omits_leaders = !is_whole };

	task_table_print(&names->table, choice, &lists);
	TRY(buf_check(&lists.names));
	metadata_set_names(metadata, &lists.names);
	metadata_remove_options(metadata, ID_TASK_PROCESSES);
	metadata_remove_options(metadata, ID_EARLIER_TASKS);
	names->published = choice;
	names->is_abridged = !is_whole;
	return extend_options(metadata, &lists, is_whole);
}

static struct error *publish(struct task_names *names, enum names_moment moment,
			     struct metadata *metadata, bool *changed)
{
	enum task_choice choice = choose_tasks(names, moment);
	bool is_whole = moment != NAMES_AT_CHECKPOINT;
	bool is_stale = choice != names->published || names->table.is_list_stale ||
			(is_whole && names->is_abridged);
	auto_task_lists struct task_lists changes = { .omits_leaders = !is_whole };

	TRY(take_needs(names));
	task_table_print_changes(&names->table, choice, &changes);
	TRY(buf_check(&changes.names));
	if (!changes.names.len && !changes.processes.len && !is_stale)
		return NULL;
	*changed = true;
	if (is_whole || is_stale || !metadata_has_room_for_names(metadata, &changes.names))
		return publish_all(names, choice, is_whole, metadata);
	names->is_abridged = true;
	TRY(metadata_extend_option(metadata, ID_RECENT_NAMES, &changes.names));
	return extend_options(metadata, &changes, false);
}

struct error *task_names_publish(struct task_names *names, enum names_moment moment,
				 struct metadata *metadata, bool *changed)
{
	pthread_mutex_lock(&names->lock);

	struct error *err = publish(names, moment, metadata, changed);

	/* The changes are forgotten, so the next call must store the whole list. */
	names->table.is_list_stale |= !!err;
	pthread_mutex_unlock(&names->lock);
	return err;
}
