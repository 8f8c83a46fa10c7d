// SPDX-License-Identifier: MIT
/* The tree in which a path's steps are added up. */
#include "analysis/path/walk.h"

/* A stretch shorter than this part of the window could not be seen in a picture. */
#define SEGMENT_DETAIL 2000

static uint64_t length_of(struct time_window time)
{
	return time.to - time.from;
}

void path_start(struct path *path, const struct thread *thread, struct time_window window)
{
	path->root = (struct path_step){ .key = { .other_name = thread->name, .kind = STEP_WAIT },
					 .longest = window,
					 .thread = thread,
					 .other = thread,
					 .priority = thread->info.priority,
					 .other_priority = thread->info.priority };
}

void path_release(struct path *path)
{
	free((void *)path->steps.items);
	free(path->segments.items);
	free(path->runs.items);
	free(path->throttlings);
	strmap_release(&path->by_key);
	arena_release(&path->arena);
}

static struct error *find_step(struct path *path, const struct path_step *piece,
			       struct time_window time, struct path_step **out)
{
	struct path_step *step = strmap_get(&path->by_key, &piece->key, sizeof(piece->key));

	if (!step) {
		step = arena_alloc(&path->arena, sizeof(*step));
		if (!step)
			return error_nomem();
		*step = *piece;
		step->depth = piece->key.parent->depth + 1;
		TRY(array_append(&path->steps, step));
		TRY(strmap_add(&path->by_key, &step->key, sizeof(step->key), step));
	}
	step->has_several |= step->other != piece->other;
	if (step->cpu != piece->cpu)
		step->cpu = SEVERAL_CPUS;
	if (length_of(time) >= length_of(step->longest)) {
		const size_t from = offsetof(struct path_step, longest);

		memcpy((char *)step + from, (const char *)piece + from, sizeof(*step) - from);
		step->longest = time;
	}
	*out = step;
	return NULL;
}

struct error *path_enter(struct path *path, const struct path_step *piece, struct time_window time,
			 const struct path_step **out)
{
	struct path_step *step;

	TRY(find_step(path, piece, time, &step));
	*out = step;
	return NULL;
}

/* A segment that is still too short to see takes in the next, and is named for the longer one. */
static struct error *add_segment(struct path *path, const struct path_step *step,
				 struct time_window time)
{
	uint64_t finest = length_of(path->root.longest) / SEGMENT_DETAIL;
	struct path_segment *last =
		path->segments.count ? &path->segments.items[path->segments.count - 1] : NULL;

	if (!last || (last->step != step && length_of(last->time) > finest))
		return array_append(&path->segments, (struct path_segment){ time, step });
	if (length_of(time) > length_of(last->time))
		last->step = step;
	last->time.from = time.from;
	return NULL;
}

struct error *path_add(struct path *path, const struct path_step *piece, struct time_window time)
{
	struct path_step *step;

	if (time.from >= time.to)
		return NULL;
	TRY(find_step(path, piece, time, &step));
	step->total += length_of(time);
	step->count++;
	if (path->keeps_runs && (step->key.kind == STEP_RUNNING || step->key.kind == STEP_UNKNOWN))
		TRY(array_append(&path->runs,
				 (struct path_run){ time, step, piece->thread->info.pid }));
	return add_segment(path, step, time);
}

static int smallest_first(const void *a, const void *b)
{
	const struct path_step *one = *(struct path_step *const *)a;
	const struct path_step *other = *(struct path_step *const *)b;

	if (one->total != other->total)
		return one->total < other->total ? -1 : 1;
	return (one->longest.from < other->longest.from) -
	       (one->longest.from > other->longest.from);
}

struct error *path_finish(struct path *path)
{
	size_t count = path->steps.count;
	auto_free struct path_step **sorted =
		(struct path_step **)calloc(count + 1, sizeof(void *));

	if (!sorted)
		return error_nomem();
	for (size_t i = count; i--;) {
		sorted[i] = path->steps.items[i];
		((struct path_step *)sorted[i]->key.parent)->total += sorted[i]->total;
	}
	qsort((void *)sorted, count, sizeof(void *), smallest_first);
	for (size_t i = 0; i < count; i++) {
		struct path_step *parent = (struct path_step *)sorted[i]->key.parent;

		if (!sorted[i]->total)
			continue;
		sorted[i]->next = parent->children;
		parent->children = sorted[i];
	}
	return NULL;
}

const struct path_step *path_next(const struct path_step *step, bool skips_children)
{
	if (step->children && !skips_children)
		return step->children;
	while (step && !step->next)
		step = step->key.parent;
	return step ? step->next : NULL;
}
