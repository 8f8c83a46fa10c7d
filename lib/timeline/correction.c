// SPDX-License-Identifier: MIT
#include "timeline/correction.h"

#include "base/clock.h"
#include "base/cpu-set.h"
#include "base/cursor.h"
#include "base/words.h"

/*
 * trace-cmd's readers take `boot` for a plain count, and `uptime`, which ticks at 100 Hz, for time.
 */
#define AGREED_CLOCKS "local global perf mono mono_raw tai tsc2nsec"
#define NANOSECOND_CLOCKS AGREED_CLOCKS " boot"
#define CLOCKS_SHOWN_IN_SECONDS AGREED_CLOCKS " uptime"

static int compare_samples(const void *left, const void *right)
{
	const struct shift_sample *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

static void order_samples(struct cpu_shift *shift)
{
	struct shift_sample *samples = shift->samples.items;
	size_t kept = 1;

	if (!shift->samples.count)
		return;
	qsort(samples, shift->samples.count, sizeof(*samples), compare_samples);
	for (size_t i = 1; i < shift->samples.count; i++)
		if (samples[i].time != samples[kept - 1].time)
			samples[kept++] = samples[i];
	shift->samples.count = kept;
}

/* A count, then so many times, so many offsets and so many scalings. */
static struct error *read_samples(struct cursor *c, struct cpu_shift *shift)
{
	uint64_t count = cursor_u32(c, "the list of samples");
	const uint8_t *columns = cursor_take(c, count * 3 * 8, "the list of samples");

	TRY(cursor_check(c));
	for (size_t i = 0; i < count; i++) {
		struct shift_sample *sample = array_push(&shift->samples);

		if (!sample)
			return error_nomem();
		sample->time = load_u64(columns + i * 8, c->swap);
		sample->offset = load_u64(columns + (count + i) * 8, c->swap);
		sample->scaling = load_u64(columns + (2 * count + i) * 8, c->swap);
	}
	return NULL;
}

static struct error *read_time_shift(struct correction *correction, struct cursor c)
{
	cursor_u64(&c, "the peer's id");
	correction->interpolate = cursor_u32(&c, "the flags") & SHIFT_INTERPOLATES;

	uint32_t cpus = cursor_u32(&c, "the count of CPUs");

	if (cpus > MAX_CPUS)
		return error_new(ERR_LIMIT, "it has %u CPUs, and the limit is %u", cpus, MAX_CPUS);
	while (cpus--) {
		struct cpu_shift *shift = array_push(&correction->shifts);

		if (!shift)
			return error_nomem();
		TRY(read_samples(&c, shift));
	}
	TRY(cursor_check(&c));
	/* Newer writers add each sample's fraction bits; past the end, the cursor gives 0. */
	array_for_each(shift, &correction->shifts) {
		array_for_each(sample, &shift->samples)
			sample->fraction_bits = cursor_u64(&c, "the fraction bits") % 64;
		order_samples(shift);
	}
	return NULL;
}

static struct error *load_time_shift(struct correction *correction, struct trace_file *file)
{
	const struct trace_option *drift = trace_file_option(file, ID_CLOCK_DRIFT);
	const struct trace_option *option = drift ? drift : trace_file_option(file, ID_TIME_SHIFT);
	struct error *err;

	if (!option)
		return NULL;
	correction->shifts_all = drift;
	err = read_time_shift(correction, cursor_over(option->data, option->size, file->abi.swap));
	if (err)
		correction_release(correction);
	return trace_file_flawed(file,
				 error_wrap(err, "times are not shifted to the peer's clock"));
}

/* A file that names no clock has `local`. */
static bool clock_is_among(const struct trace_file *file, const char *names)
{
	const struct trace_option *option = trace_file_option(file, ID_TRACECLOCK);
	const char *chosen = option ? strchr(option->data, '[') : NULL;

	return chosen ? words_have_text(names, chosen + 1, strcspn(chosen + 1, "]"))
		      : words_have(names, "local");
}

bool trace_file_counts_tsc(const struct trace_file *file)
{
	return clock_is_among(file, "x86-tsc tsc2nsec");
}

static uint64_t ticks_to_nanoseconds(uint64_t ticks, uint64_t hertz)
{
	return ticks / hertz * NSEC_PER_SEC +
	       (uint64_t)((double)(ticks % hertz) * NSEC_PER_SEC / hertz);
}

uint64_t correction_offset(const struct trace_file *file, const struct correction_options *user)
{
	uint64_t distance = user->offset < 0 ? -(uint64_t)user->offset : (uint64_t)user->offset;
	uint64_t sum = user->hertz ? ticks_to_nanoseconds(distance, user->hertz) : distance;

	if (user->offset < 0)
		sum = -sum;
	array_for_each(option, &file->options) {
		if (option->id == ID_OFFSET)
			sum += strtoull(option->data, NULL, 0);
		if (option->id == ID_DATE && !user->no_date)
			sum += strtoull(option->data, NULL, 0) * NSEC_PER_USEC;
	}
	return sum;
}

struct error *correction_init(struct correction *correction, struct trace_file *file,
			      const struct correction_options *options)
{
	const struct trace_option *tsc = trace_file_option(file, ID_TSC2NSEC);

	*correction = (struct correction){
		.in_seconds = clock_is_among(file, NANOSECOND_CLOCKS),
		.shown_in_seconds = clock_is_among(file, CLOCKS_SHOWN_IN_SECONDS),
	};
	/*
	 * As in trace-cmd, a raw time is a plain count, unless the file is too old to name a clock.
	 */
	if (options->raw) {
		correction->in_seconds = !trace_file_option(file, ID_TRACECLOCK);
		correction->shown_in_seconds = correction->in_seconds;
		return NULL;
	}
	/* The option's third field, an offset, is one that trace-cmd's readers never apply. */
	if (tsc) {
		correction->multiplier = load_u32(tsc->data, file->abi.swap);
		correction->shift = load_u32(tsc->data + 4, file->abi.swap) % 64;
	}
	correction->hertz = options->hertz;
	correction->in_seconds |= tsc || options->hertz;
	correction->shown_in_seconds |= tsc || options->hertz;
	correction->offset = correction_offset(file, options);
	return load_time_shift(correction, file);
}

void correction_release(struct correction *correction)
{
	array_for_each(shift, &correction->shifts)
		free(shift->samples.items);
	free(correction->shifts.items);
	memset(&correction->shifts, 0, sizeof(correction->shifts));
}

bool correction_reads_as_seconds(const struct correction *correction, const char *time)
{
	const size_t digits_of_a_second = sizeof("1000000000") - 1;

	if (correction->in_seconds == correction->shown_in_seconds)
		return correction->in_seconds;
	/* The true unit holds, unless @time has the form of one that was copied from a report. */
	return strchr(time, '.') ||
	       (correction->in_seconds && strspn(time, "0123456789") < digits_of_a_second);
}

const struct cpu_shift *correction_shift(const struct correction *correction, bool is_top,
					 uint32_t cpu)
{
	if (correction->shifts_all && correction->shifts.count == 1)
		cpu = 0;
	else if (!is_top && !correction->shifts_all)
		return NULL;
	if (cpu >= correction->shifts.count || !correction->shifts.items[cpu].samples.count)
		return NULL;
	return &correction->shifts.items[cpu];
}

/* trace-cmd's product wraps over a long @span. TIME_SHIFT means what they make of it. */
static int64_t share_of_drift(const struct correction *correction, int64_t drift, int64_t elapsed,
			      int64_t span)
{
	double exact = (double)elapsed * (double)drift / (double)span;

	if (correction->shifts_all && exact > -0x1p62 && exact < 0x1p62)
		return (int64_t)exact;
	return (int64_t)((uint64_t)elapsed * drift + span / 2) / span;
}

static uint64_t apply_shift(const struct correction *correction, const struct cpu_shift *shift,
			    uint64_t ts)
{
	const struct shift_sample *a = shift->samples.items;

	if (shift->samples.count == 1)
		return ts + a->offset;
	/* The last sample at or before @ts, but never the very last: it needs a neighbour. */
	for (size_t left = shift->samples.count - 1; left > 1; left -= left / 2)
		if (a[left / 2].time <= ts)
			a += left / 2;

	const struct shift_sample *b = a + 1;
	uint64_t offset = a->offset;
	int64_t span = b->time - a->time;

	if (correction->interpolate && span > 0)
		offset += share_of_drift(correction, (uint64_t)b->offset - a->offset, ts - a->time,
					 span);
	return (ts * a->scaling >> a->fraction_bits) + offset;
}

/* ts * multiplier >> shift, in 96 bits. */
static uint64_t multiply_and_shift(uint64_t ts, uint32_t multiplier, uint32_t shift)
{
	uint64_t low = (ts & UINT32_MAX) * multiplier, high = (ts >> 32) * multiplier;

	if (shift > 32)
		return (high + (low >> 32)) >> (shift - 32);
	return (low >> shift) + (high << (32 - shift));
}

uint64_t correction_scale(const struct correction *correction, const struct cpu_shift *shift,
			  uint64_t ts)
{
	if (shift)
		ts = apply_shift(correction, shift, ts);
	if (correction->hertz)
		return ticks_to_nanoseconds(ts, correction->hertz);
	if (correction->multiplier)
		return multiply_and_shift(ts, correction->multiplier, correction->shift);
	return ts;
}
