// SPDX-License-Identifier: MIT
#include "analysis/profile.h"

#include "base/clock.h"

#define KERNEL_SUFFIX " [kernel]"

static struct strmap *names_for(struct profile *profile, struct sample_frame frame)
{
	return frame.is_kernel ? &profile->kernel_names : &profile->user_names;
}

static struct error *find_function(struct profile *profile, struct sample_frame frame,
				   struct hot_function **out)
{
	*out = strmap_get(names_for(profile, frame), frame.name, frame.len);
	if (likely(*out))
		return NULL;
	if (profile->functions.count >= MAX_PROFILE_FUNCTIONS ||
	    profile->names_size >= MAX_PROFILE_NAMES_SIZE) {
		profile->is_full = true;
		frame = FRAME_NAMED(OTHER_NAME);
		if ((*out = strmap_get(names_for(profile, frame), frame.name, frame.len)))
			return NULL;
	}

	const char *suffix = frame.is_kernel ? KERNEL_SUFFIX : "";
	size_t suffix_size = strlen(suffix) + 1;

	*out = arena_alloc(&profile->arena, sizeof(**out) + frame.len + suffix_size);
	if (!*out)
		return error_nomem();
	memcpy(mempcpy((*out)->name, frame.name, frame.len), suffix, suffix_size);
	profile->names_size += frame.len;
	TRY(array_append(&profile->functions, *out));
	return strmap_add(names_for(profile, frame), (*out)->name, frame.len, *out);
}

/*
 * The kernel adjusts a period of cycles until samples come at the rate that was asked for. It
 * starts from 1, so a task's first samples come in a burst, and each stands for less time.
 */
static struct error *time_at_rate(struct profile *profile, const struct scan_event *sample,
				  uint32_t hz, uint64_t *time)
{
	TRY(array_grow_to(&profile->last_times, (size_t)sample->stream->index + 1));

	uint64_t *last = &profile->last_times.items[sample->stream->index];

	*time = MIN(NSEC_PER_SEC / hz, *last ? sample->record.ts - *last : UINT64_MAX);
	*last = sample->record.ts;
	return NULL;
}

static struct error *weigh(struct profile *profile, const struct scan_event *sample,
			   uint64_t *weight)
{
	const struct trace *trace = sample->stream->trace;
	enum period_unit unit = sample_period_unit(sample);
	uint32_t hz = trace->file->recording.sample_hz;

	*weight = unit == PERIOD_UNKNOWN ? 1 : event_bits(sample, SAMPLE_PERIOD);
	if (trace->correction.in_seconds && unit == PERIOD_CYCLES && hz)
		return time_at_rate(profile, sample, hz, weight);
	profile->lacks_time |= !trace->correction.in_seconds || unit != PERIOD_NANOSECONDS;
	return NULL;
}

static void add_to_sum(struct sample_sum *sum, uint64_t weight)
{
	sum->count++;
	sum->weight += weight;
}

static struct error *add_frame(struct profile *profile, struct sample_frame frame, uint64_t weight,
			       struct hot_function **function)
{
	TRY(find_function(profile, frame, function));
	if ((*function)->last_sample != profile->all.count)
		add_to_sum(&(*function)->total, weight);
	(*function)->last_sample = profile->all.count;
	return NULL;
}

struct error *profile_add(struct profile *profile, const struct scan_event *sample)
{
	struct sample_frames frames = sample_frames_of(sample);
	struct hot_function *innermost = NULL;
	bool is_cut = false;
	uint64_t weight;

	TRY(weigh(profile, sample, &weight));
	add_to_sum(&profile->all, weight);
	for (struct sample_frame frame; sample_frames_next(&frames, &frame);) {
		if (sample_frame_is_cut(&frame))
			is_cut = true;
		else
			TRY(add_frame(profile, frame, weight, &innermost));
	}
	if (!innermost)
		TRY(add_frame(profile, UNKNOWN_FRAME, weight, &innermost));
	add_to_sum(&innermost->own, weight);
	profile->cut_count += is_cut;
	return NULL;
}

static int hottest_first(const void *left, const void *right)
{
	const struct hot_function *a = *(struct hot_function *const *)left;
	const struct hot_function *b = *(struct hot_function *const *)right;

	if (a->own.weight != b->own.weight)
		return a->own.weight < b->own.weight ? 1 : -1;
	if (a->total.weight != b->total.weight)
		return a->total.weight < b->total.weight ? 1 : -1;
	return strcmp(a->name, b->name);
}

void profile_sort(struct profile *profile)
{
	if (profile->functions.count)
		qsort((void *)profile->functions.items, profile->functions.count,
		      sizeof(*profile->functions.items), hottest_first);
}

void profile_release(struct profile *profile)
{
	free((void *)profile->functions.items);
	free(profile->last_times.items);
	strmap_release(&profile->user_names);
	strmap_release(&profile->kernel_names);
	arena_release(&profile->arena);
}
