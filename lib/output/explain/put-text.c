// SPDX-License-Identifier: MIT
/* An explanation for a terminal. */
#include "analysis/span-values.h"
#include "output/explain/prose.h"
#include "output/layout.h"

#define MOST_STEPS 60
#define DEEPEST_INDENT 12
#define FRAMES_IN_LINE 4
#define MOST_FRAMES 32
#define MOST_OPEN_CALLS 20 /* of threads, and as many of tasks */
/* Of the figures at the start of a line. */
#define FIGURES_WIDTH 19

static void put_figures(const struct explanation *e, uint64_t time, struct buf *out)
{
	buf_printf(out, "  %8s %6.1f%%  ", time_taken(e, time).text, percent_of(e, time));
}

static void put_share(const struct explanation *e, const char *label, uint64_t time,
		      struct buf *out)
{
	put_figures(e, time, out);
	buf_printf(out, "%s\n", label);
}

static void put_values(const struct explanation *e, struct buf *out)
{
	struct span_values values = { e->subject.values };

	if (!values.at)
		return;
	buf_puts(out, "\nValues\n");
	for (struct span_value value; span_values_next(&values, &value);) {
		buf_puts(out, "  ");
		put_name(value.key, out);
		buf_puts(out, " = ");
		put_name(value.text, out);
		buf_putc(out, '\n');
	}
}

static void put_states(const struct explanation *e, struct buf *out)
{
	uint64_t known = 0;

	for (enum thread_state state = STATE_RUNNING; state < THREAD_STATE_COUNT; state++)
		known += e->states[state];
	if (!known)
		return;
	buf_puts(out, "\nWall time\n");
	for (enum thread_state state = STATE_RUNNING; state < THREAD_STATE_COUNT; state++)
		put_share(e, state_words[state].label, e->states[state], out);
	if (e->states[STATE_UNKNOWN])
		put_share(e, state_words[STATE_UNKNOWN].label, e->states[STATE_UNKNOWN], out);
}

static void put_spike(const struct explanation *e, struct buf *out)
{
	buf_puts(out, "\nLatency\n");
	for (enum spike_part part = 0; part < SPIKE_PART_COUNT; part++)
		if (part <= SPIKE_OTHER_TASKS || e->spike_parts[part])
			put_share(e, spike_words[part].label, e->spike_parts[part], out);
}

static void put_indent(uint32_t depth, struct buf *out)
{
	buf_fill(out, ' ', 2 * MIN(depth, DEEPEST_INDENT));
}

static void put_path_line(const struct explanation *e, const struct path_step *step,
			  struct buf *out)
{
	const struct stack_node *frame = stack_of_step(step);

	put_figures(e, step->total, out);
	put_indent(step->depth, out);
	put_step(e, step, out);
	buf_putc(out, '\n');
	if (!frame || step == e->cause.largest || frame == stack_of_step(step->key.parent))
		return;
	buf_fill(out, ' ', FIGURES_WIDTH + 1);
	put_indent(step->depth + 1, out);
	for (int i = 0; i < FRAMES_IN_LINE && frame->name; i++, frame = frame->parent) {
		buf_puts(out, i ? " < " : "at ");
		put_name(frame->name->text, out);
	}
	buf_putc(out, '\n');
}

/* Past the limit, only the cause and the wait for its thread are listed. */
static void put_path(const struct explanation *e, struct buf *out)
{
	const struct path_step *cause = e->cause.largest;
	size_t count = 0, left_out = 0;
	bool is_listed = true;

	buf_puts(out, "\nCritical path\n");
	for (const struct path_step *step = &e->path.root; step;
	     step = path_next(step, !is_listed)) {
		is_listed = is_worth_listing(e, step);
		if (!is_listed)
			continue;
		if (count++ >= MOST_STEPS && step != cause && step != cause->key.parent) {
			left_out++;
			continue;
		}
		if (left_out)
			buf_printf(out, "%*s(%s)\n", FIGURES_WIDTH + 1, "",
				   counted(left_out, "more step", "more steps").text);
		left_out = 0;
		put_path_line(e, step, out);
	}
	if (left_out)
		buf_printf(out, "%*s(%s; see --json)\n", FIGURES_WIDTH + 1, "",
			   counted(left_out, "more step", "more steps").text);
}

static void put_stack(const struct explanation *e, struct buf *out)
{
	const struct path_step *cause = e->cause.largest;
	const struct stack_node *frame = stack_of_step(cause);

	if (frame) {
		buf_puts(out, "\nStack of ");
		put_name((cause->key.detail || !cause->other ? cause->thread : cause->other)->name,
			 out);
	} else if ((frame = e->spike.stack)) {
		buf_puts(out, "\nStack at the timer's interrupt");
	} else {
		return;
	}
	for (int i = 0; i < MOST_FRAMES && frame->name; i++, frame = frame->parent) {
		buf_puts(out, "\n  ");
		put_name(frame->name->text, out);
	}
	buf_putc(out, '\n');
}

static void put_inner_calls(const struct explanation *e, struct buf *out)
{
	if (e->inner_calls.count)
		buf_puts(out, "\nCalls in it, by their own time\n");
	array_for_each(call, &e->inner_calls) {
		put_figures(e, call->own, out);
		put_name(call->name, out);
		buf_printf(out, " (%s, %s%s)\n", interval_words[call->kind].label,
			   counted(call->count, "time", "times").text, call->open ? ", open" : "");
	}
}

static void put_open_call(const struct explanation *e, const struct open_call *call,
			  struct buf *out)
{
	buf_printf(out, "  %8s  ", time_taken(e, call->longest).text);
	if (call->is_in_task && call->kind == INTERVAL_PYTHON)
		buf_printf(out, "%s of ", counted(call->count, "task", "tasks").text);
	else if (call->kind == INTERVAL_SPAN)
		buf_printf(out, "%s of ", counted(call->count, "span", "spans").text);
	put_thread(call->thread, call->thread->info.priority, out);
	for (size_t i = 0; i < OPEN_CALL_FRAMES && call->stack[i]; i++) {
		buf_puts(out, i ? " < " : ": ");
		put_name(call->stack[i], out);
	}
	buf_putc(out, '\n');
}

static void put_open_calls(const struct explanation *e, struct buf *out)
{
	size_t counts[2] = { 0 }, left_out = 0;

	if (e->open_calls.count)
		buf_puts(out, "\nInnermost open calls, with their time so far and their callers\n");
	array_for_each(call, &e->open_calls) {
		if (counts[call->is_in_task]++ < MOST_OPEN_CALLS)
			put_open_call(e, call, out);
		else
			left_out += call->count;
	}
	if (left_out)
		buf_printf(out, "  (%s more; see --json)\n", count_words(left_out).text);
}

static void put_hot_functions(const struct explanation *e, struct buf *out)
{
	const struct profile *profile = &e->profiles[PROFILE_OF_PATH];
	const struct hot_function *function;

	if (profile->all.count)
		buf_printf(out, "\nHottest functions on the path, by their share of its %s\n",
			   counted(profile->all.count, "sample", "samples").text);
	for (size_t rank = 0; (function = hottest_function(profile, rank)); rank++) {
		buf_printf(out, "  %8s %6.1f%%  ",
			   profile->lacks_time ? "" : time_taken(e, function->own.weight).text,
			   profile_percent(profile, function->own));
		put_function_name(function->name, out);
		buf_putc(out, '\n');
	}
}

static void put_awaited(const struct explanation *e, struct buf *out)
{
	if (e->awaited.count)
		buf_puts(out,
			 "\nWhat it awaited, each within the one before, by the time suspended\n");
	array_for_each(call, &e->awaited) {
		put_figures(e, call->suspended, out);
		put_name(call->name, out);
		buf_printf(out, " (%s)\n", counted(call->count, "time", "times").text);
	}
}

static void put_members(const struct explanation *e, struct buf *out)
{
	if (!e->members.count)
		return;
	buf_putc(out, '\n');
	for (enum thread_state state = STATE_RUNNING; state < THREAD_STATE_COUNT; state++)
		buf_printf(out, "  %8s", state_words[state].label);
	buf_printf(out, "  Its %s, the most delayed first\n",
		   counted(e->member_count, "thread", "threads").text);
	array_for_each(member, &e->members) {
		for (enum thread_state state = STATE_RUNNING; state < THREAD_STATE_COUNT; state++)
			buf_printf(out, "  %8s", time_taken(e, member->states[state]).text);
		buf_puts(out, "  ");
		put_thread(member->thread, member->thread->info.priority, out);
		buf_putc(out, '\n');
	}
}

void put_evidence(const struct explanation *e, struct buf *out)
{
	auto_buf struct buf words = { 0 };

	put_subject(e, &words);
	put_paragraph(&words, 0, out);
	put_values(e, out);
	put_open_calls(e, out);
	put_states(e, out);
	if (is_spike(e))
		put_spike(e, out);
	if (e->path.root.total)
		put_path(e, out);
	put_stack(e, out);
	put_awaited(e, out);
	put_inner_calls(e, out);
	put_hot_functions(e, out);
	put_members(e, out);
	buf_putc(out, '\n');
	array_for_each(note, &e->notes) {
		put_name(*note, out);
		buf_puts(out, note + 1 < e->notes.items + e->notes.count ? "\n" : "\n\n");
	}
	put_report_command(e, out);
	buf_putc(out, '\n');
	out->failed |= words.failed;
}

void explanation_put_text(const struct explanation *e, struct buf *out)
{
	/* The verdict is not broken into lines, so that it can be searched for and quoted. */
	put_verdict(e, out);
	buf_puts(out, "\n\n");
	put_evidence(e, out);
}
