// SPDX-License-Identifier: MIT
/*
 * Tells a change from noise. With one run on each side, the measures of noise are how much a
 * row's own durations vary, and how far the other rows scatter (background.c). A figure with few
 * durations behind it, or none, has to pass a higher floor.
 *
 * A trace has hundreds of rows that nobody asked about, and some of them differ by chance in any
 * two runs. They need stronger evidence than the rows that the user chose: spans, and those that
 * --only names. flyrec-diff(1) gives these rules to users.
 */
#include <fnmatch.h>
#include <math.h>

#include "base/clock.h"
#include "output/diff/diff-internal.h"

#define STANDARD_ERRORS 4
#define MANY_SAMPLES 100

#define EXACT_FLOOR (10.0 * NSEC_PER_USEC)
#define LOW_FLOOR (1.0 * NSEC_PER_MSEC)
#define MIDDLE_FLOOR (5.0 * NSEC_PER_MSEC)
/* The high floor is a part of the shorter run, up to a few of the scheduler's time slices. */
#define HIGH_FLOOR_SHARE 0.05
#define HIGHEST_FLOOR (50.0 * NSEC_PER_MSEC)
#define HIGHEST_NOISE (500.0 * NSEC_PER_MSEC)

/* Whatever else runs on the machine ends up in these. */
#define ERRATIC_COLUMNS (COLUMN_BIT(COL_MEAN) | COLUMN_BIT(COL_RUNNABLE) | COLUMN_BIT(COL_BLOCKED))

static double difference(const struct figure *figure)
{
	return figure->values[AFTER] - figure->values[BEFORE];
}

double relative_change(const struct figure *figure)
{
	if (!difference(figure))
		return 0;
	return figure->values[BEFORE] ? difference(figure) / fabs(figure->values[BEFORE])
				      : copysign(INFINITY, difference(figure));
}

static double changed_share(const struct figure *figure)
{
	double larger = MAX(fabs(figure->values[BEFORE]), fabs(figure->values[AFTER]));

	return larger ? MIN(fabs(difference(figure)) / larger, 1) : 0;
}

/* Of a call and its caller, which both gain 100 ms, this puts the call first. */
double figure_weight(const struct figure *figure)
{
	return figure->size * changed_share(figure);
}

static bool has_durations(const struct diff_row *row)
{
	return row->durations[BEFORE].count || row->durations[AFTER].count;
}

/* Whether it describes one interval, so that a run without the row has no value for it. */
static bool is_per_interval(const struct figure *figure)
{
	return COLUMN_BIT(figure->column) & PER_INTERVAL_COLUMNS;
}

static double shorter_length(const struct diff *diff)
{
	return (double)MIN(run_length(diff, BEFORE), run_length(diff, AFTER));
}

static double high_floor(const struct diff *diff)
{
	return MIN(MAX(HIGH_FLOOR_SHARE * shorter_length(diff), LOW_FLOOR), HIGHEST_FLOOR);
}

/* The time that a noisy machine takes from a run. It lands in a few rows. */
static double noise_of_run(const struct diff *diff)
{
	return MIN(diff->scatter[COL_MEDIAN] / 2 * shorter_length(diff), HIGHEST_NOISE);
}

/* A machine that stalled in one run stalls in the other too, but in another row. */
static double stall_floor(const struct diff *diff, const struct figure *figure)
{
	return MIN(2 * diff->stalls[difference(figure) > 0 ? BEFORE : AFTER], HIGHEST_NOISE);
}

/* A task's waits for a CPU depend on what else the machine runs, however many they are. */
static bool is_of_waits(const struct diff_row *row)
{
	return has_durations(row) && row->table->section->diff.names_tasks;
}

static bool has_steady_median(const struct diff_row *row)
{
	return is_chosen_by_user(row) || (row_samples(row) >= MANY_SAMPLES && !is_of_waits(row));
}

static double floor_of_other_row(const struct diff *diff, const struct diff_row *row,
				 const struct figure *figure)
{
	double floor = high_floor(diff);

	if (COLUMN_BIT(figure->column) & ERRATIC_COLUMNS)
		return MAX(floor, noise_of_run(diff));
	if (figure->column == COL_MEDIAN && has_steady_median(row))
		return MIN(MIDDLE_FLOOR, floor);
	/* The cost of a program's own work shows well, unless the other rows show noise. */
	if (is_in_both(row) && !is_of_waits(row) && figure->column != COL_MAX)
		floor = MIN(MAX(MIDDLE_FLOOR, noise_of_run(diff)), floor);
	if (has_durations(row) && (figure->column == COL_MAX || row_samples(row) < FEWEST_SAMPLES))
		return MAX(floor, stall_floor(diff, figure));
	return floor;
}

static double time_floor(const struct diff *diff, const struct diff_row *row,
			 const struct figure *figure)
{
	if (diff->options->min_change)
		return (double)diff->options->min_change;
	if (diff->options->by && figure->is_judged)
		return EXACT_FLOOR;
	if (!is_chosen_by_user(row))
		return floor_of_other_row(diff, row, figure);
	if (!is_in_both(row))
		return high_floor(diff);
	if (row_samples(row) >= FEWEST_SAMPLES && is_per_interval(figure))
		return figure->column == COL_MAX ? high_floor(diff) : LOW_FLOOR;
	return MIN(MIDDLE_FLOOR, high_floor(diff));
}

static double value_at(struct distribution *durations, double quantile)
{
	double rank = ceil(quantile * (double)durations->count);

	return (double)distribution_at_rank(durations,
					    (uint64_t)MIN(MAX(rank, 1), (double)durations->count));
}

/* Whether the ranges of quantiles around @quantile, which are at least @margin wide, are apart. */
static bool quantiles_are_apart(struct distribution *low, struct distribution *high,
				double quantile, double margin)
{
	double count = (double)MIN(low->count, high->count);

	/* Two standard errors of the quantile's rank, on each side. */
	margin = MAX(MIN(2 * sqrt(quantile * (1 - quantile) / count), 0.25), margin);
	return value_at(high, quantile - margin) > value_at(low, quantile + margin);
}

/* Welch's t-test. */
static bool means_are_apart(const struct distribution *low, const struct distribution *high,
			    double distance)
{
	return distance > STANDARD_ERRORS * sqrt(distribution_variance(low) / (double)low->count +
						 distribution_variance(high) / (double)high->count);
}

static bool durations_differ(struct diff_row *row, const struct figure *figure)
{
	enum side higher = difference(figure) > 0 ? AFTER : BEFORE;
	struct distribution *high = &row->durations[higher], *low = &row->durations[!higher];

	switch (figure->column) {
	case COL_MEDIAN:
		return quantiles_are_apart(low, high, 0.5, has_steady_median(row) ? 0 : 0.35);
	case COL_MEAN:
		return row_samples(row) >= FEWEST_SAMPLES &&
		       means_are_apart(low, high, fabs(difference(figure)));
	case COL_P99:
		/* Among fewer, it is the longest. */
		return row_samples(row) >= MANY_SAMPLES &&
		       quantiles_are_apart(low, high, 0.99, 0.005);
	case COL_MAX:
		return true;
	default:
		/* The figures above speak for a total, unless the count made it change. */
		return (double)MAX(low->count, high->count) >
		       (1 + LEAST_RELATIVE_CHANGE) * (double)row_samples(row);
	}
}

/* How many times as large the higher value must be. */
static double least_ratio(const struct diff_row *row, const struct figure *figure)
{
	if (figure->column == COL_MAX)
		return is_chosen_by_user(row) ? 2 : 3;
	if (COLUMN_BIT(figure->column) & (ERRATIC_COLUMNS | COLUMN_BIT(COL_P99)))
		return is_chosen_by_user(row) ? 1 : 2;
	return 1;
}

/* A total varies with the machine's speed, as the medians do. */
static bool has_large_ratio(const struct diff *diff, const struct diff_row *row,
			    const struct figure *figure)
{
	bool has_own = has_durations(row) && is_per_interval(figure);
	double lower = MIN(figure->values[BEFORE], figure->values[AFTER]);
	double higher = MAX(figure->values[BEFORE], figure->values[AFTER]);
	double chance = is_chosen_by_user(row)
				? 1
				: exp(diff->scatter[has_own ? figure->column : COL_MEDIAN]);

	return higher >= MAX(chance, least_ratio(row, figure)) * lower;
}

/* A time that is estimated from n samples has a standard error of itself over the root of n. */
static bool is_sampling_noise(const struct diff_row *row, const struct figure *figure)
{
	const struct figure *samples =
		row_figure(row, figure->column == COL_OWN ? COL_COUNT : COL_TOTAL_COUNT);
	double variance = 0;

	for_each_side(side)
		if (samples->values[side])
			variance +=
				figure->values[side] * figure->values[side] / samples->values[side];
	return fabs(difference(figure)) <= STANDARD_ERRORS * sqrt(variance);
}

static bool is_beyond_noise(const struct diff *diff, struct diff_row *row,
			    const struct figure *figure)
{
	const struct diff_options *options = diff->options;
	double least = MIN(LEAST_RELATIVE_CHANGE, options->has_gate ? options->fail_above : 1);
	bool is_exact = options->by && figure->is_judged;

	if (!difference(figure) || fabs(relative_change(figure)) < least)
		return false;
	if (figure->type == CELL_DURATION && figure->size < time_floor(diff, row, figure))
		return false;
	if (row->table->section->diff.is_sampled && figure->type == CELL_DURATION &&
	    is_sampling_noise(row, figure))
		return false;
	if (is_exact)
		return true;
	if (figure->type == CELL_DURATION)
		return has_large_ratio(diff, row, figure) &&
		       (!row_samples(row) || durations_differ(row, figure));
	/* In a row that has times, those say whether it matters. */
	if (!figure->is_judged && figure->column != COL_ERRORS && row_figure(row, COL_TOTAL))
		return false;
	/* A count varies by about its square root. */
	return figure->type != CELL_COUNT ||
	       fabs(difference(figure)) >
		       STANDARD_ERRORS * sqrt(figure->values[BEFORE] + figure->values[AFTER]);
}

static bool is_idle_wait(const struct diff_row *row)
{
	for (const char *const *wait = row->table->section->diff.idle_waits; wait && *wait; wait++)
		if (!fnmatch(*wait, row->name, 0))
			return true;
	return false;
}

/*
 * A server that does its work sooner waits longer for more, and that is no fault. A wait counts
 * only if the run's length shows it: by a tenth, or by half of the time that the wait changed by.
 */
static bool only_waits_for_work(const struct diff *diff, const struct diff_row *row)
{
	if (!is_idle_wait(row))
		return false;

	double before = diff->work_ratio * (double)run_length(diff, BEFORE);
	double growth = (double)run_length(diff, AFTER) - before;
	double waited =
		difference(row_figure(row, COL_MEAN)) *
		(double)(row_samples(row)
				 ?: row->durations[BEFORE].count + row->durations[AFTER].count);

	return growth * waited <= 0 ||
	       fabs(growth) < MIN(LEAST_RELATIVE_CHANGE * before, fabs(waited) / 2);
}

static uint64_t judged_columns(const struct diff *diff, const struct diff_row *row)
{
	uint64_t columns = diff->options->by ?: row->table->section->diff.worse_if_higher;

	if (!row->is_named && (row->is_kernel_thread || only_waits_for_work(diff, row)))
		return 0;
	/* A row that comes or goes has only its total to compare. */
	if (!is_in_both(row) && has_durations(row) && columns & PER_INTERVAL_COLUMNS)
		columns |= COLUMN_BIT(COL_TOTAL);
	return columns;
}

static double size_of_change(const struct diff_row *row, const struct figure *figure)
{
	double change = fabs(difference(figure)), count = (double)row_samples(row);

	/* A table's rows are ranked by time if it has times, and counters have no common unit. */
	if (figure->type != CELL_DURATION && row_figure(row, COL_TOTAL))
		return 0;
	if (figure->type == CELL_REAL)
		return changed_share(figure);
	if (count && (figure->column == COL_MEDIAN || figure->column == COL_MEAN))
		return change * count;
	return figure->column == COL_P99 ? change * MAX(count / 100, 1) : change;
}

static enum verdict find_verdict(const struct diff *diff, struct diff_row *row,
				 const struct figure *figure)
{
	const struct diff_options *options = diff->options;
	struct figure scaled = *figure;

	if (!is_beyond_noise(diff, row, figure))
		return VERDICT_SAME;
	if (!figure->is_judged)
		return VERDICT_CHANGED;
	if (difference(figure) < 0)
		return VERDICT_BETTER;
	if (!options->by && !is_per_interval(figure)) {
		scaled.values[BEFORE] *= diff->work_ratio;
		scaled.size = difference(&scaled);
		if (scaled.size <= 0 || !is_beyond_noise(diff, row, &scaled))
			return VERDICT_CHANGED;
	}
	return options->has_gate && relative_change(&scaled) > options->fail_above
		       ? VERDICT_REGRESSION
		       : VERDICT_WORSE;
}

static bool says_more(const struct figure *figure, const struct figure *lead)
{
	if (!lead || figure->verdict != lead->verdict)
		return !lead || figure->verdict > lead->verdict;
	/* People know the median from the summary; the mean leads only where that has not moved. */
	if (figure->verdict != VERDICT_SAME && lead->column == COL_MEDIAN &&
	    figure->column == COL_MEAN)
		return figure_weight(figure) > 2 * figure_weight(lead);
	if (figure->verdict == VERDICT_SAME && figure->size != lead->size)
		return figure->size > lead->size;
	if (figure_weight(figure) != figure_weight(lead))
		return figure_weight(figure) > figure_weight(lead);
	return figure->column == COL_MAX && lead->column == COL_P99;
}

/* Whether a change in it says too little to stand for its row. */
static bool is_incidental(const struct diff_row *row, const struct figure *figure)
{
	/* A function's total moves with its callees', and its share with every other's time. */
	if (row->table->section->diff.is_sampled)
		return figure->column != COL_OWN && figure->column != COL_COUNT;
	switch (figure->column) {
	case COL_SLEEPING:
		/* A kernel thread sleeps for as long as it is recorded. */
		return row->is_kernel_thread;
	case COL_TOTAL:
		/* One that the summary does not show only adds up the other figures. */
		return !has_durations(row) && !shown_heading(row, COL_TOTAL);
	case COL_CHANGE:
		/* A level's is its last reading less its first. A running total has a rate's unit.
		 */
		return row_figure(row, COL_MEAN) && !(row->unit && strchr(row->unit, '/'));
	default:
		return figure->column == COL_LOWEST || figure->column == COL_HIGHEST;
	}
}

static bool is_comparable(const struct diff_row *row, const struct figure *figure)
{
	if (figure->has[BEFORE] && figure->has[AFTER])
		return true;
	return !is_in_both(row) && (figure->has[BEFORE] || figure->has[AFTER]) &&
	       !(has_durations(row) && is_per_interval(figure));
}

void judge_row(struct diff *diff, struct diff_row *row)
{
	uint64_t judged = judged_columns(diff, row);
	bool is_judged = false, has_risen = false;

	for_each_figure(figure, row) {
		if (!is_comparable(row, figure))
			continue;
		figure->is_judged = judged & COLUMN_BIT(figure->column);
		if (!figure->is_judged && is_incidental(row, figure))
			continue;
		figure->size = size_of_change(row, figure);
		figure->verdict = find_verdict(diff, row, figure);
		if (says_more(figure, row->lead))
			row->lead = figure;
		is_judged |= figure->is_judged;
		has_risen |=
			figure->is_judged && relative_change(figure) > diff->options->fail_above;
	}
	diff->judged += (is_judged || is_idle_wait(row)) && row->members[AFTER];
	diff->excused += has_risen && row->lead->verdict != VERDICT_REGRESSION;
}
