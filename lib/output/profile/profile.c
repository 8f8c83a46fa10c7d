// SPDX-License-Identifier: MIT
/* Reads a scan's events into a profile. Each type of event gets a plan when it is first met. */
#include "analysis/turn.h"
#include "output/profile/profile-internal.h"
#include "output/words.h"

static void plan_counting(struct task_profile *profile, const struct event_type *type,
			  struct type_plan *plan)
{
	const struct event_format *format = type->format;
	bool is_call = type->role == ROLE_FUNCTION;

	plan->is_counted = type->role != ROLE_KERNEL_STACK && type->role != ROLE_LOSS;
	plan->kind = row_kind_of(profile, format, is_call ? FORM_FUNCTION : FORM_HEX, false);
	plan->other_kind = row_kind_of(profile, format, FORM_OTHER, false);
	/* An event with no format goes by its id, which all events start with. */
	if (!format)
		plan->key = (struct event_field){ .size = sizeof(uint16_t) };
	else if (format->field_count > format->common_count)
		plan->key = format->fields[format->common_count];
}

static never_inline struct error *
make_plan(struct file_profile *file, const struct event_type *type, const struct type_plan **out)
{
	struct task_profile *profile = file->profile;
	struct type_plan *plan = arena_alloc(&profile->arena, sizeof(*plan));

	if (!plan)
		return error_nomem();
	plan->use = type->role == ROLE_KERNEL_STACK ? USE_STACK : USE_NONE;
	if (type->role == ROLE_FUNCTION)
		plan->use = USE_FUNCTION;
	plan->is_call = type->role == ROLE_FUNCTION ||
			((type->role == ROLE_BEGIN || type->role == ROLE_END) &&
			 type->origin == ORIGIN_GRAPH);
	plan_counting(profile, type, plan);
	timings_plan(file, type, plan);
	TRY(hooks_plan(file, type, plan));
	*out = plan;
	return index_map_put(&profile->plans, type->index, plan);
}

static always_inline struct error *count_event(struct task_profile *profile, struct lane *lane,
					       struct noted_event *noted,
					       const struct scan_event *event)
{
	const struct type_plan *plan = noted->plan;
	struct row_key key = { NULL, &plan->kind,
			       field_bits(&plan->key, &event->record, event->type->swap) };

	TRY(lane_block(lane, event->pid, &key.block));
	TRY(find_row(profile, key, &noted->counted));
	if (unlikely(!noted->counted)) {
		profile->has_other_rows = true;
		TRY(find_row(profile, (struct row_key){ key.block, &plan->other_kind },
			     &noted->counted));
	}
	if (likely(noted->counted))
		noted->counted->timing.count++;
	return NULL;
}

static bool chain_has(const struct call_chain *chain, uint64_t address)
{
	for (uint32_t i = 0; i < chain->depth; i++)
		if (chain->addresses[i] == address)
			return true;
	return false;
}

/*
 * The kernel records an event's stack straight after it, on the same CPU. But a function tracer may
 * record the calls that take the stack, in between. Those have returned, and are not on it.
 */
static const struct noted_event *owner_of(const struct lane *lane, const struct call_chain *chain)
{
	const struct noted_event *call = &lane->call;

	if (!call->plan)
		return &lane->event;
	if (call->plan->use == USE_FUNCTION)
		return !lane->event.plan || chain_has(chain, call->caller) ? call : &lane->event;
	return call->plan->use == USE_ENTRY ? call : &lane->event;
}

static never_inline struct error *take_stack(struct lane *lane, const struct stream_state *stream,
					     const struct scan_event *event)
{
	const struct call_chain *chain;

	TRY(intern_chain(lane->file, event, &chain));
	if (!chain)
		return NULL;

	const struct noted_event *owner = owner_of(lane, chain);
	struct start_stack stack = { chain, event->record.ts, owner->ts };

	if (!owner->plan || owner->pid != event->pid || event->record.lost ||
	    !is_whole_since(&stream->coverage, owner->ts))
		return NULL;
	if (owner->plan->starts)
		hooks_keep_stack(lane, owner->plan, stream, &stack);
	if (owner->counted)
		TRY(row_add_stack(lane->file->profile, owner->counted, chain,
				  &(struct timing){ 1 }));
	return timings_keep_stack(lane->file, stream, owner, &stack);
}

static always_inline struct error *feed(struct task_profile *profile, struct lane *lane,
					struct noted_event *noted, const struct scan_event *event)
{
	enum event_use use = noted->plan->use;

	if (unlikely(use == USE_FORK))
		timings_note_fork(lane->file, event);
	TRY(analysis_feed(profile->analysis, event));
	if (use == USE_WAKEUP)
		noted->woken_pid = event_int(event, WAKEUP_PID);
	else
		noted->interval_id = profile->analysis->last_id;
	return use == USE_SWITCH ? timings_note_switch(lane, profile->analysis->latest, event)
				 : NULL;
}

static always_inline struct error *take_event(struct task_profile *profile,
					      const struct scan_event *event)
{
	const struct type_plan *plan = index_map_get(&profile->plans, event->type->index);
	struct stream_state *stream = profile->analysis->latest;
	struct lane *lane = &profile->lanes[event->stream->index];
	bool is_duplicate = false;

	if (unlikely(!plan))
		TRY(make_plan(lane->file, event->type, &plan));
	if (unlikely(stream->file->drops_duplicates))
		TRY(analysis_prepare_feed(stream, event, &is_duplicate));
	if (unlikely(plan->use == USE_STACK || is_duplicate)) {
		struct error *err = is_duplicate ? NULL : take_stack(lane, stream, event);

		lane->event.plan = lane->call.plan = NULL;
		return err;
	}

	struct noted_event *noted = plan->is_call ? &lane->call : &lane->event;

	lane->call.plan = NULL;
	*noted = (struct noted_event){ plan, event->record.ts, event->pid };
	if (plan->is_fed)
		TRY(feed(profile, lane, noted, event));
	else if (plan->use == USE_FUNCTION)
		noted->caller = event_bits(event, FUNCTION_CALLER);
	if (unlikely(plan->starts))
		TRY(hooks_follow(lane, plan, stream, event));
	if (plan->is_counted && event->is_selected && stream->cpu->is_chosen)
		return count_event(profile, lane, noted, event);
	return NULL;
}

/* As analysis_take_turn(), but that feeds the analysis every event. */
static struct error *take_turn(void *context, void *batch, bool *last)
{
	struct task_profile *profile = context;
	struct scan_event event;
	struct error *err = NULL;

	(void)batch;
	profile->event = &event;
	for (int i = 0; !err && i < EVENTS_PER_TURN; i++) {
		if (!analysis_next(profile->analysis, &event)) {
			*last = true;
			break;
		}
		err = take_event(profile, &event);
	}
	profile->event = NULL;
	return err;
}

struct error *task_profile_read(struct task_profile *profile)
{
	return scan_run(profile->analysis->scan, &(struct scan_ops){ .fill = take_turn }, profile);
}

struct error *task_profile_read_more(struct task_profile *profile)
{
	for (bool has_run_out = !analysis_resume(profile->analysis); !has_run_out;)
		TRY(take_turn(profile, NULL, &has_run_out));
	return scan_check(profile->analysis->scan);
}

static struct error *start_file(struct task_profile *profile, size_t index)
{
	struct file_profile *file = &profile->files[index];

	file->profile = profile;
	file->state = &profile->analysis->files[index];
	file->input = index ? file[-1].input + !trace_repeats_file(file->state->trace) : 0;
	file->cpus =
		arena_alloc(&profile->arena, (file->state->cpu_count + 1) * sizeof(*file->cpus));
	return file->cpus ? timings_start(file) : error_nomem();
}

struct error *task_profile_create(struct scan *scan, const struct task_profile_options *options,
				  struct task_profile **out)
{
	scoped(task_profile) struct task_profile *profile = calloc(1, sizeof(*profile));
	struct analysis_options choices = { .cpus = options->cpus, .skips_own_times = true };

	if (!profile)
		return error_nomem();
	profile->options = *options;
	TRY(analysis_create(scan, &choices, &profile->analysis));

	const struct analysis *analysis = profile->analysis;

	profile->files = arena_alloc(&profile->arena, scan->trace_count * sizeof(*profile->files));
	profile->lanes = arena_alloc(&profile->arena,
				     (analysis->stream_count + 1) * sizeof(*profile->lanes));
	profile->tasks_found = arena_alloc(&profile->arena, options->task_count + 1);
	if (!profile->files || !profile->lanes || !profile->tasks_found)
		return error_nomem();
	for (size_t i = 0; i < scan->trace_count; i++)
		TRY(start_file(profile, i));
	for (size_t i = 0; i < analysis->stream_count; i++)
		profile->lanes[i].file = &profile->files[analysis->streams[i].source->trace_index];
	TRY(hooks_start(profile));
	*out = take_ptr(&profile);
	return NULL;
}

static void warn_of_omissions(const struct task_profile *profile)
{
	const struct notifier *notifier = profile->options.notifier;
	const struct analysis *analysis = profile->analysis;
	uint64_t over_limits = profile->over_limits + analysis->over_limits, doubted = 0;

	for (size_t i = 0; i < analysis->scan->trace_count; i++)
		doubted += analysis->files[i].doubted_calls;
	if (doubted)
		notify(notifier, NOTICE_WARNING,
		       "%s left out, since the task may have run meanwhile on a CPU that was not "
		       "recorded",
		       counted(doubted, "call is", "calls are").text);
	if (analysis->duplicates)
		notify(notifier, NOTICE_WARNING,
		       "instances recorded the same kinds of event; only the first is profiled, "
		       "which leaves out %s",
		       counted(analysis->duplicates, "event", "events").text);
	if (profile->has_other_rows)
		notify(notifier, NOTICE_WARNING,
		       "the profile has over %s rows, so further values are counted as (other)",
		       count_words(MAX_COUNTED_ROWS).text);
	if (profile->lacks_stacks)
		notify(notifier, NOTICE_WARNING,
		       "for the limits in flyrec-profile(1), some stacks are left out");
	if (over_limits)
		notify(notifier, NOTICE_WARNING, "for the limits in flyrec-profile(1), %s left out",
		       counted(over_limits, "measurement is", "measurements are").text);
}

static void warn_of_absent_tasks(const struct task_profile *profile)
{
	for (size_t i = 0; i < profile->options.task_count; i++) {
		const struct task_request *request = &profile->options.tasks[i];

		if (profile->tasks_found[i])
			continue;
		if (*request->name)
			notify(profile->options.notifier, NOTICE_WARNING,
			       "--comm: the profile has no task whose last name is '%s'",
			       request->name);
		else
			notify(profile->options.notifier, NOTICE_WARNING,
			       "--pid: the profile has no task %d", request->pid);
	}
}

struct error *task_profile_finish(struct task_profile *profile)
{
	TRY(analysis_finish(profile->analysis));
	for (size_t i = 0; i < profile->analysis->scan->trace_count; i++) {
		timings_finish(&profile->files[i]);
		TRY(blocks_arrange(&profile->files[i]));
	}
	warn_of_omissions(profile);
	warn_of_absent_tasks(profile);
	return NULL;
}

void task_profile_free(struct task_profile *profile)
{
	if (!profile)
		return;
	for (size_t i = 0; profile->files && i < profile->analysis->scan->trace_count; i++) {
		struct file_profile *file = &profile->files[i];

		timings_release(file);
		free((void *)file->blocks.items);
		map_release(&file->tasks);
		strmap_release(&file->chains);
	}
	hooks_release(profile);
	analysis_free(profile->analysis);
	index_map_release(&profile->plans);
	map_release(&profile->rows);
	map_release(&profile->row_stacks);
	arena_release(&profile->arena);
	free(profile);
}
