// SPDX-License-Identifier: MIT
/* A profile's blocks, rows and stacks. */
#include "analysis/callers.h"
#include "analysis/task-option.h"
#include "output/profile/profile-internal.h"

#define MAX_CHAINS_SIZE (64 * MiB)
/* About what the table of chains takes for each. */
#define CHAIN_OVERHEAD 72
#define MAX_ROW_STACKS 1000000

struct row_kind row_kind_of(struct task_profile *profile, const struct event_format *format,
			    enum value_form form, bool is_timed)
{
	return (struct row_kind){ format ? format->name : "unknown", form, is_timed,
				  format ? format->id : NO_EVENT_ID, profile->serials++ };
}

static struct error *add_block(struct file_profile *file, enum block_type type, int32_t number,
			       struct block **out)
{
	*out = arena_alloc(&file->profile->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = (struct block){ type, number, file->profile->serials++ };
	return array_append(&file->blocks, *out);
}

void task_block_take_listed_name(const struct file_profile *file, struct block *block)
{
	const struct task_name *name = tasks_name(&file->state->trace->tasks, block->number);
	enum name_source source = name == &unknown_task_name ? NAME_UNKNOWN : NAME_OF_LIST;

	if (source < block->name_source)
		return;
	*(char *)mempcpy(block->name, name->text, MIN(name->len, COMM_SIZE)) = '\0';
	block->name_source = source;
}

struct error *task_block_add(struct file_profile *file, int32_t pid, struct block **out)
{
	TRY(add_block(file, BLOCK_TASK, pid, out));
	task_block_take_listed_name(file, *out);
	return map_put(&file->tasks, (uint32_t)pid, *out);
}

void task_block_retire(struct file_profile *file, struct block *block)
{
	const struct task_profile *profile = file->profile;

	map_remove(&file->tasks, (uint32_t)block->number);
	for (size_t i = 0; i < profile->analysis->stream_count; i++)
		if (profile->lanes[i].task == block)
			profile->lanes[i].task = NULL;
}

struct error *cpu_block(struct file_profile *file, uint32_t cpu, struct block **out)
{
	if (!file->cpus[cpu].block)
		TRY(add_block(file, BLOCK_CPU, (int32_t)cpu, &file->cpus[cpu].block));
	*out = file->cpus[cpu].block;
	return NULL;
}

struct error *global_block(struct file_profile *file, struct block **out)
{
	if (!file->global)
		TRY(add_block(file, BLOCK_GLOBAL, 0, &file->global));
	*out = file->global;
	return NULL;
}

/* The row with @key, or NULL. *@hash is its key in the table, or the one that it would get. */
static struct row *probe_rows(const struct task_profile *profile, struct row_key key,
			      uint64_t *hash)
{
	for (*hash = row_hash(key);; ++*hash) {
		struct row *row = map_get(&profile->rows, *hash);

		if (!row || row_has_key(row, key))
			return row;
	}
}

static struct error *add_row(struct task_profile *profile, struct row_key key, uint64_t hash,
			     struct row **out)
{
	struct row *row =
		arena_alloc(&profile->arena, key.kind->is_timed ? sizeof(*row) : COUNTED_ROW_SIZE);

	if (!row)
		return error_nomem();
	row->key = key;
	row->next = key.block->rows;
	*out = key.block->rows = row;
	return map_put(&profile->rows, hash, row);
}

struct error *look_up_row(struct task_profile *profile, struct row_key key, struct row **out)
{
	bool has_own_value = !key.kind->is_timed && key.kind->form != FORM_OTHER;
	uint64_t hash;

	*out = probe_rows(profile, key, &hash);
	if (*out)
		return NULL;
	if (profile->rows.count < (has_own_value ? MAX_COUNTED_ROWS : MAX_ROWS))
		return add_row(profile, key, hash, out);
	profile->over_limits += !has_own_value;
	return NULL;
}

struct error *row_need_extras(struct task_profile *profile, struct row *row)
{
	if (row->extras)
		return NULL;
	row->extras = arena_alloc(&profile->arena, sizeof(*row->extras));
	if (!row->extras)
		return error_nomem();
	row->extras->index = profile->extras_count++;
	return NULL;
}

struct error *intern_chain(struct file_profile *file, const struct scan_event *event,
			   const struct call_chain **out)
{
	struct task_profile *profile = file->profile;
	struct callers callers;

	*out = NULL;
	TRY(callers_of_event(profile->analysis->scan, event->type, &event->record, &callers));
	if (!callers.addresses.count)
		return NULL;

	uint32_t depth = callers.addresses.count;
	size_t key_size = (size_t)depth * callers.field->size;
	size_t size = sizeof(**out) + depth * sizeof(uint64_t) + key_size;

	*out = strmap_get(&file->chains, callers.addresses.data, key_size);
	if (*out)
		return NULL;
	if (profile->chains_size + size > MAX_CHAINS_SIZE) {
		profile->lacks_stacks = true;
		return NULL;
	}

	struct call_chain *chain = arena_alloc(&profile->arena, size);

	if (!chain)
		return error_nomem();
	*chain = (struct call_chain){ profile->chain_count++, depth };
	for (uint32_t i = 0; i < depth; i++)
		chain->addresses[i] = typed_element(callers.field, callers.addresses, i).number;
	profile->chains_size += size + CHAIN_OVERHEAD;
	*out = chain;
	return strmap_add(&file->chains,
			  memcpy(chain->addresses + depth, callers.addresses.data, key_size),
			  key_size, chain);
}

struct error *row_add_stack(struct task_profile *profile, struct row *row,
			    const struct call_chain *chain, const struct timing *timing)
{
	TRY(row_need_extras(profile, row));

	uint64_t key = (uint64_t)row->extras->index << 32 | chain->index;
	struct row_stack *stack = map_get(&profile->row_stacks, key);

	if (!stack) {
		if (profile->row_stacks.count >= MAX_ROW_STACKS &&
		    row->key.block->type != BLOCK_GROUP) {
			profile->lacks_stacks = true;
			return NULL;
		}
		stack = arena_alloc(&profile->arena, sizeof(*stack));
		if (!stack)
			return error_nomem();
		*stack = (struct row_stack){ row->extras->stacks, chain };
		row->extras->stacks = stack;
		TRY(map_put(&profile->row_stacks, key, stack));
	}
	timing_merge(&stack->timing, timing);
	return NULL;
}

static struct error *add_to_group(struct task_profile *profile, struct block *group,
				  const struct block *task)
{
	for (const struct row *row = task->rows; row; row = row->next) {
		const struct row_kind *kind = row->key.kind;

		if (!row->timing.count)
			continue;

		struct row_key key = { group, kind,
				       kind->form == FORM_OWN_PID ? 0 : row->key.value };
		uint64_t hash;
		struct row *sum = probe_rows(profile, key, &hash);

		/* No limit applies, since a group has no more rows than its tasks. */
		if (!sum)
			TRY(add_row(profile, key, hash, &sum));
		if (kind->is_timed)
			timing_merge(&sum->timing, &row->timing);
		else
			sum->timing.count += row->timing.count;
		for (const struct row_stack *stack = stacks_of(row); stack; stack = stack->next)
			TRY(row_add_stack(profile, sum, stack->chain, &stack->timing));
	}
	return NULL;
}

/* Groups take the places of the tasks that have names. */
static struct error *group_tasks(struct file_profile *file)
{
	__attribute__((cleanup(strmap_release))) struct strmap groups = { 0 };
	size_t count = file->blocks.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct block *task = file->blocks.items[i];
		size_t len = strlen(task->name);
		struct block *group = strmap_get(&groups, task->name, len);

		if (task->type != BLOCK_TASK || task->name_source == NAME_UNKNOWN || !task->number)
			continue;
		if (!group) {
			TRY(add_block(file, BLOCK_GROUP, 0, &group));
			memcpy(group->name, task->name, sizeof(group->name));
			TRY(strmap_add(&groups, group->name, len, group));
		}
		TRY(add_to_group(file->profile, group, task));
		file->blocks.items[i] = NULL;
	}
	array_for_each(block, &file->blocks)
		if (*block)
			file->blocks.items[kept++] = *block;
	file->blocks.count = kept;
	return NULL;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct block *a = *(struct block *const *)left, *b = *(struct block *const *)right;

	if (a->type == BLOCK_GROUP && b->type == BLOCK_GROUP)
		return strcmp(a->name, b->name);
	return COMPARE(a->type, b->type) ?: COMPARE(a->number, b->number) ?: COMPARE(a->serial, b->serial);
}

static bool is_wanted(struct file_profile *file, const struct block *task)
{
	struct task_profile *profile = file->profile;
	bool has_requests = false, is_wanted = false;

	for (size_t i = 0; i < profile->options.task_count; i++) {
		const struct task_request *request = &profile->options.tasks[i];

		if (request->trace_index != EVERY_TRACE && request->trace_index != file->input)
			continue;
		has_requests = true;
		if (*request->name ? task_option_fits_name(request->name, task->name)
				   : request->pid == task->number)
			is_wanted = profile->tasks_found[i] = true;
	}
	return is_wanted || !has_requests;
}

struct error *blocks_arrange(struct file_profile *file)
{
	array_for_each(block, &file->blocks)
		if ((*block)->type == BLOCK_TASK && !is_wanted(file, *block))
			(*block)->rows = NULL;
	if (file->profile->options.by_name)
		TRY(group_tasks(file));
	if (file->blocks.count)
		qsort((void *)file->blocks.items, file->blocks.count, sizeof(struct block *),
		      compare_blocks);
	return NULL;
}
