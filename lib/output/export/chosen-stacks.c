// SPDX-License-Identifier: MIT
#include "output/export/chosen-stacks.h"

/* With no choice made, the first that the trace has is taken. */
static const struct stack_kind {
	const char *name;
	const char *options; /* of record */
} sources[STACK_SOURCE_COUNT] = {
	[STACKS_OF_SAMPLES] = { "samples", "--sample HZ" },
	[STACKS_OF_EVENTS] = { "events", "-T or --func-stack" },
	[STACKS_OF_PYTHON] = { "python", "--python" },
	[STACKS_OF_FUNCTIONS] = { "functions", "-p function_graph" },
	[STACKS_OF_SPANS] = { "spans", "--annotations" },
	[STACKS_OFF_CPU] = { "off-cpu", "-e sched_switch -R stacktrace" },
};

struct error *stack_kind_find(const char *name, const struct stack_kind **out)
{
	auto_buf struct buf names = { 0 };

	for (*out = sources; *out < sources + ARRAY_SIZE(sources); ++*out) {
		if (!strcasecmp(name, (*out)->name))
			return NULL;
		buf_printf(&names, "%s%s", names.len ? ", " : "", (*out)->name);
	}
	return error_new(ERR_USAGE, "'%s' is not known; the stacks are %s", name,
			 buf_string(&names));
}

static struct error *add_off_cpu_time(void *tree, const struct task *task,
				      const struct off_cpu_time *time)
{
	return off_cpu_add_to_tree(tree, task, time);
}

static struct error *start(struct chosen_stacks *self)
{
	const struct export_job *job = self->job;

	TRY(analysis_create(job->scan, &(struct analysis_options){ job->cpus }, &self->analysis));
	TRY(stacks_create(job->scan, &self->stacks));
	if (job->stacks != &sources[STACKS_OFF_CPU])
		return stacks_add_calls(self->stacks, self->analysis, (struct task_choice){ 0 });
	TRY(array_grow_to(&self->off_cpu, job->scan->trace_count));
	for (size_t i = 0; i < self->off_cpu.count; i++)
		TRY(off_cpu_create(&self->analysis->files[i], add_off_cpu_time,
				   stacks_tree(self->stacks, STACKS_OFF_CPU),
				   &self->off_cpu.items[i]));
	return NULL;
}

static struct error *add_events(struct chosen_stacks *self)
{
	struct analysis *analysis = self->analysis;
	struct scan_event event;
	bool has_loss = false;

	while (analysis_next(analysis, &event)) {
		has_loss |= event.record.lost || event.type->role == ROLE_LOSS;
		if (event.is_selected && analysis->latest->cpu->is_chosen && !self->off_cpu.count)
			TRY(stacks_add(self->stacks, &event));
		TRY(analysis_feed(analysis, &event));
	}
	if (has_loss)
		notify(self->job->notifier, NOTICE_WARNING,
		       "events were lost while recording, so stacks may be missing; 'flyrec summary' says how many");
	TRY(analysis_finish(analysis));
	array_for_each(off_cpu, &self->off_cpu) {
		TRY(off_cpu_finish(*off_cpu));
		stacks_tree(self->stacks, STACKS_OFF_CPU)->is_cut |= off_cpu_is_cut(*off_cpu);
	}
	marks_warn_of_limit(analysis->marks, self->job->notifier);
	return stacks_finish(self->stacks);
}

static struct error *choose_tree(struct chosen_stacks *self)
{
	const struct stack_kind *wanted = self->job->stacks, *chosen = NULL;

	for (enum stack_source i = 0; i < STACK_SOURCE_COUNT; i++) {
		const struct stack_tree *tree = stacks_tree(self->stacks, i);

		if ((wanted && wanted != &sources[i]) || !stack_tree_has_weight(tree))
			continue;
		if (chosen) {
			notify(self->job->notifier,
			       stacks_weigh_time(i) ? NOTICE_WARNING : NOTICE_INFO,
			       "exported the stacks of %s; --stacks %s gives others", chosen->name,
			       sources[i].name);
			continue;
		}
		chosen = &sources[i];
		self->tree = tree;
		self->source = i;
	}
	if (chosen)
		return NULL;
	return error_new(
		ERR_USAGE, "there is no stack to export; record some with %s",
		wanted ? wanted->options
		       : "--sample HZ, -T, --func-stack, --python, -p function_graph or --annotations");
}

void chosen_stacks_release(struct chosen_stacks *self)
{
	array_for_each(off_cpu, &self->off_cpu)
		off_cpu_free(*off_cpu);
	free((void *)self->off_cpu.items);
	stacks_free(self->stacks);
	analysis_free(self->analysis);
}

struct error *chosen_stacks_read(struct chosen_stacks *self)
{
	const struct export_job *job = self->job;

	TRY(start(self));
	TRY(add_events(self));
	if (export_warn_of_empty_window(job))
		return NULL;
	TRY(choose_tree(self));
	if (self->tree->is_cut)
		export_warn_of_stack_limits(job);
	return NULL;
}
