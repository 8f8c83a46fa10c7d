// SPDX-License-Identifier: MIT
/* Adds a path's steps up by their kind and their culprit, wherever in the tree they are. */
#include "output/explain/findings.h"

/*
 * Where the cause is a sleep, the largest delay is told too, if it is this part of the sleep. A
 * periodic task is meant to sleep most of the time, so a smaller delay matters there.
 */
#define LEAST_DELAY 4
#define TASKS_LEAST_DELAY 100

static const struct step_meaning {
	const char *cause;
	enum spike_part spike_part;
} meanings[STEP_KIND_COUNT] = {
	[STEP_WAIT] = { "waiting" },
	[STEP_RUNNING] = { "running", SPIKE_RUNNING },
	[STEP_SLEEPING] = { "sleeping", SPIKE_UNKNOWN },
	[STEP_BLOCKED] = { "blocked", SPIKE_UNKNOWN },
	[STEP_PREEMPTED] = { "preempted", SPIKE_OTHER_TASKS },
	[STEP_THROTTLED] = { "throttled", SPIKE_THROTTLED },
	[STEP_PREEMPTION_OFF] = { "preemption_off", SPIKE_PREEMPTION_OFF },
	[STEP_IRQS_OFF] = { "preemption_off", SPIKE_PREEMPTION_OFF },
	[STEP_INTERRUPT] = { "interrupt", SPIKE_INTERRUPTS },
	[STEP_TIMER_LATE] = { "unknown", SPIKE_TIMER_LATE },
	[STEP_IDLE] = { "unknown", SPIKE_UNKNOWN },
	[STEP_RUNNABLE] = { "unknown", SPIKE_UNKNOWN },
	[STEP_STALLED] = { "unknown", SPIKE_UNKNOWN },
	[STEP_UNKNOWN] = { "unknown", SPIKE_UNKNOWN },
};

const char *cause_kind_of(const struct path_step *step)
{
	return meanings[step->key.kind].cause;
}

const char *culprit_of(const struct path_step *step)
{
	switch (step->key.kind) {
	case STEP_WAIT:
	case STEP_PREEMPTED:
	case STEP_PREEMPTION_OFF:
	case STEP_IRQS_OFF:
		return step->other->name;
	case STEP_INTERRUPT:
		return interrupt_bare_name(step->key.handler);
	default:
		return step->thread->name;
	}
}

static int largest_first(const void *a, const void *b)
{
	const struct path_part *one = a, *other = b;

	if (one->total != other->total)
		return one->total < other->total ? 1 : -1;
	return one->largest->longest.from < other->largest->longest.from ? -1 : 1;
}

static bool is_own_running(const struct path_step *step)
{
	return step->key.kind == STEP_RUNNING && step->depth == 1;
}

/* Equal names are one pointer, and a kind fits in the bits that no address uses. */
static uint64_t key_of(const struct explanation *e, const struct path_step *step)
{
	uint64_t kind = is_about_task(e) && is_own_running(step) ? STEP_WAIT : step->key.kind;

	return (uint64_t)(uintptr_t)culprit_of(step) * STEP_KIND_COUNT + kind;
}

static struct error *add_up_parts(struct explanation *e, struct map *by_key)
{
	array_for_each(slot, &e->path.steps) {
		const struct path_step *step = *slot;

		if (step->key.kind == STEP_WAIT)
			continue;

		struct path_part *part = map_get(by_key, key_of(e, step));

		if (!part) {
			part = arena_alloc(&e->arena, sizeof(*part));
			if (!part)
				return error_nomem();
			TRY(map_put(by_key, key_of(e, step), part));
		}
		part->total += step->total;
		if (!part->largest || step->total > part->largest->total)
			part->largest = step;
	}
	for (size_t i = 0; i < by_key->capacity; i++)
		if (by_key->slots[i].value)
			TRY(array_append(&e->parts, *(struct path_part *)by_key->slots[i].value));
	if (e->parts.count)
		qsort(e->parts.items, e->parts.count, sizeof(*e->parts.items), largest_first);
	return NULL;
}

static bool is_delay(const struct path_step *step)
{
	return step->key.kind != STEP_RUNNING && step->key.kind != STEP_SLEEPING &&
	       step->key.kind < STEP_TIMER_LATE;
}

/* All the preemption of one thread on the path, with the task that took most as its largest step.
 */
static struct path_part contention_under(const struct path_step *wait)
{
	struct path_part contention = { 0 };

	for (const struct path_step *step = wait->children; step; step = step->next) {
		if (step->key.kind != STEP_PREEMPTED)
			continue;
		contention.largest = contention.largest ?: step;
		contention.total += step->total;
	}
	return contention;
}

static void choose_cause(struct explanation *e)
{
	array_for_each(part, &e->parts) {
		if (!e->cause.largest && !(is_about_task(e) && is_own_running(part->largest)))
			e->cause = *part;
		if (!e->delay.largest && is_delay(part->largest))
			e->delay = *part;
	}
	if (!e->cause.largest && e->parts.count)
		e->cause = e->parts.items[0];
	/* Many tasks that each take a little of a thread's CPU are one cause. */
	for (const struct path_step *step = &e->path.root; step; step = path_next(step, false)) {
		struct path_part contention = contention_under(step);

		if (contention.total > e->cause.total &&
		    contention.largest->total < contention.total / 2) {
			e->cause = contention;
			e->is_contention = true;
		}
	}
	if (!e->cause.largest || e->cause.largest->key.kind != STEP_SLEEPING ||
	    e->delay.total < e->cause.total / (is_about_task(e) ? TASKS_LEAST_DELAY : LEAST_DELAY))
		e->delay = (struct path_part){ 0 };
}

/* A real-time thread waits for one of a lower priority, which one in between keeps off its CPU. */
static bool is_inversion(const struct path_step *step)
{
	if (step->key.kind != STEP_PREEMPTED || step->other_priority == UNKNOWN_PRIORITY)
		return false;
	for (const struct path_step *wait = step->key.parent; wait->depth; wait = wait->key.parent)
		if (wait->priority < FIRST_NORMAL_PRIORITY &&
		    wait->priority < step->other_priority && wait->priority < step->priority &&
		    wait->key.detail->source != WAKE_BIRTH)
			return true;
	return false;
}

static void split_spike(struct explanation *e)
{
	array_for_each(slot, &e->path.steps) {
		const struct path_step *step = *slot;
		enum spike_part part = meanings[step->key.kind].spike_part;

		if (part == SPIKE_RUNNING && step->depth > 1)
			part = SPIKE_OTHER_TASKS;
		if (step->key.kind != STEP_WAIT)
			e->spike_parts[part] += step->total;
	}
}

/* A subject that took no time has no steps. */
static struct error *make_empty_cause(struct explanation *e)
{
	struct path_step *step = arena_alloc(&e->arena, sizeof(*step));

	if (!step)
		return error_nomem();
	*step = (struct path_step){ { &e->path.root, .kind = STEP_UNKNOWN },
				    .depth = 1,
				    .longest = e->subject.window,
				    .thread = e->thread };
	e->cause.largest = step;
	return NULL;
}

struct error *find_cause(struct explanation *e)
{
	__attribute__((cleanup(map_release))) struct map by_key = { 0 };

	e->parts.count = 0;
	e->cause = e->delay = (struct path_part){ 0 };
	e->is_contention = false;
	TRY(add_up_parts(e, &by_key));
	choose_cause(e);
	if (!e->cause.largest)
		TRY(make_empty_cause(e));
	e->is_inversion = is_inversion(e->cause.largest);
	if (is_spike(e))
		split_spike(e);
	return NULL;
}
