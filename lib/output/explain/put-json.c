// SPDX-License-Identifier: MIT
/* An explanation for programs. flyrec-explain(1) lists the keys, which are a stable interface. */
#include <inttypes.h>

#include "analysis/span-values.h"
#include "base/json.h"
#include "output/explain/prose.h"

#define MOST_PARTS 100

static void put_text(const char *key, const char *text, struct buf *out)
{
	if (!text)
		return;
	buf_printf(out, ", \"%s\": ", key);
	buf_append_json(out, text, strlen(text));
}

static void put_words(const struct explanation *e, const char *key,
		      void (*put)(const struct explanation *, struct buf *), struct buf *out)
{
	auto_buf struct buf words = { 0 };

	put(e, &words);
	buf_printf(out, ",\n\"%s\": ", key);
	buf_append_json(out, words.data, words.len);
	out->failed |= words.failed;
}

/* The keys are "task", "pid" and "priority", after @prefix. */
static void put_thread_keys(const char *prefix, const struct thread *thread, int priority,
			    struct buf *out)
{
	if (!thread)
		return;
	buf_printf(out, ", \"%stask\": ", prefix);
	buf_append_json(out, thread->name, strlen(thread->name));
	buf_printf(out, ", \"%spid\": %d", prefix, thread->info.pid);
	if (priority != UNKNOWN_PRIORITY)
		buf_printf(out, ", \"%spriority\": %d", prefix, priority);
}

static void put_stack(const struct stack_node *frame, struct buf *out)
{
	if (!frame)
		return;
	for (const char *lead = ", \"stack\": ["; frame->name; frame = frame->parent, lead = ", ") {
		buf_puts(out, lead);
		buf_append_json(out, frame->name->text, frame->name->len);
	}
	buf_putc(out, ']');
}

/* Leaves the object open. */
static void open_part(const struct path_step *step, uint64_t total, struct buf *out)
{
	buf_printf(out, "{\"kind\": \"%s\"", cause_kind_of(step));
	put_text("name", culprit_of(step), out);
	buf_printf(out, ", \"total\": %" PRIu64, total);
}

static void put_step_keys(const struct explanation *e, const struct path_step *step,
			  struct buf *out)
{
	const struct state_detail *detail = step->key.detail;
	auto_buf struct buf words = { 0 };

	put_thread_keys("", step->thread, step->priority, out);
	put_thread_keys("other_", step->other, step->other_priority, out);
	if (detail) {
		put_text("syscall", syscall_of(detail), out);
		put_text("request", detail->request ? detail->request->text : NULL, out);
		put_text("interrupt", detail->handler ? detail->handler->text : NULL, out);
	} else if (step->cpu != SEVERAL_CPUS && step->key.kind != STEP_UNKNOWN) {
		buf_printf(out, ", \"cpu\": %d", step->cpu);
	}
	put_text("interrupt", step->key.handler ? step->key.handler->text : NULL, out);
	buf_printf(out, ", \"from\": %" PRIu64 ", \"to\": %" PRIu64, step->longest.from,
		   step->longest.to);
	put_stack(stack_of_step(step), out);
	put_step(e, step, &words);
	put_text("text", buf_string(&words), out);
	out->failed |= words.failed;
}

static void put_cause(const struct explanation *e, struct buf *out)
{
	buf_puts(out, "{\n\"cause\": ");
	open_part(e->cause.largest, e->cause.total, out);
	put_step_keys(e, e->cause.largest, out);
	buf_printf(out, ", \"priority_inversion\": %s}", e->is_inversion ? "true" : "false");
	if (!e->delay.total)
		return;
	buf_puts(out, ",\n\"delay\": ");
	open_part(e->delay.largest, e->delay.total, out);
	put_step_keys(e, e->delay.largest, out);
	buf_putc(out, '}');
}

static void put_values(const char *text, struct buf *out)
{
	struct span_values values = { text };
	const char *lead = "";

	buf_puts(out, ", \"values\": {");
	for (struct span_value value; span_values_next(&values, &value); lead = ", ") {
		buf_puts(out, lead);
		buf_append_json(out, value.key, strlen(value.key));
		buf_puts(out, ": ");
		if (value.type == SPAN_VALUE_TEXT)
			buf_append_json(out, value.text, strlen(value.text));
		else
			buf_puts(out, value.text);
	}
	buf_putc(out, '}');
}

static void put_subject_keys(const struct explanation *e, struct buf *out)
{
	static const char *const types[SUBJECT_TYPE_COUNT] = {
		[SUBJECT_TASK] = "task",
		[SUBJECT_COMMAND] = "command",
		[SUBJECT_WAIT] = "wait",
		[SUBJECT_TIMERLAT] = "timerlat",
		[SUBJECT_CYCLICTEST] = "cyclictest",
		[SUBJECT_OSNOISE] = "osnoise",
		[SUBJECT_PERIOD] = "period",
		[SUBJECT_SECTION] = "section",
		[SUBJECT_WAKEUP] = "wakeup",
	};
	const struct subject *subject = &e->subject;

	buf_printf(out, ",\n\"subject\": {\"type\": \"%s\"",
		   types[subject->type] ?: interval_words[subject->kind].key);
	put_text("name", subject->name ?: e->thread->name, out);
	put_text("file", subject_trace(e)->file->path, out);
	put_thread_keys("", e->thread->info.pid ? e->thread : NULL, e->path.root.priority, out);
	buf_printf(out, ", \"from\": %" PRIu64 ", \"to\": %" PRIu64 ", \"total\": %" PRIu64,
		   subject->window.from, subject->window.to, window_length(subject->window));
	if (subject->count)
		buf_printf(out, ", \"count\": %" PRIu64, subject->count);
	if (subject->is_unfinished)
		buf_puts(out, ", \"unfinished\": true");
	if (is_cut_by_interrupt(e))
		buf_puts(out, ", \"interrupted\": true");
	if (subject->may_be_longer)
		buf_puts(out, ", \"at_least\": true");
	if (subject->kind == INTERVAL_SPAN && subject->begin_pid != subject->pid)
		buf_printf(out, ", \"begin_pid\": %d", subject->begin_pid);
	if (subject->values)
		put_values(subject->values, out);
	put_text("trigger", e->trigger.text, out);
	buf_putc(out, '}');
}

static void put_times(const struct labelled_key *words, const uint64_t *times, size_t count,
		      struct buf *out)
{
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s\"%s\": %" PRIu64, i ? ", " : "{", words[i].key, times[i]);
}

static void put_path(const struct explanation *e, struct buf *out)
{
	const char *lead = "\n  ";
	bool is_listed = true;

	buf_puts(out, ",\n\"path\": [");
	for (const struct path_step *step = e->path.root.children; step;
	     step = path_next(step, !is_listed)) {
		is_listed = is_worth_listing(e, step);
		if (!is_listed)
			continue;
		buf_puts(out, lead);
		lead = ",\n  ";
		open_part(step, step->total, out);
		buf_printf(out, ", \"depth\": %u", step->depth - 1);
		put_step_keys(e, step, out);
		buf_putc(out, '}');
	}
	buf_puts(out, "\n],\n\"parts\": [");
	for (size_t i = 0; i < MIN(e->parts.count, MOST_PARTS); i++) {
		buf_puts(out, i ? ",\n  " : "\n  ");
		open_part(e->parts.items[i].largest, e->parts.items[i].total, out);
		buf_putc(out, '}');
	}
	buf_puts(out, "\n]");
}

static void put_hot_functions(const struct profile *profile, struct buf *out)
{
	const struct hot_function *function;

	buf_printf(out, ",\n\"samples\": %" PRIu64 ",\n\"hot_functions\": [", profile->all.count);
	for (size_t rank = 0; (function = hottest_function(profile, rank)); rank++) {
		buf_printf(out, "%s{\"count\": %" PRIu64 ", \"percent\": %.15g", rank ? ", " : "",
			   function->own.count, profile_percent(profile, function->own));
		put_text("name", function->name, out);
		if (!profile->lacks_time)
			buf_printf(out, ", \"own\": %" PRIu64 ", \"total\": %" PRIu64,
				   function->own.weight, function->total.weight);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

static void put_awaits(const struct explanation *e, struct buf *out)
{
	buf_printf(out, ",\n\"awaits\": {\"suspended\": %" PRIu64 ", \"calls\": [", e->suspended);
	array_for_each(call, &e->awaited) {
		buf_printf(out, "%s{\"count\": %" PRIu64 ", \"suspended\": %" PRIu64,
			   call == e->awaited.items ? "" : ", ", call->count, call->suspended);
		put_text("name", call->name, out);
		buf_putc(out, '}');
	}
	buf_printf(out, "], \"meanwhile_own\": %" PRIu64, e->meanwhile.own);
	put_text("meanwhile", e->meanwhile.name, out);
	if (e->loop_held)
		buf_printf(out, ", \"loop_held\": %" PRIu64, e->loop_held);
	put_text("loop_holder", e->loop_holder, out);
	buf_putc(out, '}');
}

static void put_open_calls(const struct explanation *e, struct buf *out)
{
	buf_puts(out, ",\n\"open_calls\": [");
	array_for_each(call, &e->open_calls) {
		buf_printf(out, "%s{\"type\": \"%s\"", call == e->open_calls.items ? "" : ", ",
			   interval_words[call->kind].key);
		put_thread_keys("", call->thread, call->thread->info.priority, out);
		buf_printf(out, ", \"async\": %s, \"count\": %" PRIu64 ", \"longest\": %" PRIu64,
			   call->is_in_task ? "true" : "false", call->count, call->longest);
		for (size_t i = 0; i < OPEN_CALL_FRAMES && call->stack[i]; i++) {
			buf_puts(out, i ? ", " : ", \"stack\": [");
			buf_append_json(out, call->stack[i], strlen(call->stack[i]));
		}
		buf_puts(out, "]}");
	}
	buf_putc(out, ']');
}

static void put_lists(const struct explanation *e, struct buf *out)
{
	if (e->suspended)
		put_awaits(e, out);
	if (e->open_calls.count)
		put_open_calls(e, out);
	buf_puts(out, ",\n\"calls\": [");
	array_for_each(call, &e->inner_calls) {
		buf_printf(out, "%s{\"type\": \"%s\"", call == e->inner_calls.items ? "" : ", ",
			   interval_words[call->kind].key);
		put_text("name", call->name, out);
		buf_printf(out, ", \"count\": %" PRIu64 ", \"own\": %" PRIu64 "%s}", call->count,
			   call->own, call->open ? ", \"unfinished\": true" : "");
	}
	buf_puts(out, "],\n\"threads\": [");
	array_for_each(member, &e->members) {
		buf_puts(out, member == e->members.items ? "" : ", ");
		put_times(state_words, member->states, THREAD_STATE_COUNT, out);
		put_thread_keys("", member->thread, member->thread->info.priority, out);
		buf_putc(out, '}');
	}
	buf_puts(out, "],\n\"notes\": [");
	array_for_each(note, &e->notes) {
		buf_puts(out, note == e->notes.items ? "" : ", ");
		buf_append_json(out, *note, strlen(*note));
	}
	buf_putc(out, ']');
}

void explanation_put_json(const struct explanation *e, struct buf *out)
{
	put_cause(e, out);
	put_words(e, "sentence", put_verdict, out);
	put_subject_keys(e, out);
	buf_printf(out, ",\n\"whole\": %s,\n\"time_unit\": \"%s\",\n\"states\": ",
		   e->is_whole ? "true" : "false",
		   !e->history || counts_seconds(e) ? "ns" : "ticks");
	put_times(state_words, e->states, THREAD_STATE_COUNT, out);
	buf_putc(out, '}');
	if (is_spike(e)) {
		buf_puts(out, ",\n\"spike\": ");
		put_times(spike_words, e->spike_parts, SPIKE_PART_COUNT, out);
		put_stack(e->spike.stack, out);
		buf_putc(out, '}');
	}
	put_path(e, out);
	put_hot_functions(&e->profiles[PROFILE_OF_PATH], out);
	put_lists(e, out);
	put_words(e, "command", put_report_command, out);
	buf_puts(out, "\n}\n");
}
