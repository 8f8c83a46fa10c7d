// SPDX-License-Identifier: MIT
/*
 * What a file is about: the event that triggered a flight recorder, or the worst latency that
 * timerlat, osnoise, hwlat or cyclictest measured. A trigger that only says that tracing was
 * switched off stands for the worst latency since the trigger before it.
 */
#include "base/clock.h"
#include "base/words.h"
#include "output/explain/findings.h"

#define CYCLICTEST_MARK "hit latency threshold ("
#define TIMERLAT_IN_INTERRUPT 0
/* A trigger's event is seen in an instance of its own, so the two times differ a little. */
#define TRIGGER_SLACK (2 * NSEC_PER_MSEC)
/* The history that is made meanwhile may turn out to be of no use, so it gets only so much room. */
#define FIRST_HISTORY_ENTRIES 6000000

struct timer_interrupt {
	uint64_t ts;
	int32_t pid;
};

struct survey {
	struct explanation *e;
	struct subject worst; /* since the last trigger */
	struct subject at_trigger;
	struct timer_interrupt *interrupts; /* by stream: timerlat's latest */
	uint64_t longest_span;
};

static bool is_in_window(const struct explanation *e, uint64_t ts)
{
	return ts >= e->options.window.from && ts <= e->options.window.to;
}

/* The latency of @length that @event tells of, as it ends. */
static struct subject latency_until(const struct scan_event *event, enum subject_type type,
				    uint64_t length)
{
	uint64_t ts = event->record.ts;

	return (struct subject){ type,
				 event->stream->trace_index,
				 event->pid,
				 event->stream->cpu,
				 { ts - MIN(length, ts), ts } };
}

/*
 * cyclictest has chosen its own worst case. A noise says more than a period's, unless it began
 * before the trace did: osnoise starts first, and its first noise may be the recorder's own setup.
 */
static int precedence_of(const struct explanation *e, const struct subject *subject)
{
	if (subject->type == SUBJECT_OSNOISE && subject->window.from < e->pass.analysis->span.from)
		return 2;
	if (subject->type == SUBJECT_CYCLICTEST)
		return 4;
	return subject->type == SUBJECT_PERIOD ? 1 : subject->type ? 3 : 0;
}

static void offer(struct survey *survey, struct subject subject)
{
	struct subject *worst = &survey->worst;
	int advantage = precedence_of(survey->e, &subject) - precedence_of(survey->e, worst);

	if (!is_in_window(survey->e, subject.window.to) || advantage < 0)
		return;
	history_give_up(survey->e->history);
	if (advantage || window_length(subject.window) > window_length(worst->window))
		*worst = subject;
}

static void offer_timerlat(struct survey *survey, const struct scan_event *event)
{
	struct timer_interrupt *interrupt = &survey->interrupts[event->stream->index];
	struct subject subject =
		latency_until(event, SUBJECT_TIMERLAT, event_number(event, TIMERLAT_LATENCY));

	if (event_int(event, TIMERLAT_CONTEXT) == TIMERLAT_IN_INTERRUPT) {
		*interrupt = (struct timer_interrupt){ event->record.ts, event->pid };
		subject.pid = 0;
	}
	if (interrupt->ts >= subject.window.from) {
		subject.fired = interrupt->ts;
		subject.interrupted_pid = interrupt->pid;
	}
	offer(survey, subject);
}

static void offer_period(struct survey *survey, const struct scan_event *event)
{
	bool is_hwlat = event_has(event, NOISE_OUTER_DURATION);
	uint64_t length =
		MAX(event_bits(event, NOISE_DURATION), event_bits(event, NOISE_OUTER_DURATION));
	struct subject subject =
		latency_until(event, SUBJECT_PERIOD, is_hwlat ? length * NSEC_PER_USEC : length);

	subject.name = is_hwlat ? "hwlat" : "osnoise";
	offer(survey, subject);
}

/* The mark has microseconds, unless cyclictest ran with --nsecs; explain.c finds that out. */
static void offer_cyclictest(struct survey *survey, const struct scan_event *event)
{
	struct field_bytes text = event_text(event, NOTE_TEXT);
	const size_t start = strlen(CYCLICTEST_MARK);
	char digits[16] = "";

	if (text.len <= start || memcmp(text.data, CYCLICTEST_MARK, start))
		return;
	memcpy(digits, text.data + start, MIN(text.len - start, sizeof(digits) - 1));

	uint64_t latency = strtoull(digits, NULL, 10);
	struct subject subject = latency_until(event, SUBJECT_CYCLICTEST, latency * NSEC_PER_USEC);

	subject.figure = latency;
	if (latency)
		offer(survey, subject);
}

static struct error *note_trigger(struct survey *survey, const struct scan_event *event)
{
	struct field_bytes text = event_text(event, NOTE_TEXT);
	struct explanation *e = survey->e;

	if (!is_in_window(e, event->record.ts))
		return NULL;
	e->trigger =
		(struct flight_trigger){ arena_string(&e->arena, (const char *)text.data, text.len),
					 event->stream->trace_index, event->record.ts,
					 event->stream->cpu, event->pid };
	if (survey->worst.type)
		survey->at_trigger = survey->worst;
	survey->worst = (struct subject){ 0 };
	return e->trigger.text ? NULL : error_nomem();
}

static struct error *survey_event(void *context, const struct scan_event *event)
{
	struct survey *survey = context;
	enum event_role role = event->type->role;

	if (role == ROLE_TRIGGER)
		return note_trigger(survey, event);
	if (!event->stream->trace->correction.in_seconds)
		return NULL;
	if (role == ROLE_TIMERLAT)
		offer_timerlat(survey, event);
	else if (role == ROLE_NOISE_SAMPLE)
		offer(survey,
		      latency_until(event, SUBJECT_OSNOISE, event_bits(event, NOISE_DURATION)));
	else if (role == ROLE_NOISE_PERIOD)
		offer_period(survey, event);
	else if (role == ROLE_MARKER)
		offer_cyclictest(survey, event);
	return NULL;
}

static struct error *note_span(struct interval_sink *sink, const struct interval *span)
{
	struct survey *survey = sink_owner(sink);
	struct explanation *e = survey->e;
	uint64_t end = is_open_call(span) ? MIN(span->end, e->options.window.to) : span->end;

	if ((span->flags && !is_open_call(span)) || end <= span->start + survey->longest_span ||
	    !is_in_window(e, end))
		return NULL;
	survey->longest_span = end - span->start;
	e->slowest_span = arena_string(&e->arena, span->name->text, span->name->len);
	return e->slowest_span ? NULL : error_nomem();
}

static struct error *feed_first_history(void *context, const struct scan_event *event)
{
	const struct survey *survey = context;

	return event->stream->trace_index ? NULL : history_feed(survey->e->history, event);
}

static struct error *take_survey(struct survey *survey)
{
	const struct interval_sink sink = { KIND_BIT(INTERVAL_SPAN), INTERVAL_UNFINISHED,
					    note_span };
	struct explanation *e = survey->e;

	TRY(start_history(e, e->options.window, UINT64_MAX, FIRST_HISTORY_ENTRIES));
	survey->interrupts = arena_alloc(&e->arena, (e->pass.analysis->stream_count + 1) *
							    sizeof(*survey->interrupts));
	if (!survey->interrupts)
		return error_nomem();
	TRY(pass_add_sinks(&e->pass, &sink, survey));
	TRY(pass_run(&e->pass, survey_event, feed_first_history, survey));
	return history_finish(e->history);
}

/* Looks for the trigger's own event, and for what it ends or names. */
struct trigger_search {
	struct interval_sink sink;
	struct explanation *e;
	size_t name_len;   /* the trigger's text starts with the event's name */
	uint64_t distance; /* of the nearest such event so far */
	bool is_at_event;
	struct subject subject;
};

/* A filter on sched_switch is about the task that comes in, unless it names only the other. */
static bool is_about_next(const struct flight_trigger *trigger)
{
	return strstr(trigger->text, "next_") || !strstr(trigger->text, "prev_");
}

static int32_t task_named_by(const struct flight_trigger *trigger, const struct scan_event *event)
{
	const struct event_field *pid = event_format_field(event->type->format, "pid");

	if (event->type->role == ROLE_SWITCH && is_about_next(trigger))
		return event_int(event, SWITCH_NEXT_PID);
	return pid ? (int32_t)field_value(pid, &event->record, event->type->swap) : event->pid;
}

/* A system call has two events at its exit, of which only the other one may be recorded. */
static bool is_triggers_type(const struct trigger_search *search, const struct event_type *type)
{
	const char *text = search->e->trigger.text;

	if (type->role == ROLE_SYSCALL_EXIT)
		return has_prefix(text, "sys_exit");
	return type->format && !strncmp(type->format->name, text, search->name_len) &&
	       !type->format->name[search->name_len];
}

static struct error *match_trigger(void *context, const struct scan_event *event)
{
	struct trigger_search *search = context;
	const struct flight_trigger *trigger = &search->e->trigger;
	uint64_t ts = event->record.ts, distance = MAX(ts, trigger->ts) - MIN(ts, trigger->ts);

	search->is_at_event = distance < search->distance && event->pid == trigger->pid &&
			      event->stream->cpu == trigger->cpu &&
			      event->stream->trace_index == trigger->file &&
			      is_triggers_type(search, event->type);
	if (search->is_at_event) {
		search->distance = distance;
		search->subject = (struct subject){ SUBJECT_TASK, trigger->file,
						    task_named_by(trigger, event) };
	}
	return NULL;
}

static struct error *take_ended_interval(struct interval_sink *sink,
					 const struct interval *interval)
{
	struct trigger_search *search = container_of(sink, struct trigger_search, sink);

	if (!search->is_at_event ||
	    (interval->kind == INTERVAL_RUNNABLE && !is_about_next(&search->e->trigger)))
		return NULL;
	return take_interval(search->e, interval, &search->subject);
}

/* The subject is what the trigger's event ends, or else the task that it is about, until then. */
static struct error *find_triggering_event(struct explanation *e)
{
	const struct flight_trigger *trigger = &e->trigger;
	struct trigger_search search = {
		{ ~(KIND_BIT(INTERVAL_GAP) | STATE_KINDS) | KIND_BIT(INTERVAL_RUNNABLE), 0,
		  take_ended_interval },
		e,
		strcspn(trigger->text, " "),
		TRIGGER_SLACK,
		.subject = { SUBJECT_TASK, trigger->file, trigger->pid },
	};
	auto_pass struct pass pass = { 0 };

	search.sink.kinds &= KIND_BIT(INTERVAL_KIND_COUNT) - 1;
	TRY(pass_start(&pass, e, (struct time_window){ 0, trigger->ts + TRIGGER_SLACK }));
	TRY(analysis_add_sink(&pass.analysis->files[trigger->file], &search.sink));
	TRY(pass_run(&pass, match_trigger, NULL, &search));
	if (search.subject.type == SUBJECT_TASK)
		search.subject.window = (struct time_window){ e->options.window.from, trigger->ts };
	if (search.subject.pid || search.subject.type == SUBJECT_INTERVAL)
		e->subject = search.subject;
	return NULL;
}

/* An event's trigger reads "EVENT" or "EVENT if FILTER". The others are phrases, or a signal. */
static bool is_event_trigger(const char *text)
{
	const char *rest = text + strcspn(text, " ");

	return !has_prefix(text, "SIG") && (!*rest || has_prefix(rest, " if "));
}

struct error *find_default_subject(struct explanation *e)
{
	struct survey survey = { e };

	TRY(take_survey(&survey));
	e->subject = survey.at_trigger.type ? survey.at_trigger : survey.worst;
	if (!e->trigger.text || !is_event_trigger(e->trigger.text))
		return NULL;
	/* A trigger on one of a latency tracer's events is about that latency. */
	if (e->subject.type &&
	    e->trigger.ts - MIN(e->subject.window.to, e->trigger.ts) < TRIGGER_SLACK)
		return NULL;
	return find_triggering_event(e);
}
