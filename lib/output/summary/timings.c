// SPDX-License-Identifier: MIT
/* The sections that have a row for each name: interrupts, system calls, I/O, calls and timers. */
#include "output/summary/timings.h"

#include "output/summary/importance.h"

#define MAX_ERRNO 4095

struct named_timing {
	struct timing timing;
	const struct interned_name *name;
	uint64_t own;
	uint64_t recursive; /* within a call of the same name, and so in the total twice */
	uint64_t open;	    /* calls that had not ended */
	struct suspension suspended;
	uint64_t errors;
	uint64_t bytes;
};

struct timings {
	struct section section;
	struct index_map by_name;
	bool has_only_ends;	     /* of functions, so their own times are not known */
	struct interned_names names; /* of timers */
};

void timing_fill_row(struct timing *timing, struct summary_row *row)
{
	struct distribution *durations = &timing->durations;

	ROW_SET(row, COL_COUNT, amount, durations->count);
	ROW_SET(row, COL_TOTAL, amount, durations->total);
	ROW_SET(row, COL_MEDIAN, amount, distribution_percentile(durations, 50));
	ROW_SET(row, COL_P99, amount, distribution_percentile(durations, 99));
	ROW_SET(row, COL_MAX, amount, durations->max);
	ROW_SET(row, COL_FROM, amount, timing->max_ended - MIN(durations->max, timing->max_ended));
	ROW_SET(row, COL_TO, amount, timing->max_ended);
	row->distribution = *durations;
	row->weight = (double)durations->total;
}

static struct error *make_timing(struct timings *self, const struct interned_name *name,
				 struct named_timing **out)
{
	*out = arena_alloc(&self->section.summary->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	(*out)->name = name;
	return index_map_put(&self->by_name, name->index, *out);
}

static always_inline struct error *
find_timing(struct interval_sink *sink, const struct interned_name *name, struct named_timing **out)
{
	struct timings *self = SECTION_STATE(sink, struct timings);

	*out = index_map_get(&self->by_name, name->index);
	return likely(*out) ? NULL : make_timing(self, name, out);
}

static void forget_timings(struct timings *self)
{
	array_for_each(value, &self->by_name.values)
		if (*value)
			distribution_release(&((struct named_timing *)*value)->timing.durations);
	index_map_release(&self->by_name);
}

static void release(struct section *section)
{
	struct timings *self = container_of(section, struct timings, section);

	forget_timings(self);
	interned_names_release(&self->names);
}

typedef struct error *row_filler(struct timings *self, const struct named_timing *named,
				 struct summary_row *row);

/* @fill, unless it is NULL, adds the section's own columns. */
static struct error *add_rows(struct section *section, row_filler *fill)
{
	struct timings *self = container_of(section, struct timings, section);
	struct summary_row *row;

	array_for_each(value, &self->by_name.values) {
		struct named_timing *named = *value;

		if (!named)
			continue;
		TRY(add_row(section, section->type, named->name->text, &row));
		timing_fill_row(&named->timing, row);
		if (fill)
			TRY(fill(self, named, row));
	}
	return NULL;
}

static struct error *add_interrupt(struct interval_sink *sink, const struct interval *interval)
{
	struct named_timing *named;

	TRY(find_timing(sink, interval->name, &named));
	return timing_add(&named->timing, interval->duration, interval->end);
}

static struct error *finish_interrupts(struct section *section)
{
	return add_rows(section, NULL);
}

const struct summary_section interrupts_section = {
	"interrupts",
	"Interrupts",
	{ { COL_COUNT, "count" }, { COL_TOTAL, "total" }, SPREAD_COLUMNS },
	.sink = { KIND_BIT(INTERVAL_IRQ) | KIND_BIT(INTERVAL_SOFTIRQ), .end = add_interrupt },
	.size = sizeof(struct timings),
	.finish = finish_interrupts,
	.release = release,
	.diff = { PER_INTERVAL_COLUMNS, .has_serial_numbers = true },
	.explains = EXPLAIN_NAME,
};

static struct error *add_request(struct interval_sink *sink, const struct interval *request)
{
	struct named_timing *named;

	TRY(find_timing(sink, request->name, &named));
	named->errors += request->kind == INTERVAL_SYSCALL
				 ? request->result < 0 && request->result >= -MAX_ERRNO
				 : request->result != 0;
	named->bytes += request->bytes;
	return timing_add(&named->timing, request->duration, request->end);
}

static struct error *fill_request_row(struct timings *self, const struct named_timing *named,
				      struct summary_row *row)
{
	ROW_SET(row, COL_ERRORS, amount, named->errors);
	if (self->section.sink.kinds == KIND_BIT(INTERVAL_BLOCK_IO))
		ROW_SET(row, COL_BYTES, amount, named->bytes);
	return NULL;
}

static struct error *finish_requests(struct section *section)
{
	return add_rows(section, fill_request_row);
}

static const char *const waiting_syscalls[] = { "poll",		 "ppoll*",	     "epoll_*wait*",
						"*select*",	 "*sleep*",	     "futex*",
						"wait*",	 "accept*",	     "pause",
						"rt_sigsuspend", "rt_sigtimedwait*", NULL };

const struct summary_section syscalls_section = {
	"syscalls",
	"System calls",
	{ { COL_COUNT, "calls" },
	  { COL_ERRORS, "errors" },
	  { COL_TOTAL, "total" },
	  SPREAD_COLUMNS },
	.sink = { KIND_BIT(INTERVAL_SYSCALL), .end = add_request },
	.size = sizeof(struct timings),
	.finish = finish_requests,
	.release = release,
	.diff = { PER_INTERVAL_COLUMNS, .idle_waits = waiting_syscalls },
	.explains = EXPLAIN_NAME,
};

const struct summary_section block_section = {
	"block_io",
	"Block I/O",
	{ { COL_COUNT, "requests" },
	  { COL_ERRORS, "errors" },
	  { COL_BYTES, "size" },
	  SPREAD_COLUMNS },
	.sink = { KIND_BIT(INTERVAL_BLOCK_IO), .end = add_request },
	.size = sizeof(struct timings),
	.finish = finish_requests,
	.release = release,
	.diff = { PER_INTERVAL_COLUMNS, .has_serial_numbers = true },
	.explains = EXPLAIN_NAME,
};

/* An entry shows that the exits before it were of calls that began before the trace, after all. */
static void check_lone_ends(struct timings *self)
{
	if (self->has_only_ends && self->section.file->has_graph_entries) {
		forget_timings(self);
		self->has_only_ends = false;
	}
}

static struct error *add_call(struct interval_sink *sink, const struct interval *call)
{
	struct timings *self = SECTION_STATE(sink, struct timings);
	struct named_timing *named;

	if (unlikely(call->flags & INTERVAL_UNFINISHED) && !is_open_call(call))
		return NULL;
	if (unlikely(call->flags & INTERVAL_NO_BEGIN))
		self->has_only_ends = true;
	else if (unlikely(self->has_only_ends))
		check_lone_ends(self);
	TRY(find_timing(sink, call->name, &named));
	named->own += call->own;
	named->recursive += call->recursive;
	if (unlikely(call->suspension)) {
		named->suspended.total += call->suspension->total;
		named->suspended.own += call->suspension->own;
	}
	if (unlikely(is_open_call(call))) {
		named->open++;
		self->section.summary->open_calls++;
		self->section.summary->open_until =
			MAX(self->section.summary->open_until, call->end);
	}
	return timing_add(&named->timing, call->duration, call->end);
}

static struct error *fill_call_row(struct timings *self, const struct named_timing *named,
				   struct summary_row *row)
{
	struct summary *summary = self->section.summary;
	const struct interned_name *name = named->name;
	uint64_t all = named->timing.durations.total, total = all - MIN(named->recursive, all);
	uint64_t suspended = MIN(named->suspended.total, total);

	ROW_SET(row, COL_TOTAL, amount, total);
	if (!self->has_only_ends) {
		ROW_SET(row, COL_OWN, amount, named->own);
		/* Else a slow coroutine would rank far below the library's one that it awaits. */
		row->weight = (double)named->own +
			      (double)(suspended - MIN(named->suspended.own, suspended));
	}
	if (suspended)
		ROW_SET(row, COL_SUSPENDED, amount, suspended);
	if (named->open)
		ROW_SET(row, COL_UNFINISHED, amount, named->open);
	if (*name->module)
		ROW_SET(row, COL_NAME, text,
			summary_text(summary, "%s.%s", name->module, name->text));
	if (*name->file)
		ROW_SET(row, COL_PLACE, text,
			summary_text(summary, "%s:%u", name->file, name->line));
	return ROW_GET(row, COL_NAME, text) && (!*name->file || ROW_GET(row, COL_PLACE, text))
		       ? NULL
		       : error_nomem();
}

static struct error *finish_calls(struct section *section)
{
	check_lone_ends(container_of(section, struct timings, section));
	return add_rows(section, fill_call_row);
}

/* clang-format off */
#define CALLS_OF(kind, ...) \
	{ { COL_COUNT, "calls" }, { COL_OWN, "own" }, { COL_TOTAL, "total" }, SPREAD_COLUMNS, \
	  __VA_ARGS__ }, \
	.sink = { KIND_BIT(kind), INTERVAL_NO_BEGIN | INTERVAL_UNFINISHED, add_call }, \
	.size = sizeof(struct timings), .finish = finish_calls, .release = release, \
	.diff.worse_if_higher = PER_INTERVAL_COLUMNS, .explains = EXPLAIN_NAME
/* clang-format on */

const struct summary_section functions_section = { "functions", "Kernel functions",
						   CALLS_OF(INTERVAL_FUNCTION) };
const struct summary_section spans_section = { "spans", "Spans", CALLS_OF(INTERVAL_SPAN),
					       .diff.has_serial_numbers = true,
					       .diff.marks_work = true };
const struct summary_section python_section = {
	"python", "Python functions", CALLS_OF(INTERVAL_PYTHON, { COL_SUSPENDED, "suspended" })
};

static void name_timer(const struct scan_event *event, struct buf *out)
{
	static const char *const names[] = { "interrupt", "thread", "user thread" };
	uint32_t context = event_int(event, TIMERLAT_CONTEXT);

	buf_printf(out, "CPU %u %s", event->record.cpu,
		   context < ARRAY_SIZE(names) ? names[context] : "other");
}

/* The timerlat tracer measures how late its timers were, in nanoseconds whatever the clock. */
static struct error *add_timer(struct interval_sink *sink, const struct stream_state *stream,
			       const struct scan_event *event)
{
	struct timings *self = SECTION_STATE(sink, struct timings);
	uint64_t key =
		(uint64_t)event->record.cpu << 32 | (uint32_t)event_int(event, TIMERLAT_CONTEXT);
	struct interned_name *name;
	struct named_timing *named;

	if (!event->is_selected || !stream->cpu->is_chosen || !self->section.summary->in_seconds ||
	    !is_wanted_pid(&self->section, event->pid))
		return NULL;
	TRY(interned_names_get(&self->names, key, name_timer, event, &name));
	TRY(find_timing(sink, name, &named));
	return timing_add(&named->timing, event_number(event, TIMERLAT_LATENCY), event->record.ts);
}

static struct error *fill_timer_row(struct timings *self, const struct named_timing *named,
				    struct summary_row *row)
{
	(void)self;
	row->weight = (double)named->timing.durations.max;
	return NULL;
}

static struct error *finish_timers(struct section *section)
{
	return add_rows(section, fill_timer_row);
}

const struct summary_section timers_section = {
	"timers",
	"Timer latency",
	{ { COL_COUNT, "count" }, SPREAD_COLUMNS },
	.sink = { .roles = ROLE_BIT(ROLE_TIMERLAT), .event = add_timer },
	.size = sizeof(struct timings),
	.finish = finish_timers,
	.release = release,
	.diff = { PER_INTERVAL_COLUMNS },
	.explains = EXPLAIN_FILE,
};
