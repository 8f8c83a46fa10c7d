// SPDX-License-Identifier: MIT
/* Finds the functions that the threads on the path were sampled in, while it was their turn. */
#include "output/explain/prose.h"
#include "output/layout.h"

/* The sentence names a second function if it has this share. */
#define LEAST_SECOND_PERCENT 20

struct sample_search {
	struct explanation *e;
	size_t runs_left; /* the path's runs are newest first, so this counts down */
};

static bool is_of_cause(const struct explanation *e, const struct path_step *step)
{
	const struct path_step *cause = e->cause.largest;

	return step->key.kind == cause->key.kind && step->thread->name == cause->thread->name;
}

static struct error *add_sample(void *context, const struct scan_event *event)
{
	struct sample_search *search = context;
	struct explanation *e = search->e;
	const struct path_run *runs = e->path.runs.items;

	if (event->type->role != ROLE_SAMPLE || event->stream->trace_index != e->subject.file)
		return NULL;
	while (search->runs_left && runs[search->runs_left - 1].time.to < event->record.ts)
		search->runs_left--;
	if (!search->runs_left)
		return NULL;

	const struct path_run *run = &runs[search->runs_left - 1];

	if (event->record.ts < run->time.from || event->pid != run->pid || sample_is_idle(event))
		return NULL;
	if (run->step->depth == 1)
		TRY(profile_add(&e->profiles[PROFILE_OF_SUBJECT], event));
	if (is_of_cause(e, run->step))
		TRY(profile_add(&e->profiles[PROFILE_OF_CAUSE], event));
	return profile_add(&e->profiles[PROFILE_OF_PATH], event);
}

struct error *find_hot_functions(struct explanation *e)
{
	struct sample_search search = { e, e->path.runs.count };
	auto_pass struct pass pass = { 0 };

	if (!search.runs_left)
		return NULL;
	TRY(pass_start(&pass, e, e->subject.window));
	TRY(pass_run(&pass, add_sample, NULL, &search));
	for (enum profile_scope scope = 0; scope < PROFILE_SCOPE_COUNT; scope++)
		profile_sort(&e->profiles[scope]);
	return NULL;
}

const struct hot_function *hottest_function(const struct profile *profile, size_t rank)
{
	if (rank >= MIN(profile->functions.count, MOST_FUNCTIONS_SHOWN))
		return NULL;
	return profile->functions.items[rank]->own.count ? profile->functions.items[rank] : NULL;
}

void put_hottest(const struct profile *profile, const char *lead, struct buf *out)
{
	const struct hot_function *first = hottest_function(profile, 0);
	const struct hot_function *second = hottest_function(profile, 1);

	if (!first)
		return;
	buf_puts(out, lead);
	put_function_name(first->name, out);
	buf_printf(out, " (%.0f%% of %s)", profile_percent(profile, first->own),
		   counted(profile->all.count, "sample", "samples").text);
	if (!second || profile_percent(profile, second->own) < LEAST_SECOND_PERCENT)
		return;
	buf_puts(out, " and ");
	put_function_name(second->name, out);
	buf_printf(out, " (%.0f%%)", profile_percent(profile, second->own));
}
