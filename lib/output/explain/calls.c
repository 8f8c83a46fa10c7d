// SPDX-License-Identifier: MIT
/* Finds the slowest interval of a name, and the calls that were made within the subject. */
#include "analysis/async-spans.h"
#include "base/nearest.h"
#include "base/words.h"
#include "output/explain/findings.h"
#include "output/summary/distribution.h"

#define NAMED_KINDS                                                         \
	(CALL_KINDS | KIND_BIT(INTERVAL_SYSCALL) | KIND_BIT(INTERVAL_IRQ) | \
	 KIND_BIT(INTERVAL_SOFTIRQ) | KIND_BIT(INTERVAL_BLOCK_IO))
#define NO_MATCH (-1)

/* Where one name stands for intervals of several kinds, the earliest of these is meant. */
static const uint8_t kind_ranks[INTERVAL_KIND_COUNT] = {
	[INTERVAL_SPAN] = 0,	 [INTERVAL_PYTHON] = 1, [INTERVAL_SYSCALL] = 2,
	[INTERVAL_FUNCTION] = 3, [INTERVAL_IRQ] = 4,	[INTERVAL_SOFTIRQ] = 4,
	[INTERVAL_BLOCK_IO] = 4,
};

/* What makes an interval a worse choice than another, whatever their lengths. The last weighs most.
 */
enum {
	RANK_OF_KIND = 1,
	RANK_SHORT_NAME = 1 << 3, /* it matches only the last part of the name */
	RANK_UNFINISHED = 1 << 4, /* nearly every task ends the trace in some system call */
	RANK_CUT = 1 << 5,
};

struct search {
	struct explanation *e;
	const char *name;
	size_t len;
	int rank;		       /* of the subject */
	struct distribution durations; /* of that rank */
	ARRAY(uint64_t) unsure;	       /* the lengths of those that cross a gap */
	struct map seen;	       /* the names, if none has matched */
	struct nearest nearest;
};

static void search_release(struct search *search)
{
	distribution_release(&search->durations);
	free(search->unsure.items);
	map_release(&search->seen);
}

void put_full_name(const struct interned_name *name, struct buf *out)
{
	if (name->module && *name->module)
		buf_printf(out, "%s.", name->module);
	buf_puts(out, name->text);
}

static const char *full_name(struct explanation *e, const struct interned_name *name)
{
	auto_buf struct buf text = { 0 };

	put_full_name(name, &text);
	return text.failed ? NULL : arena_string(&e->arena, text.data, text.len);
}

/* A critical path is followed back from its end, so it starts on the thread that ended a span. */
static const struct task *ending_task(const struct interval *interval)
{
	const struct task *ender = is_async_span(interval) ? async_span_of(interval)->ender : NULL;

	return ender ?: interval->task;
}

struct error *take_interval(struct explanation *e, const struct interval *interval,
			    struct subject *out)
{
	*out = (struct subject){
		interval->name ? SUBJECT_INTERVAL : SUBJECT_WAIT,
		interval->stream->source->trace_index,
		interval->task ? ending_task(interval)->info.pid : 0,
		interval->stream->cpu->number,
		{ interval->start, interval->end },
		interval->name ? full_name(e, interval->name) : NULL,
		interval->kind,
		.is_unfinished = interval->flags & INTERVAL_UNFINISHED,
		.whole = { interval->start, interval->end },
		.begin_pid = interval->task ? interval->task->info.pid : 0,
	};
	return interval->name && !out->name ? error_nomem() : NULL;
}

/* A probe's span has a C++ function's whole signature, and --uprobe takes the name alone. */
static bool is_signature_of(const char *signature, const char *typed)
{
	const char *anonymous = "(anonymous namespace)::";

	if (has_prefix(signature, anonymous) && !has_prefix(typed, anonymous))
		signature += strlen(anonymous);
	for (size_t depth = 0; *signature; signature++) {
		if (!depth && *signature == *typed)
			typed++;
		else if (*signature == '<' || *signature == '[')
			depth++;
		else if (!depth)
			return !*typed && *signature == '(';
		else if (*signature == '>' || *signature == ']')
			depth--;
	}
	return false;
}

static int rank_of_name(const struct search *search, const struct interval *interval)
{
	const struct interned_name *name = interval->name;
	const char *typed = search->name;

	if (name->len == search->len && !memcmp(name->text, typed, name->len))
		return 0;
	if (interval->kind == INTERVAL_IRQ)
		return strcmp(interrupt_bare_name(name), typed) ? NO_MATCH : RANK_SHORT_NAME;
	if (interval->kind == INTERVAL_SPAN)
		return is_signature_of(name->text, typed) ? RANK_SHORT_NAME : NO_MATCH;
	if (interval->kind != INTERVAL_PYTHON)
		return NO_MATCH;

	size_t module_len = strlen(name->module);
	const char *dot = memrchr(name->text, '.', name->len);

	if (!strncmp(typed, name->module, module_len) && typed[module_len] == '.' &&
	    !strcmp(typed + module_len + 1, name->text))
		return 0;
	return dot && !strcmp(dot + 1, typed) ? RANK_SHORT_NAME : NO_MATCH;
}

static bool is_of_wanted_task(const struct explanation *e, const struct interval *interval)
{
	if (!e->options.task)
		return true;
	if (!interval->task)
		return false;

	int32_t tgid = task_tgid(interval->stream->file, interval->task);

	return names_task(e->options.task, &interval->task->info, tgid) ||
	       names_task(e->options.task, &ending_task(interval)->info, tgid);
}

static struct error *consider(struct search *search, const struct interval *interval, int rank)
{
	struct explanation *e = search->e;
	struct time_window wanted = e->options.window;
	uint64_t end = interval->end;
	struct time_window part = { MAX(interval->start, wanted.from), MIN(end, wanted.to) };

	if (part.from > part.to || !is_of_wanted_task(e, interval))
		return NULL;
	if (interval->flags & (INTERVAL_CROSSES_GAP | INTERVAL_UNCERTAIN))
		return interval->flags & INTERVAL_UNFINISHED
			       ? NULL
			       : array_append(&search->unsure, window_length(part));
	rank += kind_ranks[interval->kind] * RANK_OF_KIND;
	if (interval->flags & INTERVAL_UNFINISHED && interval->kind != INTERVAL_SPAN &&
	    interval->kind != INTERVAL_PYTHON)
		rank += RANK_UNFINISHED;
	if (window_length(part) < end - interval->start)
		rank += RANK_CUT;
	if (e->subject.type && rank > search->rank)
		return NULL;
	if (!e->subject.type || rank < search->rank) {
		distribution_release(&search->durations);
		search->durations = (struct distribution){ 0 };
		search->rank = rank;
	}
	if (!search->durations.count || window_length(part) > search->durations.max) {
		TRY(take_interval(e, interval, &e->subject));
		e->subject.window = part;
		e->subject.is_cut = rank & RANK_CUT;
	}
	return distribution_add(&search->durations, window_length(part));
}

static struct error *match_interval(struct interval_sink *sink, const struct interval *interval)
{
	struct search *search = sink_owner(sink);
	const struct interned_name *name = interval->name;

	if (!name)
		return NULL;

	int rank = rank_of_name(search, interval);

	if (rank != NO_MATCH)
		return consider(search, interval, rank);
	if (search->e->subject.type || map_get(&search->seen, (uintptr_t)name))
		return NULL;
	nearest_offer(&search->nearest, name->text);
	return map_put(&search->seen, (uintptr_t)name, (void *)name);
}

/* Where a system call has no events, the stack of a sleep may still show that it was in it. */
struct sleep_search {
	struct interval_sink sink;
	struct search *search;
	struct event_stacks *stacks;
};

static struct error *match_sleep(struct interval_sink *sink, const struct interval *sleep)
{
	const struct sleep_search *self = container_of(sink, struct sleep_search, sink);
	const char *syscall = stack_syscall(stack_at_switch(self->stacks, sleep->task));
	struct interval call = *sleep;

	if (!syscall || strcmp(syscall, self->search->name))
		return NULL;
	call.kind = INTERVAL_SYSCALL;
	call.name = &(struct interned_name){ .text = syscall };
	/* The sleep is told when the task runs again. */
	call.end = MAX(call.end, call.stream->last_ts);
	return consider(self->search, &call, 0);
}

static struct error *find_slowest_sleep(struct search *search, size_t file)
{
	struct explanation *e = search->e;
	auto_pass struct pass pass = { 0 };
	scoped(event_stacks) struct event_stacks *stacks = NULL;
	struct sleep_search self = {
		{ KIND_BIT(INTERVAL_SLEEPING) | KIND_BIT(INTERVAL_BLOCKED), 0, match_sleep }, search
	};

	TRY(pass_start(&pass, e, ALL_TIME));
	TRY(event_stacks_create(&pass.analysis->files[file], &stacks));
	self.stacks = stacks;
	TRY(analysis_add_sink(&pass.analysis->files[file], &self.sink));
	TRY(pass_run(&pass, NULL, NULL, NULL));
	e->subject.is_only_its_sleep = e->subject.type;
	return NULL;
}

static bool has_met_stacks(const struct scan *scan, size_t file)
{
	array_for_each(type, &scan->types)
		if ((*type)->trace_index == file && (*type)->role == ROLE_KERNEL_STACK)
			return true;
	return false;
}

static struct error *no_such_interval(const struct search *search)
{
	const struct explain_options *options = &search->e->options;
	bool is_narrowed =
		options->task || options->window.from || options->window.to != UINT64_MAX;

	if (search->unsure.count)
		return error_new(
			ERR_USAGE,
			"every '%s' crosses a gap in which events were lost; record again with a larger -b",
			search->name);

	struct error *err = error_new(
		ERR_USAGE,
		"the trace has no span, Python call, system call or function named '%s'%s",
		search->name, is_narrowed ? " that the other options select" : "");

	if (search->nearest.count)
		return nearest_advise(&search->nearest, err);
	if (search->seen.count)
		err = error_advise(err, "'flyrec summary --rows all' lists those that it has");
	return error_advise(
		err,
		"--preset io records every system call, --python Python calls, and -p function_graph functions");
}

struct error *find_slowest_interval(struct explanation *e)
{
	/* The states are followed so that a call is known to have left the recorded CPUs. */
	const struct interval_sink sink = { NAMED_KINDS | KIND_BIT(INTERVAL_RUNNABLE),
					    INTERVAL_NO_BEGIN | INTERVAL_UNFINISHED |
						    INTERVAL_CROSSES_GAP,
					    match_interval };
	__attribute__((cleanup(search_release))) struct search search = {
		e, e->options.span, strlen(e->options.span), .nearest = { e->options.span }
	};
	auto_pass struct pass pass = { 0 };

	TRY(pass_start(&pass, e, ALL_TIME));
	TRY(pass_add_sinks(&pass, &sink, &search));
	TRY(pass_run(&pass, NULL, NULL, NULL));
	for (size_t file = 0; !e->subject.type && file < e->trace_count; file++)
		if (has_met_stacks(&pass.scan, file))
			TRY(find_slowest_sleep(&search, file));
	if (!e->subject.type)
		return no_such_interval(&search);
	e->subject.count = search.durations.count;
	e->subject.median = distribution_percentile(&search.durations, 50);
	array_for_each(length, &search.unsure)
		e->subject.longer_unsure += *length > search.durations.max;
	return NULL;
}

struct inner_search {
	struct explanation *e;
	struct map by_name;
	const struct awaits *awaits;	/* NULL unless the subject's awaits are followed */
	const struct task_spans *spans; /* NULL if they are */
};

struct error *find_inner_call(struct explanation *e, struct map *by_name,
			      const struct interned_name *name, enum interval_kind kind,
			      struct inner_call **out)
{
	*out = map_get(by_name, (uintptr_t)name);
	if (*out)
		return NULL;
	*out = arena_alloc(&e->arena, sizeof(**out));
	if (!*out || !((*out)->name = full_name(e, name)))
		return error_nomem();
	(*out)->kind = kind;
	return map_put(by_name, (uintptr_t)name, *out);
}

static bool is_within_subject(const struct inner_search *search, const struct interval *call)
{
	const struct subject *subject = &search->e->subject;

	if ((call->flags && !is_open_call(call)) || call->start < subject->window.from)
		return false;
	if (search->spans && call->kind == INTERVAL_SPAN)
		return task_spans_include(search->spans, call);
	return !search->awaits || (call->kind != INTERVAL_PYTHON && call->kind != INTERVAL_SPAN) ||
	       awaits_include(search->awaits, call);
}

static struct error *add_inner_call(struct interval_sink *sink, const struct interval *call)
{
	struct inner_search *search = sink_owner(sink);
	struct explanation *e = search->e;

	if (call->stream->source->trace_index != e->subject.file ||
	    call->task->info.pid != e->thread->info.pid || is_async_span(call))
		return NULL;
	if (!is_within_subject(search, call))
		return NULL;

	struct inner_call *inner;

	TRY(find_inner_call(e, &search->by_name, call->name, call->kind, &inner));
	inner->count++;
	inner->open += is_open_call(call);
	inner->own += call->kind == INTERVAL_SYSCALL ? call->duration : call->own;
	/* While a call is suspended, the thread's time goes to others. */
	if (call->suspension && !search->awaits)
		inner->own -= MIN(call->suspension->own, call->own);
	return NULL;
}

static int most_own_time_first(const void *a, const void *b)
{
	const struct inner_call *one = a, *other = b;

	if (one->own != other->own)
		return one->own < other->own ? 1 : -1;
	return strcmp(one->name, other->name);
}

static struct error *rank_inner_calls(struct explanation *e, const struct map *by_name)
{
	uint64_t length = window_length(e->subject.window);

	for (size_t i = 0; i < by_name->capacity; i++) {
		const struct inner_call *inner = by_name->slots[i].value;

		/* A subject with no calls of its own kind in it has all the time, which is no news.
		 */
		if (inner && inner->own >= length / 100 &&
		    !(e->subject.name && !strcmp(inner->name, e->subject.name) &&
		      inner->own >= length / 100 * 99))
			TRY(array_append(&e->inner_calls, *inner));
	}
	if (!e->inner_calls.count)
		return NULL;
	qsort(e->inner_calls.items, e->inner_calls.count, sizeof(*e->inner_calls.items),
	      most_own_time_first);
	e->inner_calls.count = MIN(e->inner_calls.count, MOST_CALLS_SHOWN);
	return NULL;
}

struct error *find_inner_calls(struct explanation *e)
{
	const uint64_t roles =
		ROLE_BIT(ROLE_BEGIN) | ROLE_BIT(ROLE_MARKER) | ROLE_BIT(ROLE_SYSCALL_EXIT);
	const struct interval_sink sink = { CALL_KINDS | KIND_BIT(INTERVAL_SYSCALL),
					    INTERVAL_UNFINISHED, add_inner_call };
	struct inner_search search = { e };
	auto_pass struct pass pass = { 0 };
	scoped(awaits) struct awaits *awaits = NULL;
	scoped(task_spans) struct task_spans *spans = NULL;
	struct time_window window = e->subject.window;

	if (!(e->history->roles & roles))
		return NULL;
	/* Calls that began earlier resume within the subject. */
	if (subject_may_await(e))
		window.from = 0;
	else if (e->subject.is_cut && e->subject.kind == INTERVAL_SPAN)
		window.from = e->subject.whole.from; /* Its begin tells its task. */
	TRY(pass_start(&pass, e, window));
	TRY(pass_add_sinks(&pass, &sink, &search));
	if (subject_may_await(e))
		TRY(awaits_create(e, pass.analysis, &awaits));
	else
		TRY(task_spans_create(e, pass.analysis, &spans));
	search.awaits = awaits;
	search.spans = spans;

	struct error *err = pass_run(&pass, NULL, NULL, NULL);

	if (spans)
		task_spans_remove_overlaps(spans, &search.by_name);
	err = err ?: rank_inner_calls(e, &search.by_name);
	map_release(&search.by_name);
	return err || !awaits ? err : awaits_finish(awaits);
}
