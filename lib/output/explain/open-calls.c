// SPDX-License-Identifier: MIT
/* Finds where a program hangs: the innermost open call of each of its threads and tasks. */
#include "analysis/async-spans.h"
#include "output/explain/findings.h"

/* More are shown only to reach the program's own code. */
#define USUAL_FRAMES 4

struct begun_call {
	const struct interned_name *name;
	uint64_t caller;
	bool starts_task;
	bool has_open_callee;
};

struct open_search {
	struct interval_sink sink;
	struct explanation *e;
	struct map threads; /* the members that have open calls, by pid */
	struct map begun;   /* their struct begun_call, by id */
	struct map names;   /* of struct inner_call, so that equal names are one pointer */
};

static void open_search_release(struct open_search *search)
{
	for (size_t i = 0; i < search->begun.capacity; i++)
		free(search->begun.slots[i].value);
	map_release(&search->begun);
	map_release(&search->threads);
	map_release(&search->names);
}

static bool is_member(const struct explanation *e, const struct thread *thread)
{
	return thread == e->thread || (e->is_member && e->is_member[thread->index]);
}

static bool is_worth_searching(const struct explanation *e, const struct thread *thread)
{
	bool has_forks =
		history_has(e->history, ROLE_FORK) || history_has(e->history, ROLE_WAKEUP_NEW);

	/* A child that was killed, as a pool's workers are, has open calls but does not hang. */
	if (!thread->has_open_calls || (is_of_other_process(e, thread) && !thread->outlasts_trace))
		return false;
	/* Where no event tells which processes a command started, any may be its own. */
	return is_member(e, thread) || e->stands_for_command ||
	       (e->subject.type == SUBJECT_COMMAND && !has_forks);
}

void extend_to_open_calls(struct explanation *e)
{
	struct subject *subject = &e->subject;

	subject->is_unfinished = false;
	array_for_each(slot, &e->history->threads) {
		const struct thread *thread = *slot;

		/* A child that is left running does not keep its parent from ending. */
		if (!thread->outlasts_trace || !is_member(e, thread) ||
		    (thread != e->thread && thread->tgid != e->thread->info.pid))
			continue;
		subject->is_unfinished = true;
		if (!e->history->file->switches)
			subject->window.to = MAX(subject->window.to, thread->life.to);
	}
}

static struct error *begin_call(struct interval_sink *sink, const struct interval *call)
{
	struct open_search *search = container_of(sink, struct open_search, sink);

	if (!map_get(&search->threads, (uint32_t)call->task->info.pid))
		return NULL;

	auto_free struct begun_call *begun = malloc(sizeof(*begun));

	if (!begun)
		return error_nomem();
	*begun = (struct begun_call){ call->name, call->caller, call->starts_task };
	TRY(map_put(&search->begun, call->id, begun));
	(void)take_ptr(&begun);
	return NULL;
}

/* multiprocessing gives the script another name in the children that it spawns. */
static bool is_of_script(const struct interned_name *name)
{
	return name->module &&
	       (!strcmp(name->module, "__main__") || !strcmp(name->module, "__mp_main__"));
}

static struct error *add_open_call(struct open_search *search, const struct interval *call,
				   const struct begun_call *begun)
{
	struct explanation *e = search->e;
	struct open_call open = { map_get(&search->threads, (uint32_t)call->task->info.pid),
				  call->kind, 1, call->duration, is_async_span(call) };
	size_t to_script = 0;

	for (size_t i = 0; begun; i++, begun = map_get(&search->begun, begun->caller)) {
		struct inner_call *named;

		open.is_in_task |= begun->starts_task;
		if (i >= OPEN_CALL_FRAMES)
			continue;
		TRY(find_inner_call(e, &search->names, begun->name, call->kind, &named));
		open.stack[i] = named->name;
		if (!to_script && is_of_script(begun->name))
			to_script = i + 1;
	}
	for (size_t i = MAX(to_script, USUAL_FRAMES); i < OPEN_CALL_FRAMES; i++)
		open.stack[i] = NULL;
	return array_append(&e->open_calls, open);
}

/* Open calls are ended the innermost first. */
static struct error *end_call(struct interval_sink *sink, const struct interval *call)
{
	struct open_search *search = container_of(sink, struct open_search, sink);
	auto_free struct begun_call *begun = map_get(&search->begun, call->id);

	if (!begun)
		return NULL;
	map_remove(&search->begun, call->id);
	if (!is_open_call(call) || call->end < search->e->subject.window.from)
		return NULL;

	struct begun_call *caller = map_get(&search->begun, begun->caller);

	if (caller)
		caller->has_open_callee = true;
	return begun->has_open_callee ? NULL : add_open_call(search, call, begun);
}

static int compare_places(const void *a, const void *b)
{
	const struct open_call *one = a, *other = b;
	int order = one->is_in_task - other->is_in_task ?: (int)other->kind - (int)one->kind;

	if (!order && one->thread != other->thread)
		order = one->thread->index < other->thread->index ? -1 : 1;
	for (size_t i = 0; !order && i < OPEN_CALL_FRAMES; i++)
		order = strcmp(one->stack[i] ?: "", other->stack[i] ?: "");
	return order;
}

static int threads_then_longest_first(const void *a, const void *b)
{
	const struct open_call *one = a, *other = b;

	if (one->is_in_task && other->is_in_task && one->longest != other->longest)
		return one->longest < other->longest ? 1 : -1;
	return compare_places(a, b);
}

/* A server has many tasks that wait in one place. */
static void merge_equal_calls(struct explanation *e)
{
	struct open_call *calls = e->open_calls.items, *last = calls;

	if (!calls)
		return;
	qsort(calls, e->open_calls.count, sizeof(*calls), compare_places);
	for (const struct open_call *call = calls + 1; call < calls + e->open_calls.count; call++) {
		if (compare_places(last, call)) {
			*++last = *call;
			continue;
		}
		last->count++;
		last->longest = MAX(last->longest, call->longest);
	}
	e->open_calls.count = last + 1 - calls;
	qsort(calls, e->open_calls.count, sizeof(*calls), threads_then_longest_first);
}

struct error *find_open_calls(struct explanation *e)
{
	__attribute__((cleanup(open_search_release))) struct open_search search = {
		{ KIND_BIT(INTERVAL_PYTHON) | KIND_BIT(INTERVAL_SPAN), INTERVAL_ANY_FLAGS, end_call,
		  begin_call },
		e
	};
	auto_pass struct pass pass = { 0 };

	array_for_each(thread, &e->history->threads)
		if (is_worth_searching(e, *thread))
			TRY(map_put(&search.threads, (uint32_t)(*thread)->info.pid, *thread));
	if (!search.threads.count)
		return NULL;
	TRY(pass_start(&pass, e, (struct time_window){ 0, e->subject.window.to }));
	TRY(analysis_add_sink(&pass.analysis->files[e->subject.file], &search.sink));
	TRY(pass_run(&pass, NULL, NULL, NULL));
	merge_equal_calls(e);
	return NULL;
}
